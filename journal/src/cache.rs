//! A few recently read blocks, shared by all files so that memory does not grow with them.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const BLOCK_LEN: usize = 16 << 10;
const BLOCKS: usize = 32;

/// Names an open file in the caches. It is never reused and never zero.
pub(crate) type FileKey = u32;

#[derive(Clone, Copy, Default)]
struct Block {
    file: FileKey,
    number: u64,
    /// Short at the end of a file.
    len: usize,
    last_used: u64,
}

pub(crate) struct Cache {
    blocks: [Block; BLOCKS],
    bytes: Box<[u8]>,
    /// The slots last used, newest first: usually the entries and the array that lists them.
    recent: [usize; 2],
    clock: u64,
    /// Holds a read that spans blocks.
    joined: Vec<u8>,
}

impl Cache {
    pub(crate) fn new() -> Self {
        Self {
            blocks: [Block::default(); BLOCKS],
            bytes: vec![0; BLOCKS * BLOCK_LEN].into(),
            recent: [0; 2],
            clock: 0,
            joined: Vec::new(),
        }
    }

    /// Exactly `len` bytes, or `UnexpectedEof`. The caller bounds `len`.
    pub(crate) fn read(
        &mut self,
        key: FileKey,
        file: &File,
        offset: u64,
        len: usize,
    ) -> io::Result<&[u8]> {
        let start = (offset % BLOCK_LEN as u64) as usize;
        if start + len > BLOCK_LEN {
            self.joined.clear();
            self.joined.shrink_to(len.max(4 * BLOCK_LEN));
            self.joined.resize(len, 0);
            file.read_exact_at(&mut self.joined, offset)?;
            return Ok(&self.joined);
        }
        let slot = self.slot(key, file, offset / BLOCK_LEN as u64)?;
        let block = &self.bytes[slot * BLOCK_LEN..][..self.blocks[slot].len];
        block.get(start..start + len).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    /// Drops what was read of a file that has since been written to.
    pub(crate) fn forget(&mut self, key: FileKey) {
        for block in self.blocks.iter_mut().filter(|block| block.file == key) {
            *block = Block::default();
        }
    }

    fn slot(&mut self, key: FileKey, file: &File, number: u64) -> io::Result<usize> {
        let holds =
            |&slot: &usize| self.blocks[slot].number == number && self.blocks[slot].file == key;
        if holds(&self.recent[0]) {
            return Ok(self.recent[0]);
        }
        let slot = match Some(self.recent[1]).filter(holds).or_else(|| (0..BLOCKS).find(holds)) {
            Some(slot) => slot,
            None => self.load(key, file, number)?,
        };
        self.clock += 1;
        self.blocks[slot].last_used = self.clock;
        self.recent = [slot, self.recent[0]];
        Ok(slot)
    }

    fn load(&mut self, key: FileKey, file: &File, number: u64) -> io::Result<usize> {
        let slot = (0..BLOCKS).min_by_key(|&slot| self.blocks[slot].last_used).unwrap_or(0);
        self.blocks[slot] = Block::default();
        let bytes = &mut self.bytes[slot * BLOCK_LEN..][..BLOCK_LEN];
        let len = read_at_most(file, bytes, number * BLOCK_LEN as u64)?;
        self.blocks[slot] = Block { file: key, number, len, last_used: 0 };
        Ok(slot)
    }
}

/// Fills `buffer` as far as the file goes.
pub(crate) fn read_at_most(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read_at(&mut buffer[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(len) => filled += len,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
