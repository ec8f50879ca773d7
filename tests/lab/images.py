"""Images, written straight into docker-registry's storage."""

import hashlib
import io
import json
import shutil
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .shell import put

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
# The servers link no library, but are position-independent.
LOADER = "lib64/ld-linux-x86-64.so.2"


class ImageStore:
    """The storage directory of a docker-registry."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._v2 = root / "docker/registry/v2"

    def build(self, image: str, files: Mapping[str, Path], command: Sequence[str]) -> None:
        """Stores an image of one layer. It is not compressed, which would only cost time."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
            for name, source in files.items():
                archive.add(source, name)
        layer = self._describe(image, buffer.getvalue(), "layer.v1.tar")
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Cmd": list(command), "Env": ["PATH=/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self._describe(image, json.dumps(config).encode(), "config.v1+json"),
            "layers": [layer],
        }
        self.add_manifest(image, json.dumps(manifest).encode())

    def build_server(self, image: str, program: Path) -> None:
        """An image of etcd, or of one of Kubernetes' servers."""
        files = {f"bin/{program.name}": program, LOADER: Path("/", LOADER)}
        self.build(image, files, [program.name])

    def add_blob(self, image: str, data: bytes) -> str:
        return self._link(image, data, "_layers")

    def add_manifest(self, image: str, manifest: bytes) -> None:
        put(self._tag(image) / "current/link", self._link(image, manifest, "_manifests/revisions"))

    def remove(self, image: str) -> None:
        shutil.rmtree(self._tag(image))

    def _describe(self, image: str, data: bytes, kind: str) -> dict[str, str | int]:
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "size": len(data), "digest": self.add_blob(image, data)}

    def _link(self, image: str, data: bytes, links: str) -> str:
        digest = hashlib.sha256(data).hexdigest()
        put(self._v2 / f"blobs/sha256/{digest[:2]}/{digest}/data", data)
        put(self._repository(image) / f"{links}/sha256/{digest}/link", f"sha256:{digest}")
        return f"sha256:{digest}"

    def _repository(self, image: str) -> Path:
        return self._v2 / "repositories" / image.partition("/")[2].rpartition(":")[0]

    def _tag(self, image: str) -> Path:
        return self._repository(image) / "_manifests/tags" / image.rpartition(":")[2]
