//! When to try again, and when to stop.

use std::time::Duration;

use firstfault_notify::Verdict;

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(120);
/// About a day of trying. A count, not an age, so that the collector's own downtime costs none.
const MAX_ATTEMPTS: u64 = 720;

/// The wait after a failure that `earlier` others came before.
pub(super) fn backoff(earlier: u64, random: &mut fastrand::Rng) -> Duration {
    let doubled = FIRST * (1 << earlier.min(16));
    doubled.min(LONGEST).mul_f64(0.75 + random.f64() / 2.0)
}

/// The wait before the next attempt, if there is to be one.
pub(super) fn next(verdict: Verdict, earlier: u64, backoff: Duration) -> Option<Duration> {
    match verdict {
        Verdict::Retry { after } if earlier + 1 < MAX_ATTEMPTS => {
            Some(backoff.max(after.unwrap_or_default()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_start_within_two_seconds_and_double_with_jitter_for_about_a_day() {
        let schedule = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let wait = |n| next(Verdict::Retry { after: None }, n, backoff(n, &mut random));
            (0..).map_while(wait).collect::<Vec<_>>()
        };
        for waits in (0..50).map(schedule) {
            assert!(waits[0] < Duration::from_secs(2));
            assert!(waits[..7].is_sorted() && waits[6] >= Duration::from_secs(48));
            assert!(waits.iter().all(|wait| wait.as_secs() <= 150));
            assert!((23..25).contains(&(waits.iter().sum::<Duration>().as_secs() / 3600)));
        }
        assert_ne!(schedule(1)[0], schedule(2)[0]);
    }

    #[test]
    fn retry_after_only_ever_lengthens_a_wait() {
        let asked = |seconds| Verdict::Retry { after: Some(Duration::from_secs(seconds)) };
        assert_eq!(next(asked(30), 0, FIRST), Some(Duration::from_secs(30)));
        assert_eq!(next(asked(0), 0, FIRST), Some(FIRST));
    }
}
