//! The file header, as in systemd's `JOURNAL_FILE_FORMAT.md`.

use std::fs::File;

use crate::cache::read_at_most;
use crate::{Id128, ProblemKind, SIGNATURE};

/// The part of the header that every version of systemd writes.
const LEN: usize = 208;
/// xz, lz4, keyed hash, zstd and compact.
const KNOWN_FLAGS: u32 = 0x1f;
const COMPACT: u32 = 0x10;
const STATE_ARCHIVED: u8 = 2;
/// No offset reaches this, so sums of offsets and sizes cannot overflow.
const MAX_FILE_LEN: u64 = 1 << 40;
const MIN_ENTRY_LEN: u64 = 72;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) unknown_flags: u32,
    pub(crate) is_compact: bool,
    pub(crate) is_archived: bool,
    pub(crate) file_id: Id128,
    pub(crate) seqnum_id: Id128,
    pub(crate) first_object: u64,
    /// The end of the space allocated to objects.
    pub(crate) end: u64,
    /// journald raises this only once an entry is whole and listed.
    pub(crate) entries: u64,
    pub(crate) first_array: u64,
    pub(crate) first_realtime: u64,
}

impl Header {
    pub(crate) fn read(file: &File) -> Result<Self, ProblemKind> {
        let mut bytes = [0; LEN];
        if read_at_most(file, &mut bytes, 0)? < LEN || !bytes.starts_with(SIGNATURE) {
            return Err(ProblemKind::BadHeader);
        }
        let flags = u32_at(&bytes, 12);
        let first_object = u64_at(&bytes, 88);
        if !(LEN as u64..MAX_FILE_LEN).contains(&first_object) {
            return Err(ProblemKind::BadHeader);
        }
        let end = first_object.saturating_add(u64_at(&bytes, 96)).min(MAX_FILE_LEN);
        Ok(Self {
            unknown_flags: flags & !KNOWN_FLAGS,
            is_compact: flags & COMPACT != 0,
            is_archived: bytes[16] == STATE_ARCHIVED,
            file_id: id_at(&bytes, 24),
            seqnum_id: id_at(&bytes, 72),
            first_object,
            end,
            entries: u64_at(&bytes, 152).min(end / MIN_ENTRY_LEN),
            first_array: u64_at(&bytes, 176),
            first_realtime: u64_at(&bytes, 184),
        })
    }

    /// Reads one of the offsets that entries and arrays list.
    pub(crate) fn offset_in(&self, item: &[u8]) -> u64 {
        if self.is_compact { u32_at(item, 0).into() } else { u64_at(item, 0) }
    }

    pub(crate) fn array_item_len(&self) -> u64 {
        if self.is_compact { 4 } else { 8 }
    }

    pub(crate) fn entry_item_len(&self) -> usize {
        if self.is_compact { 4 } else { 16 }
    }

    /// Where a data object's `NAME=value` starts.
    pub(crate) fn payload_start(&self) -> u64 {
        if self.is_compact { 72 } else { 64 }
    }
}

fn array_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[at..at + N]);
    array
}

fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(array_at(bytes, at))
}

pub(crate) fn u64_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(array_at(bytes, at))
}

pub(crate) fn id_at(bytes: &[u8], at: usize) -> Id128 {
    Id128(u128::from_be_bytes(array_at(bytes, at)))
}
