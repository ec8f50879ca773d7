//! Cuts a stream into lines, in bounded memory.

use std::io::{self, Read};

use memchr::{memchr3, memrchr3};

use crate::limits;

/// Gives a stream in blocks of whole lines. A line feed, a carriage return or a zero ends a line.
pub(crate) struct Lines<R> {
    reader: R,
    buffer: Vec<u8>,
    /// The part of `buffer` that has not been given out.
    start: usize,
    end: usize,
    /// Whether the rest of a line that was too long is still to be dropped.
    is_skipping: bool,
    is_done: bool,
    /// How many lines were too long.
    pub(crate) cut: u64,
    /// What ended the stream early.
    pub(crate) error: Option<io::Error>,
}

impl<R: Read> Lines<R> {
    pub(crate) fn new(reader: R, capacity: usize) -> Self {
        let buffer = vec![0; capacity.max(1)];
        Self {
            reader,
            buffer,
            start: 0,
            end: 0,
            is_skipping: false,
            is_done: false,
            cut: 0,
            error: None,
        }
    }

    pub(crate) fn next_block(&mut self) -> Option<&[u8]> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while !self.is_done {
            if self.end == limits::LINE {
                (self.cut, self.is_skipping) = (self.cut + 1, true);
                break;
            }
            let known = self.end;
            self.fill();
            let fresh = &self.buffer[known..self.end];
            if self.is_skipping {
                let Some(at) = memchr3(b'\n', b'\r', 0, fresh) else {
                    self.end = 0;
                    continue;
                };
                self.buffer.copy_within(at..self.end, 0);
                (self.end, self.is_skipping) = (self.end - at, false);
            }
            // The last line break is left for the next block, which counts the blank lines.
            let fresh = &self.buffer[known..self.end];
            if let Some(at) =
                memrchr3(b'\n', b'\r', 0, fresh).map(|at| known + at).filter(|at| *at > 0)
            {
                self.start = at;
                return Some(&self.buffer[..at]);
            }
        }
        self.start = self.end;
        Some(&self.buffer[..self.end]).filter(|block| !block.is_empty())
    }

    fn fill(&mut self) {
        if self.end == self.buffer.len() {
            self.buffer.resize((self.end * 2).min(limits::LINE), 0);
        }
        match self.reader.read(&mut self.buffer[self.end..]) {
            Ok(length) => (self.end, self.is_done) = (self.end + length, length == 0),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => (self.error, self.is_done) = (Some(error), true),
        }
    }
}
