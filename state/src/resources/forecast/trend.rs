//! Tells steady growth from a burst, a cycle or noise.

use std::collections::VecDeque;

use jiff::Timestamp;

const MINUTE: i64 = 60;
const DAY: i64 = 24 * 60 * MINUTE;
/// The periods over which growth is looked for, in seconds. The longest tells the most.
const WINDOWS: [i64; 10] = [43200, 21600, 7200, 3600, 1800, 900, 480, 300, 180, 120];
/// Growth is projected for this many times as long as it has lasted. A day ahead takes two hours.
const REACH: i64 = 12;
/// How long it takes to see every trend that there may be.
pub(super) const WARM_UP: i64 = DAY / REACH;
/// Growth is steady if each of this many parts of a window has its share.
const PARTS: usize = 6;
/// Samples older than this are thinned to one for each [`COARSE_STEP`].
const FINE_PERIOD: i64 = 16 * MINUTE;
const COARSE_STEP: i64 = 2 * MINUTE;
/// Long enough to hold the peak of a daily cycle before the longest window.
const HISTORY: i64 = 2 * DAY;

#[derive(Debug, Clone, Copy)]
struct Sample {
    second: i64,
    level: f64,
    /// The highest level of the samples that it stands for.
    peak: f64,
}

/// Steady growth that reaches a limit within a day.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Growth {
    pub(super) per_second: f64,
    /// How long it has been seen, in seconds.
    pub(super) window: i64,
    pub(super) seconds_left: i64,
}

/// The history of one level.
#[derive(Default)]
pub(super) struct Trend {
    coarse: VecDeque<Sample>,
    fine: VecDeque<Sample>,
}

impl Trend {
    pub(super) fn add(&mut self, now: Timestamp, level: u64) {
        let (second, level) = (now.as_second(), level as f64);
        // The clock was stepped, or the machine was suspended.
        if self.fine.back().is_some_and(|last| !(0..FINE_PERIOD).contains(&(second - last.second)))
        {
            *self = Self::default();
        }
        self.fine.push_back(Sample { second, level, peak: level });
        while let Some(old) = self.fine.pop_front_if(|it| second - it.second > FINE_PERIOD) {
            match self.coarse.back_mut().filter(|last| old.second - last.second < COARSE_STEP) {
                Some(last) => last.peak = last.peak.max(old.peak),
                None => self.coarse.push_back(old),
            }
        }
        self.coarse.pop_front_if(|it| second - it.second > HISTORY);
    }

    /// Each window's growth, if it uses up `room` soon enough to be believed.
    pub(super) fn growths(&self, room: u64) -> impl Iterator<Item = Growth> {
        WINDOWS.into_iter().filter_map(move |window| self.growth(window, room as f64))
    }

    fn growth(&self, window: i64, room: f64) -> Option<Growth> {
        let (last, step) = (self.fine.back()?, window / PARTS as i64);
        let start = last.second - window;
        let mut gains = [0.0; PARTS];
        for (gain, from) in gains.iter_mut().zip((start..).step_by(step as usize)) {
            *gain = self.level_at(from + step)? - self.level_at(from)?;
        }
        // A node that fills with pods grows too, but ever more slowly.
        let (early, late) = (gains[0] + gains[1], gains[PARTS - 2] + gains[PARTS - 1]);
        if late < 0.8 * early {
            return None;
        }
        gains.sort_by(f64::total_cmp);
        // The median, so that a burst on top of slow growth does not set the rate.
        let (least, usual) = (gains[0], gains[(PARTS - 1) / 2]);
        let per_second = usual / step as f64;
        let seconds_left = (room / per_second) as i64;
        if usual <= 0.0 || least < usual / 3.0 || seconds_left > DAY.min(window * REACH) {
            return None;
        }
        // What is rotated or collected climbs as steadily, but only to where it was before.
        let earlier = self.coarse.iter().chain(&self.fine).take_while(|it| it.second <= start);
        let peak = earlier.map(|it| it.peak).fold(0.0, f64::max);
        let is_new_high = last.level - peak > per_second * window as f64 / 2.0;
        is_new_high.then_some(Growth { per_second, window, seconds_left })
    }

    fn level_at(&self, second: i64) -> Option<f64> {
        let is_fine = self.fine.front()?.second <= second;
        let samples = if is_fine { &self.fine } else { &self.coarse };
        let after = samples.partition_point(|it| it.second <= second);
        let before = samples.get(after.checked_sub(1)?)?;
        let next = samples.get(after).or(self.fine.front().filter(|_| !is_fine));
        let Some(next) = next else { return Some(before.level) };
        let share = (second - before.second) as f64 / (next.second - before.second) as f64;
        Some(before.level + (next.level - before.level) * share)
    }
}
