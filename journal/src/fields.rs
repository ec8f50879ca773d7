//! Finds an entry's fields while reading as few of them as it can.
//!
//! An entry lists only the offsets of its fields, and most of those (unit, host name, boot id)
//! are shared with thousands of other entries. Remembering which name lies at which offset
//! leaves only the new ones to be read.

use std::path::Path;

use crate::cache::{Cache, FileKey};
use crate::compression::Decompressor;
use crate::objects::{EntryObject, Objects};
use crate::problem::Problems;
use crate::{MAX_ENTRY_LEN, MAX_FIELD_LEN, ProblemKind};

const REMEMBERED_BITS: u32 = 13;

#[derive(Clone, Copy, Default)]
struct KnownName {
    offset: u64,
    file: FileKey,
    hash: u32,
}

pub(crate) struct FieldReader {
    pub(crate) cache: Cache,
    decompressor: Decompressor,
    names: Box<[KnownName]>,
    /// The offsets of the current entry's fields.
    items: Vec<u64>,
}

impl FieldReader {
    pub(crate) fn new() -> Self {
        Self {
            cache: Cache::new(),
            decompressor: Decompressor::default(),
            names: vec![KnownName::default(); 1 << REMEMBERED_BITS].into(),
            items: Vec::new(),
        }
    }

    /// Makes `entry` the current one.
    pub(crate) fn select(&mut self, objects: &Objects, entry: &EntryObject) -> bool {
        objects.items(&mut self.cache, entry, &mut self.items).is_ok()
    }

    /// Shows `visit` the current entry's fields, last first, until it returns false. Fields
    /// already known to have a name that `wants` refuses are not read.
    pub(crate) fn scan(
        &mut self,
        objects: &Objects,
        (path, problems): (&Path, &mut Problems),
        wants: impl Fn(u32) -> bool,
        mut visit: impl FnMut(&[u8], &[u8]) -> bool,
    ) {
        let mut budget = MAX_ENTRY_LEN;
        // Offsets are listed in rising order, so a new message is near the end.
        for at in (0..self.items.len()).rev() {
            let offset = self.items[at];
            let known = &mut self.names[slot(objects.key, offset)];
            if known.offset == offset && known.file == objects.key && !wants(known.hash) {
                continue;
            }
            if budget == 0 {
                problems.add(path, ProblemKind::OversizedField, 1);
                return self.items.clear();
            }
            let field = objects
                .data(&mut self.cache, offset)
                .and_then(|(flags, payload)| self.decompressor.expand(flags, payload))
                .and_then(|field| split(field).ok_or(ProblemKind::BadField));
            match field {
                Ok((name, value)) => {
                    *known = KnownName { offset, file: objects.key, hash: name_hash(name) };
                    budget = budget.saturating_sub(name.len() + value.len());
                    if !visit(name, value) {
                        return;
                    }
                }
                Err(kind) => {
                    // A failure costs work too, and an entry may list thousands.
                    budget = budget.saturating_sub(MAX_FIELD_LEN / 16);
                    problems.add(path, kind, 1);
                    self.items.remove(at);
                }
            }
        }
    }
}

fn slot(file: FileKey, offset: u64) -> usize {
    let mixed = (offset ^ (u64::from(file) << 40)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (64 - REMEMBERED_BITS)) as usize
}

/// FNV-1a. A collision costs one needless read.
pub(crate) fn name_hash(name: &[u8]) -> u32 {
    name.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// Splits `NAME=value`.
pub(crate) fn split(field: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = memchr::memchr(b'=', field)?;
    Some((&field[..at], &field[at + 1..]))
}
