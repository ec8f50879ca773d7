//! Steps through the entries of one file, past whatever damage it can.

use std::path::Path;

use crate::ProblemKind;
use crate::cache::Cache;
use crate::cursor::Place;
use crate::header::Header;
use crate::objects::{Array, Damage, ENTRY, EntryObject, Objects};
use crate::problem::Problems;
use crate::stamp::Stamp;

pub(crate) struct JournalFile {
    pub objects: Objects,
    /// The number of the next entry, from zero.
    next: u64,
    /// That entry, once [`Self::peek`] has found it.
    head: Option<EntryObject>,
    /// How many entries there were at the refresh before the last.
    settled: u64,
    /// The array last used, and the number of its first entry.
    array: Option<(Array, u64)>,
    /// Where the last entry taken ends. None that starts before this is taken again.
    passed: u64,
    /// Where [`Self::walk`] goes on from, and how many entries lie before that.
    walked: (u64, u64),
    /// The file's length when reading ran into its end.
    cut_at: Option<u64>,
    has_bad_index: bool,
}

impl JournalFile {
    pub(crate) fn new(objects: Objects, place: Place, cache: &mut Cache) -> Self {
        let mut file = Self {
            next: 0,
            head: None,
            settled: 0,
            array: None,
            passed: 0,
            walked: (objects.header.first_object, 0),
            cut_at: None,
            has_bad_index: false,
            objects,
        };
        file.next = match place {
            Place::Entries(read) => read.min(file.objects.header.entries),
            Place::Since(time) => file.count_while(cache, |stamp| stamp.realtime < time),
            Place::AfterSeqnum(last) => file.count_while(cache, |stamp| stamp.seqnum <= last),
        };
        file
    }

    pub(crate) fn place(&self) -> Place {
        Place::Entries(self.next)
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.next >= self.objects.header.entries
    }

    /// Whether the next entry was already there at the refresh before the last.
    pub(crate) fn is_settled(&self) -> bool {
        self.next < self.settled
    }

    /// Takes in the entries written since the last call.
    pub(crate) fn refresh(&mut self, cache: &mut Cache) {
        let old = self.objects.header;
        self.settled = old.entries;
        if self.cut_at.is_some_and(|len| len != self.len()) {
            self.cut_at = None;
            cache.forget(self.objects.key);
        }
        // An emptied or overwritten file keeps its old header, so its loss gets counted.
        if !old.is_archived
            && let Ok(new) = Header::read(&self.objects.file)
            && new.file_id == old.file_id
            && new != old
        {
            self.objects.header = new;
            cache.forget(self.objects.key);
        }
    }

    /// The next entry that can be read.
    pub(crate) fn peek(
        &mut self,
        cache: &mut Cache,
        path: &Path,
        problems: &mut Problems,
    ) -> Option<&EntryObject> {
        while self.head.is_none() && !self.is_drained() && self.cut_at.is_none() {
            let listed = self.listed(cache, self.next);
            let found = listed.and_then(|offset| self.unread_entry(cache, offset)).or_else(|_| {
                let entry = self.walk(cache)?;
                if self.listed(cache, self.next + 1) == Ok(entry.offset) {
                    // The index is right: the walk stepped over an entry whose type is damaged.
                    return Err(Damage::Invalid);
                }
                if !std::mem::replace(&mut self.has_bad_index, true) {
                    problems.add(path, ProblemKind::BadIndex, 1);
                }
                Ok(entry)
            });
            let left = self.objects.header.entries - self.next;
            match found {
                Ok(entry) => self.head = Some(entry),
                // journald empties a file that it deletes, even one that is still open.
                Err(_) if self.objects.is_deleted() => {
                    problems.add(path, ProblemKind::Vacuumed, left);
                    self.next += left;
                }
                Err(Damage::PastEndOfFile) => {
                    problems.add(path, ProblemKind::Truncated, left);
                    self.cut_at = Some(self.len());
                }
                Err(Damage::Invalid) => {
                    let lost = self.distance_to_listed(cache).unwrap_or(left);
                    problems.add(path, ProblemKind::BadEntry, lost);
                    self.next += lost;
                }
            }
        }
        self.head.as_ref()
    }

    /// Moves past the entry that [`Self::peek`] gave.
    pub(crate) fn take(&mut self) -> Option<EntryObject> {
        let entry = self.head.take()?;
        self.next += 1;
        self.passed = entry.end;
        // Never back, so that a hostile file cannot have one stretch walked again and again.
        if entry.end >= self.walked.0 {
            self.walked = (entry.end, self.next);
        }
        Some(entry)
    }

    fn len(&self) -> u64 {
        self.objects.file.metadata().map_or(0, |metadata| metadata.len())
    }

    fn unread_entry(&self, cache: &mut Cache, offset: u64) -> Result<EntryObject, Damage> {
        if offset < self.passed { Err(Damage::Invalid) } else { self.objects.entry(cache, offset) }
    }

    /// The array that lists entry `number`, and the entry's place in it.
    fn array_of(&mut self, cache: &mut Cache, number: u64) -> Result<(Array, u64), Damage> {
        let (mut array, mut first) = match self.array {
            Some((array, first)) if first <= number => (array, first),
            _ => (self.objects.array(cache, self.objects.header.first_array)?, 0),
        };
        loop {
            self.array = Some((array, first));
            if number - first < array.capacity {
                return Ok((array, number - first));
            }
            first += array.capacity;
            array = self.objects.array_after(cache, array)?;
        }
    }

    /// The offset of entry `number`, by the file's index.
    fn listed(&mut self, cache: &mut Cache, number: u64) -> Result<u64, Damage> {
        let (array, at) = self.array_of(cache, number)?;
        self.objects.array_item(cache, array, at)
    }

    /// How far it is to the next entry that the index leads to.
    fn distance_to_listed(&mut self, cache: &mut Cache) -> Option<u64> {
        for number in self.next + 1..self.objects.header.entries {
            let (array, at) = self.array_of(cache, number).ok()?;
            match self.objects.array_item(cache, array, at) {
                Ok(offset) if self.unread_entry(cache, offset).is_ok() => {
                    return Some(number - self.next);
                }
                Err(Damage::PastEndOfFile) => break,
                _ => {}
            }
        }
        None
    }

    /// Finds the next entry without the index, by stepping from object to object. Searching
    /// for what looks like an entry would find more, but also entries forged inside a message.
    fn walk(&mut self, cache: &mut Cache) -> Result<EntryObject, Damage> {
        loop {
            let (offset, number) = (self.walked.0.next_multiple_of(8), self.walked.1);
            let object = self.objects.any(cache, offset)?;
            if object.kind == ENTRY && number == self.next {
                return self.unread_entry(cache, offset);
            }
            self.walked = (offset + object.len, number + u64::from(object.kind == ENTRY));
        }
    }

    /// Bisects for the first entry that is not `is_before`. Damage errs towards reading more.
    fn count_while(&mut self, cache: &mut Cache, is_before: impl Fn(&Stamp) -> bool) -> u64 {
        let (mut low, mut high) = (0, self.objects.header.entries);
        // Most files lie wholly before a recent time, so the last entry is tried first.
        let mut probe = high.saturating_sub(1);
        while low < high {
            let entry = self.listed(cache, probe).and_then(|at| self.objects.entry(cache, at));
            if entry.is_ok_and(|entry| is_before(&entry.stamp)) {
                low = probe + 1;
            } else {
                high = probe;
            }
            probe = low.midpoint(high);
        }
        low
    }
}
