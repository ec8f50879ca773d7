//! One known file, whichever way it is read.

use std::path::PathBuf;

use crate::cache::Cache;
use crate::cursor::{Place, Position};
use crate::fallback::Fallback;
use crate::file::JournalFile;
use crate::problem::Problems;
use crate::stamp::Stamp;
use crate::{Id128, directory};

pub(crate) struct Source {
    pub(crate) file_id: Id128,
    /// Where it was last seen. Empty for one known only from a cursor.
    pub(crate) path: PathBuf,
    pub(crate) directory: u32,
    pub(crate) is_volatile: bool,
    /// How many listings in a row lacked it. One may be a race with a rename.
    pub(crate) misses: u8,
    pub(crate) reader: Reader,
}

pub(crate) enum Reader {
    Native(Box<JournalFile>),
    Fallback(Box<Fallback>),
    /// Read to its end, and never to grow.
    Finished(Place),
    /// Not on disk for now.
    Absent(Place),
}

impl Source {
    pub(crate) fn absent(Position { file_id, directory, place }: Position) -> Self {
        let reader = Reader::Absent(place);
        Self { file_id, path: PathBuf::new(), directory, is_volatile: false, misses: 0, reader }
    }

    pub(crate) fn position(&self) -> Position {
        let place = match &self.reader {
            Reader::Native(file) => file.place(),
            Reader::Fallback(fallback) => fallback.place,
            Reader::Finished(place) | Reader::Absent(place) => *place,
        };
        Position { file_id: self.file_id, directory: self.directory, place }
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.misses >= 2
    }

    pub(crate) fn is_readable(&self) -> bool {
        match &self.reader {
            Reader::Native(_) | Reader::Finished(_) => true,
            Reader::Fallback(fallback) => !fallback.has_failed(),
            Reader::Absent(_) => false,
        }
    }

    pub(crate) fn is_settled(&self) -> bool {
        !matches!(&self.reader, Reader::Native(file) if !file.is_settled())
    }

    pub(crate) fn peek(&mut self, cache: &mut Cache, problems: &mut Problems) -> Option<Stamp> {
        match &mut self.reader {
            Reader::Native(file) => file.peek(cache, &self.path, problems).map(|entry| entry.stamp),
            Reader::Fallback(fallback) => fallback.peek(&self.path, problems).copied(),
            Reader::Finished(_) | Reader::Absent(_) => None,
        }
    }

    /// Takes in new entries, and closes the file if there will be no more.
    pub(crate) fn refresh(&mut self, cache: &mut Cache, problems: &mut Problems) {
        let is_gone = self.is_gone();
        let (is_drained, is_archived) = match &mut self.reader {
            Reader::Native(file) => {
                file.refresh(cache);
                // The rest of a file that was cut short will not come once it is deleted.
                let is_over = is_gone && file.peek(cache, &self.path, problems).is_none();
                (file.is_drained() || is_over, file.objects.header.is_archived)
            }
            Reader::Fallback(fallback) => {
                fallback.refresh();
                let is_over = is_gone && fallback.has_failed() && !fallback.is_running();
                (fallback.is_drained() || is_over, fallback.header.is_archived)
            }
            Reader::Finished(_) | Reader::Absent(_) => (true, false),
        };
        if is_drained && is_gone {
            self.reader = Reader::Absent(self.position().place);
        } else if is_drained
            && self.is_readable()
            && (is_archived || directory::is_set_aside(&self.path))
        {
            self.reader = Reader::Finished(self.position().place);
        }
    }
}
