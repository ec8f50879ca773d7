//! Gives a year and a zone to times that were written without them.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::stamp::When;

/// Who wrote a time. A container and its host often keep different zones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Writer {
    /// Syslog or journalctl, in an envelope.
    Host,
    /// The program, in its own header.
    #[default]
    Program,
}

/// Seconds east of UTC, where the input shows them.
#[derive(Debug, Default)]
pub(super) struct Offsets {
    pub(super) nodes: Vec<(String, i32)>,
    pub(super) host: Option<i32>,
    pub(super) program: Option<i32>,
}

#[derive(Debug)]
pub(crate) struct Clock {
    now: i64,
    zone: TimeZone,
    /// The next time with no year is taken to be near this one.
    anchor: Option<i64>,
    offsets: Offsets,
    /// The last quarter of an hour that was looked up in `zone`, and its offset.
    looked_up: Option<(i64, i32)>,
}

impl Clock {
    pub(crate) fn new(now: Timestamp, zone: TimeZone) -> Self {
        let offsets = Offsets::default();
        Self { now: now.as_second(), zone, anchor: None, offsets, looked_up: None }
    }

    pub(super) fn informed(self, anchor: Option<i64>, offsets: Offsets) -> Self {
        Self { anchor, offsets, ..self }
    }

    /// For a file that is being written: its next line is from about `now`.
    pub(crate) fn follow(&mut self, now: Timestamp) {
        self.now = now.as_second();
        self.anchor = None;
    }

    pub(crate) fn resolve(&mut self, when: When, writer: Writer, node: &str) -> Option<Timestamp> {
        let stamp = match when {
            When::Unstated | When::Unplaceable => return None,
            When::Exact(time) => return Some(time),
            When::Written(stamp) => stamp,
        };
        let local = match (stamp.year, self.anchor) {
            (Some(year), _) => stamp.in_year(year)?,
            (None, Some(anchor)) => *self.anchor.insert(stamp.near(anchor)?),
            (None, None) => *self.anchor.insert(stamp.before(self.now)?),
        };
        let offset = stamp.offset.or_else(|| self.inferred_offset(writer, node));
        let offset = offset.unwrap_or_else(|| self.zone_offset(local));
        Timestamp::new(local - i64::from(offset), stamp.nanosecond).ok()
    }

    fn inferred_offset(&self, writer: Writer, node: &str) -> Option<i32> {
        let Offsets { nodes, host, program } = &self.offsets;
        match writer {
            Writer::Host => nodes.iter().find(|(name, _)| name == node).map(|n| n.1).or(*host),
            Writer::Program => program.or(*host),
        }
    }

    pub(super) fn zone_offset(&mut self, local: i64) -> i32 {
        let quarter = local.div_euclid(900);
        if let Some((_, offset)) = self.looked_up.filter(|(known, _)| *known == quarter) {
            return offset;
        }
        let civil = Timestamp::from_second(local).map(|time| Offset::UTC.to_datetime(time));
        let moment = civil.and_then(|civil| self.zone.to_timestamp(civil));
        let offset = moment.map_or(0, |moment| (local - moment.as_second()) as i32);
        self.looked_up = Some((quarter, offset));
        offset
    }
}
