//! The release of a Go program, read from its file. The program is never run.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;

use memchr::memmem;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, elf::FileHeader64};

use super::cache::Reader;

const CHUNK: u64 = 64 << 10;
/// Chunks overlap by this much, which is more than any version's text.
const OVERLAP: u64 = 128;

/// A release of Kubernetes: the 34 of 1.34.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Release(pub(super) u16);

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "1.{}", self.0)
    }
}

impl Release {
    /// The release of a version such as `v1.34.3` or `v1.30.2-eks-1552ad0`.
    pub(super) fn parse(version: &str) -> Option<Self> {
        let (minor, patch) = version.strip_prefix("v1.")?.split_once('.')?;
        patch.starts_with(|c: char| c.is_ascii_digit()).then_some(Self(minor.parse().ok()?))
    }

    /// The release in an image's tag.
    pub(super) fn of_image(image: &str) -> Option<Self> {
        Self::parse(image.split('@').next()?.rsplit_once(':')?.1)
    }

    /// The release of the Kubernetes program at `path`.
    ///
    /// Its build has the linker set the version. Unlike Go's own strings, such a one ends in a zero
    /// byte, and lies near the end of the read-only data.
    pub(super) fn of_program(reader: &mut Reader<'_>, path: &str) -> Option<Self> {
        let (file, start, size) = section(reader, path, ".rodata")?;
        (0..size.div_ceil(CHUNK)).rev().find_map(|index| {
            let offset = index * CHUNK;
            let bytes =
                read(&file, start.checked_add(offset)?, (size - offset).min(CHUNK + OVERLAP))?;
            memmem::find_iter(&bytes, b"\0v1.").find_map(|at| {
                let text = &bytes[at + 1..];
                let length = memchr::memchr(0, text).filter(|it| (*it as u64) < OVERLAP)?;
                Self::parse(str::from_utf8(&text[..length]).ok()?)
            })
        })
    }
}

/// The versions that the linker set in the Go program at `path`, without any `v`.
pub(super) fn linked_versions(reader: &mut Reader<'_>, path: &str) -> Option<BTreeSet<String>> {
    const CHUNKS_SEARCHED: usize = 32;
    let (file, start, size) = section(reader, path, ".rodata")?;
    let mut versions = BTreeSet::new();
    for offset in (0..size.div_ceil(CHUNK)).rev().take(CHUNKS_SEARCHED).map(|index| index * CHUNK) {
        let bytes = read(&file, start.checked_add(offset)?, (size - offset).min(CHUNK + OVERLAP))?;
        // The first and the last piece may be cut.
        let end = memchr::memrchr(0, &bytes).unwrap_or(0);
        let whole = bytes[..end].split(|byte| *byte == 0).skip(1);
        versions.extend(whole.filter_map(version_in).map(str::to_owned));
    }
    Some(versions)
}

/// `1.7.27` or `1.30.2+k3s1`, if `text` is such a version and nothing more.
fn version_in(text: &[u8]) -> Option<&str> {
    let text = text.strip_prefix(b"v").unwrap_or(text);
    let text =
        str::from_utf8(text.first().is_some_and(u8::is_ascii_digit).then_some(text)?).ok()?;
    let numbers = text.split(['-', '+', '~']).next()?.split('.');
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-+~.".contains(c));
    (is_plain && numbers.map(|it| it.parse::<u16>().is_ok()).eq([true; 3])).then_some(text)
}

/// The major version of the Go program at `path`. From 2, it is a part of the import path.
pub(super) fn major_version(reader: &mut Reader<'_>, path: &str) -> Option<u32> {
    let (file, start, size) = section(reader, path, ".go.buildinfo")?;
    let bytes = read(&file, start, size.min(1024))?;
    let text = String::from_utf8_lossy(&bytes);
    let import = text.split_once("path\t")?.1.lines().next()?;
    Some(import.split('/').find_map(|part| part.strip_prefix('v')?.parse().ok()).unwrap_or(1))
}

/// The program's file, and the offset and size of its section `name`.
fn section(reader: &mut Reader<'_>, path: &str, name: &str) -> Option<(File, u64, u64)> {
    if !path.starts_with('/') {
        return None;
    }
    reader.track_program(path);
    let outside = reader.files.outside(path);
    let length = outside.metadata().ok().filter(|it| it.is_file())?.len();
    let data = ReadCache::new(File::open(outside).ok()?);
    let header = FileHeader64::<Endianness>::parse(&data).ok()?;
    let endian = header.endian().ok()?;
    let (_, found) =
        header.sections(endian, &data).ok()?.section_by_name(endian, name.as_bytes())?;
    let (start, size) = found.file_range(endian).filter(|(_, size)| *size <= length)?;
    Some((data.into_inner(), start, size))
}

fn read(file: &File, offset: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size.try_into().ok()?];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}
