//! What no place in a file can tell: that an entry is a copy, or that whole files went unseen.

use std::cmp::Ordering;

use crate::Id128;
use crate::stamp::Stamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Continuity {
    pub(crate) last: Option<LastRead>,
    pub(crate) volatile: Option<LastVolatile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LastRead {
    pub(crate) seqnum_id: Id128,
    pub(crate) seqnum: u64,
}

/// The last entry read under `/run`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LastVolatile {
    pub(crate) boot_id: Id128,
    pub(crate) monotonic: u64,
    /// How many copies with this very time are yet to come. Lines read together share a time.
    pub(crate) copies: u64,
}

impl Continuity {
    /// Early in a boot journald writes under `/run`. Once `/var` is there it copies those
    /// entries over, with their times but not always their sequence numbers.
    pub(crate) fn is_copy(&mut self, stamp: &Stamp, is_volatile: bool) -> bool {
        let Stamp { boot_id, monotonic, .. } = *stamp;
        let last = self.volatile.as_mut().filter(|last| last.boot_id == boot_id);
        if is_volatile {
            let earlier =
                last.filter(|last| last.monotonic == monotonic).map_or(0, |last| last.copies);
            self.volatile =
                Some(LastVolatile { boot_id, monotonic, copies: earlier.saturating_add(1) });
            return false;
        }
        last.is_some_and(|last| match monotonic.cmp(&last.monotonic) {
            Ordering::Less => true,
            Ordering::Equal if last.copies > 0 => {
                last.copies -= 1;
                true
            }
            _ => false,
        })
    }

    /// How many entries are missing before this one, because their files were deleted unread.
    pub(crate) fn gap_before(&mut self, stamp: &Stamp, starts_file: bool) -> u64 {
        let Stamp { seqnum_id, seqnum, .. } = *stamp;
        let last = self.last.replace(LastRead { seqnum_id, seqnum });
        last.filter(|last| starts_file && last.seqnum_id == seqnum_id)
            .map(|last| (seqnum - 1).saturating_sub(last.seqnum))
            // journald can use up one number on the write that finds a file full.
            .filter(|&gap| gap > 1)
            .unwrap_or(0)
    }
}
