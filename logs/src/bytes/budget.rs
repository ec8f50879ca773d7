//! Stops archive bombs, by comparing what an input unpacks to with its size.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

use crate::limits;

/// Why an input is not read to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "it unpacks to more than {} times its size; if it is a real log, unpack it first",
        limits::EXPANSION_RATIO
    )]
    Expansion,
    #[error("it holds more than {} files; unpack the ones that matter", limits::MEMBERS)]
    Members,
    #[error("it is packed more than {} layers deep; unpack it first", limits::NESTING)]
    Nesting,
}

/// The account of one input, shared by all its layers.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    stored: Cell<u64>,
    unpacked: Cell<u64>,
    members: Cell<u64>,
    is_reported: Cell<bool>,
}

impl Budget {
    /// How many of the input's own bytes have been read.
    pub(crate) fn stored(&self) -> u64 {
        self.stored.get()
    }

    /// Counts the whole of an input that is read by other means.
    pub(crate) fn earn(&self, size: u64) {
        self.stored.set(size);
    }

    pub(crate) fn add_line(&self) {
        self.unpacked.update(|unpacked| unpacked + limits::LINE_COST);
    }

    pub(crate) fn add_member(&self) {
        self.members.update(|members| members + 1);
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        let allowed = limits::FREE_EXPANSION + self.stored.get() * limits::EXPANSION_RATIO;
        if self.unpacked.get() > allowed {
            Err(io::Error::other(Refusal::Expansion))
        } else if self.members.get() > limits::MEMBERS {
            Err(io::Error::other(Refusal::Members))
        } else {
            Ok(())
        }
    }

    /// Whether a failure is worth reporting: a spent budget is, but only once.
    pub(crate) fn is_news(&self) -> bool {
        self.check().is_ok() || !self.is_reported.replace(true)
    }

    /// Wraps the input itself.
    pub(crate) fn earning<R>(&self, reader: R) -> Metered<'_, R> {
        Metered { reader, budget: self, count: &self.stored }
    }

    /// Wraps a decompressor.
    pub(crate) fn spending<R>(&self, reader: R) -> Metered<'_, R> {
        Metered { reader, budget: self, count: &self.unpacked }
    }
}

/// Counts what is read, and fails once the budget is spent.
pub(crate) struct Metered<'a, R> {
    reader: R,
    budget: &'a Budget,
    count: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.budget.check()?;
        let length = self.reader.read(buffer)?;
        self.count.update(|count| count + length as u64);
        Ok(length)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}
