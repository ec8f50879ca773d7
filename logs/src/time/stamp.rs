//! The spellings of a time.

use jiff::{Timestamp, civil};

use super::month::month;
use crate::scan::{Scan, is_blank};

pub(super) const DAY: i64 = 86_400;

/// What a line says about when it was logged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum When {
    #[default]
    Unstated,
    /// A time that cannot be put on a calendar, such as seconds since boot.
    Unplaceable,
    Written(Stamp),
    Exact(Timestamp),
}

/// A date and a time of day, perhaps with no year or zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(super) year: Option<i16>,
    month: i8,
    day: i8,
    second_of_day: i32,
    pub(super) nanosecond: i32,
    /// Seconds east of UTC.
    pub(super) offset: Option<i32>,
}

impl When {
    /// `Dec 25 08:00:00`, with the month in any language.
    pub(crate) fn syslog(scan: &mut Scan<'_>) -> Option<Self> {
        scan.attempt(|scan| {
            let name = scan.word();
            let day = scan.number(1, 2).filter(|_| name.len() <= 16)?;
            scan.blanks().then_some(())?;
            let year = scan.attempt(|scan| scan.number(4, 4).filter(|_| scan.blanks()));
            let time = time_of_day(scan)?;
            let stamp = month(name).and_then(|month| Stamp::new(year, month, day, time));
            Some(stamp.map_or(Self::Unplaceable, Self::Written))
        })
    }

    /// `Fri Dec 25 08:00:00 2026`, as `dmesg -T` writes it.
    pub(crate) fn ctime(scan: &mut Scan<'_>) -> Option<Self> {
        scan.attempt(|scan| {
            scan.word();
            let mut when = Self::syslog(scan)?;
            scan.blanks();
            let year = scan.number(4, 4)?;
            if let Self::Written(stamp) = &mut when {
                stamp.year = i16::try_from(year).ok();
            }
            Some(when)
        })
    }

    /// Seconds or milliseconds since 1970, with a fraction: `1798185716.861619`, `1.79e+09`.
    pub(crate) fn epoch(scan: &mut Scan<'_>) -> Option<Self> {
        scan.attempt(|scan| {
            let text = scan.run(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'+'));
            let microseconds = match Some(text).filter(|text| text.len() >= 10)?.parse().ok()? {
                seconds @ 1e9..1e10_f64 => seconds * 1e6,
                milliseconds @ 1e12..1e13 => milliseconds * 1e3,
                _ => return None,
            };
            Some(Self::from_microsecond(microseconds.round() as i64))
        })
    }

    pub(crate) fn from_microsecond(microsecond: i64) -> Self {
        Timestamp::from_microsecond(microsecond).map_or(Self::Unstated, Self::Exact)
    }
}

impl Stamp {
    fn new(year: Option<i32>, month: i32, day: i32, time: (i32, i32)) -> Option<Self> {
        ((1..=12).contains(&month) && (1..=31).contains(&day)).then_some(Self {
            year: year.and_then(|year| year.try_into().ok()),
            month: month as i8,
            day: day as i8,
            second_of_day: time.0,
            nanosecond: time.1,
            offset: None,
        })
    }

    /// `2026-12-25T08:00:00.5+01:00` and its relatives, with slashes, a space, or no zone.
    pub(crate) fn iso(scan: &mut Scan<'_>) -> Option<Self> {
        scan.attempt(|scan| {
            let year = scan.number(4, 4)?;
            let mut field = || (scan.eat("-") || scan.eat("/")).then(|| scan.number(2, 2))?;
            let (month, day) = (field()?, field()?);
            (scan.eat("T") || scan.eat(" ")).then_some(())?;
            let stamp = Self::new(Some(year), month, day, time_of_day(scan)?)?;
            Some(Self { offset: scan.attempt(offset), ..stamp })
        })
    }

    /// `Fri 2026-12-25 08:00:00 CET`, as systemd writes it. Such zone names are ambiguous.
    pub(crate) fn systemd(scan: &mut Scan<'_>) -> Option<Self> {
        scan.attempt(|scan| {
            let weekday = scan.word();
            (weekday.len() <= 3 && !weekday.is_empty()).then_some(())?;
            let stamp = Self::iso(scan)?;
            if stamp.offset.is_none() {
                scan.expect(" ")?;
                (scan.run(|byte| byte.is_ascii_uppercase()).len() >= 3).then_some(())?;
            }
            Some(stamp)
        })
    }

    /// `1225 08:00:00.000000`, after klog's letter.
    pub(crate) fn klog(scan: &mut Scan<'_>) -> Option<Self> {
        scan.attempt(|scan| {
            let (month, day) = (scan.number(2, 2)?, scan.number(2, 2)?);
            scan.blanks().then_some(())?;
            Self::new(None, month, day, time_of_day(scan)?)
        })
    }

    /// `12/25/2026 8:00:00 AM`, as a browser shows it.
    pub(crate) fn american(scan: &mut Scan<'_>) -> Option<Self> {
        scan.attempt(|scan| {
            let mut field = || scan.number(1, 2).filter(|_| scan.eat("/"));
            let (month, day) = (field()?, field()?);
            let year = scan.number(4, 4)?;
            scan.eat(",");
            scan.blanks();
            let (second, nanosecond) = time_of_day(scan)?;
            let afternoon = scan.eat(" PM");
            (afternoon || scan.eat(" AM")).then_some(())?;
            let second = second % 43_200 + if afternoon { 43_200 } else { 0 };
            Self::new(Some(year), month, day, (second, nanosecond))
        })
    }

    pub(super) fn minute(self) -> (i8, i8, i32) {
        (self.month, self.day, self.second_of_day / 60)
    }

    /// Seconds since 1970 on the writer's own clock, if the date exists in `year`.
    pub(super) fn in_year(self, year: i16) -> Option<i64> {
        civil::Date::new(year, self.month, self.day).ok()?;
        // Counts from March, so that the leap day comes last.
        let year = i64::from(year) - i64::from(self.month <= 2);
        let day_of_year = (153 * ((i64::from(self.month) + 9) % 12) + 2) / 5 + i64::from(self.day);
        let days = year * 365 + year / 4 - year / 100 + year / 400 + day_of_year - 719_469;
        Some(days * DAY + i64::from(self.second_of_day))
    }

    /// As `in_year`, in the stated year or else the one that puts it nearest to `anchor`.
    pub(super) fn near(self, anchor: i64) -> Option<i64> {
        if let Some(year) = self.year {
            return self.in_year(year);
        }
        let year = year_of(anchor);
        if let Some(second) = self.in_year(year).filter(|s| (s - anchor).abs() < 180 * DAY) {
            return Some(second);
        }
        let seconds = (year - 3..=year + 1).filter_map(|year| self.in_year(year));
        seconds.min_by_key(|second| (second - anchor).abs())
    }

    /// As `in_year`, in the latest year that does not put it after `now` in every time zone.
    pub(super) fn before(self, now: i64) -> Option<i64> {
        let years = (year_of(now) - 8..=year_of(now) + 1).rev();
        years.filter_map(|year| self.in_year(year)).find(|second| *second <= now + 2 * DAY)
    }
}

/// The year that `second` falls in, give or take a day.
fn year_of(second: i64) -> i16 {
    (1970 + second.div_euclid(31_556_952)) as i16
}

/// The second of the day and the nanosecond of `08:00:00.5`.
fn time_of_day(scan: &mut Scan<'_>) -> Option<(i32, i32)> {
    let hour = scan.number(1, 2).filter(|hour| *hour < 24)?;
    let mut field = || scan.eat(":").then(|| scan.number(2, 2))?.filter(|value| *value <= 60);
    let (minute, second) = (field()?, field()?);
    let fraction = scan.attempt(|scan| {
        (scan.eat(".") || scan.eat(",")).then_some(())?;
        let before = scan.0.len();
        let value = scan.number(1, 9)?;
        Some(value * 10_i32.pow(9 - (before - scan.0.len()) as u32))
    });
    Some((hour * 3600 + minute * 60 + second, fraction.unwrap_or(0)))
}

fn offset(scan: &mut Scan<'_>) -> Option<i32> {
    if scan.eat("Z") || scan.eat(" UTC") || scan.eat(" GMT") {
        return Some(0);
    }
    let is_apart = scan.eat(" ");
    let sign = if scan.eat("+") { 1 } else { scan.expect("-").map(|()| -1)? };
    let hours = scan.number(2, 2).filter(|hours| *hours <= 14)?;
    let minutes = scan.attempt(|scan| {
        scan.eat(":");
        scan.number(2, 2)
    });
    let ends = !is_apart || scan.peek().is_none_or(|byte| is_blank(byte) || b",.;".contains(&byte));
    ends.then_some(sign * (hours * 3600 + minutes.unwrap_or(0) * 60))
}
