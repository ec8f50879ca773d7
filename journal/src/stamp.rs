//! What identifies an entry and places it among the others.

use std::cmp::Ordering;
use std::fmt;

/// A 128-bit id, such as a boot id. It prints as systemd's 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id128(pub(crate) u128);

impl Id128 {
    /// Its bytes, in the order in which it prints.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for Id128 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) seqnum_id: Id128,
    pub(crate) seqnum: u64,
    pub(crate) boot_id: Id128,
    /// Microseconds since the boot.
    pub(crate) monotonic: u64,
    /// Microseconds since 1970.
    pub(crate) realtime: u64,
    pub(crate) xor_hash: u64,
}

impl Stamp {
    /// Parses journalctl's `__CURSOR` field.
    pub(crate) fn from_journalctl_cursor(text: &str) -> Option<Self> {
        let part = |key| text.split(';').find_map(|part: &str| part.strip_prefix(key));
        let number = |key| u64::from_str_radix(part(key)?, 16).ok();
        let stamp = Self {
            seqnum_id: Id128::parse(part("s=")?)?,
            seqnum: number("i=")?,
            boot_id: Id128::parse(part("b=")?)?,
            monotonic: number("m=")?,
            realtime: number("t=")?,
            xor_hash: number("x=")?,
        };
        stamp.is_valid().then_some(stamp)
    }

    /// The same bounds as systemd's.
    pub(crate) fn is_valid(&self) -> bool {
        const END_OF_TIME: u64 = 1 << 55;
        self.seqnum > 0 && (1..END_OF_TIME).contains(&self.realtime) && self.monotonic < END_OF_TIME
    }

    /// journalctl's order, which goes by the best clock that two entries share. It is not
    /// transitive when clocks disagree, hence not `Ord`.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        if self.seqnum_id == other.seqnum_id && self.seqnum != other.seqnum {
            self.seqnum.cmp(&other.seqnum)
        } else if self.boot_id == other.boot_id && self.monotonic != other.monotonic {
            self.monotonic.cmp(&other.monotonic)
        } else {
            (self.realtime, self.xor_hash).cmp(&(other.realtime, other.xor_hash))
        }
    }
}
