"""Compress a journal file's long fields in place: recompress.py xz|lz4 FILE.

systemd 252 reads xz and lz4 but writes only zstd. Its library still holds the functions with
which older versions wrote the other two, so those are called here.
"""

import ctypes
import struct
import sys
from pathlib import Path

DATA = 1
COMPACT = 16
THRESHOLD = 512


def main() -> None:
    algorithm, path = sys.argv[1], Path(sys.argv[2])
    flag = {"xz": 1, "lz4": 2}[algorithm]
    library = next(Path("/usr/lib").glob("*/systemd/libsystemd-shared-*.so"))
    compress = ctypes.CDLL(str(library))[f"compress_blob_{algorithm}"]

    journal = bytearray(path.read_bytes())
    journal[12] |= flag
    start = 72 if journal[12] & COMPACT else 64
    (at,) = struct.unpack_from("<Q", journal, 88)
    (last,) = struct.unpack_from("<Q", journal, 136)
    while at <= last:
        (size,) = struct.unpack_from("<Q", journal, at + 8)
        following = at + aligned(size)
        if journal[at] == DATA and size - start >= THRESHOLD:
            field = bytes(journal[at + start : at + size])
            output = ctypes.create_string_buffer(len(field))
            length, room = ctypes.c_size_t(), ctypes.c_size_t(len(field))
            # The last argument is the default level, for the versions that take one.
            if compress(field, room, output, room, ctypes.byref(length), -1) < 0:
                sys.exit(f"systemd could not compress with {algorithm}")
            size = start + length.value
            journal[at + 1] = flag
            struct.pack_into("<Q", journal, at + 8, size)
            journal[at + start : at + size] = output.raw[: length.value]
            # An unused object fills the space that is freed.
            unused = at + aligned(size)
            struct.pack_into("<QQ", journal, unused, 0, following - unused)
        at = following
    path.write_bytes(journal)


def aligned(size: int) -> int:
    return (size + 7) // 8 * 8


if __name__ == "__main__":
    main()
