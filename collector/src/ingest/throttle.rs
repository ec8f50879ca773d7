use std::time::Duration;

use tokio::time::Instant;

use crate::limits::{EVENT_BURST, EVENTS_PER_SECOND};

/// A token bucket for one agent. It drops nothing: it says how long to hold back the next ack.
pub(crate) struct Throttle {
    allowance: f64,
    updated: Instant,
}

impl Throttle {
    pub(crate) fn new(now: Instant) -> Self {
        Self { allowance: EVENT_BURST, updated: now }
    }

    /// A kibibyte costs as much as an event, so that large ones are no way round the limit.
    pub(crate) fn delay(&mut self, events: usize, bytes: usize, now: Instant) -> Duration {
        let earned = (now - self.updated).as_secs_f64() * EVENTS_PER_SECOND;
        self.allowance =
            (self.allowance + earned).min(EVENT_BURST) - events.max(bytes >> 10) as f64;
        self.updated = now;
        Duration::from_secs_f64((-self.allowance).max(0.0) / EVENTS_PER_SECOND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_slowed_to_the_rate_after_one_burst() {
        let start = Instant::now();
        let (mut throttle, mut now) = (Throttle::new(start), start + Duration::from_secs(3_600));
        let began = now;
        for _ in 0..100 {
            now += throttle.delay(1_000, 0, now);
        }
        assert_eq!(
            (now - began).as_secs_f64().round(),
            (100_000.0 - EVENT_BURST) / EVENTS_PER_SECOND
        );
    }
}
