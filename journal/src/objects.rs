//! Checked access to the objects of one file. No offset or size in it is trusted.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use crate::cache::{Cache, FileKey};
use crate::header::{Header, id_at, u64_at};
use crate::stamp::Stamp;
use crate::{MAX_FIELD_LEN, MAX_FIELDS, ProblemKind};

const DATA: u8 = 1;
pub(crate) const ENTRY: u8 = 3;
const ENTRY_ARRAY: u8 = 6;

const OBJECT_HEADER_LEN: u64 = 16;
const ENTRY_HEADER_LEN: u64 = 64;
const ARRAY_HEADER_LEN: u64 = 24;

/// Why an object could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Damage {
    Invalid,
    PastEndOfFile,
}

impl From<io::Error> for Damage {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::PastEndOfFile,
            _ => Self::Invalid,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Object {
    pub kind: u8,
    flags: u8,
    pub len: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct EntryObject {
    pub stamp: Stamp,
    pub offset: u64,
    pub end: u64,
}

/// One link in the chain of arrays that lists a file's entries.
#[derive(Clone, Copy)]
pub(crate) struct Array {
    pub offset: u64,
    pub capacity: u64,
}

pub(crate) struct Objects {
    pub key: FileKey,
    pub file: File,
    pub header: Header,
}

impl Objects {
    pub(crate) fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    fn read<'a>(&self, cache: &'a mut Cache, offset: u64, len: u64) -> Result<&'a [u8], Damage> {
        Ok(cache.read(self.key, &self.file, offset, len as usize)?)
    }

    pub(crate) fn any(&self, cache: &mut Cache, offset: u64) -> Result<Object, Damage> {
        if !offset.is_multiple_of(8)
            || !(self.header.first_object..self.header.end).contains(&offset)
        {
            return Err(Damage::Invalid);
        }
        let bytes = self.read(cache, offset, OBJECT_HEADER_LEN)?;
        let object = Object { kind: bytes[0], flags: bytes[1], len: u64_at(bytes, 8) };
        let fits = (OBJECT_HEADER_LEN..=self.header.end - offset).contains(&object.len);
        if fits { Ok(object) } else { Err(Damage::Invalid) }
    }

    /// An object of this kind that holds more than its header.
    fn expect(
        &self,
        cache: &mut Cache,
        offset: u64,
        kind: u8,
        header_len: u64,
    ) -> Result<Object, Damage> {
        let object = self.any(cache, offset)?;
        if object.kind == kind && object.len > header_len {
            Ok(object)
        } else {
            Err(Damage::Invalid)
        }
    }

    pub(crate) fn entry(&self, cache: &mut Cache, offset: u64) -> Result<EntryObject, Damage> {
        let Object { len, .. } = self.expect(cache, offset, ENTRY, ENTRY_HEADER_LEN)?;
        if len > ENTRY_HEADER_LEN + (MAX_FIELDS * self.header.entry_item_len()) as u64 {
            return Err(Damage::Invalid);
        }
        let bytes = self.read(cache, offset, len)?;
        let stamp = Stamp {
            seqnum_id: self.header.seqnum_id,
            seqnum: u64_at(bytes, 16),
            realtime: u64_at(bytes, 24),
            monotonic: u64_at(bytes, 32),
            boot_id: id_at(bytes, 40),
            xor_hash: u64_at(bytes, 56),
        };
        if !stamp.is_valid() {
            return Err(Damage::Invalid);
        }
        Ok(EntryObject { stamp, offset, end: offset + len })
    }

    /// The offsets of an entry's data objects.
    pub(crate) fn items(
        &self,
        cache: &mut Cache,
        entry: &EntryObject,
        offsets: &mut Vec<u64>,
    ) -> Result<(), Damage> {
        offsets.clear();
        let bytes = self.read(cache, entry.offset, entry.end - entry.offset)?;
        let items = bytes[ENTRY_HEADER_LEN as usize..].chunks_exact(self.header.entry_item_len());
        offsets.extend(items.map(|item| self.header.offset_in(item)));
        Ok(())
    }

    /// A data object's flags, and its payload as stored.
    pub(crate) fn data<'a>(
        &self,
        cache: &'a mut Cache,
        offset: u64,
    ) -> Result<(u8, &'a [u8]), ProblemKind> {
        let start = self.header.payload_start();
        let object = self.expect(cache, offset, DATA, start).map_err(|_| ProblemKind::BadField)?;
        if object.len - start > MAX_FIELD_LEN as u64 {
            return Err(ProblemKind::OversizedField);
        }
        let payload = self.read(cache, offset + start, object.len - start);
        Ok((object.flags, payload.map_err(|_| ProblemKind::BadField)?))
    }

    pub(crate) fn array(&self, cache: &mut Cache, offset: u64) -> Result<Array, Damage> {
        let Object { len, .. } = self.expect(cache, offset, ENTRY_ARRAY, ARRAY_HEADER_LEN)?;
        Ok(Array { offset, capacity: (len - ARRAY_HEADER_LEN) / self.header.array_item_len() })
    }

    /// Files only grow, so a link that does not lead forward is a loop in the making.
    pub(crate) fn array_after(&self, cache: &mut Cache, array: Array) -> Result<Array, Damage> {
        let next = u64_at(self.read(cache, array.offset + OBJECT_HEADER_LEN, 8)?, 0);
        if next < array.offset + ARRAY_HEADER_LEN + array.capacity * self.header.array_item_len() {
            return Err(Damage::Invalid);
        }
        self.array(cache, next)
    }

    pub(crate) fn array_item(
        &self,
        cache: &mut Cache,
        array: Array,
        at: u64,
    ) -> Result<u64, Damage> {
        let len = self.header.array_item_len();
        let item = self.read(cache, array.offset + ARRAY_HEADER_LEN + at * len, len)?;
        match self.header.offset_in(item) {
            0 => Err(Damage::Invalid),
            offset => Ok(offset),
        }
    }
}
