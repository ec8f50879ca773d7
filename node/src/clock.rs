//! This machine's monotonic clock, as the journal records it and as polls keep time by it.

use std::sync::LazyLock;
use std::time::Duration;

use firstfault_model::Monotonic;
use jiff::Timestamp;
use rustix::time::{ClockId, clock_gettime};
use tokio::time::Instant;

static BOOT_ID: LazyLock<Option<[u8; 16]>> = LazyLock::new(|| {
    let text = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(u128::from_str_radix(&text.trim().replace('-', ""), 16).ok()?.to_be_bytes())
});

/// The clock's reading now. `None` without `/proc`.
pub fn monotonic() -> Option<Monotonic> {
    let now = clock_gettime(ClockId::Monotonic);
    let micros = u64::try_from(now.tv_sec * 1_000_000 + now.tv_nsec / 1000).ok()?;
    Some(Monotonic { boot_id: (*BOOT_ID)?, micros })
}

/// Its reading at `time`, which must be so recent that the wall clock has not been stepped since.
pub(crate) fn monotonic_at(time: Timestamp) -> Option<Monotonic> {
    let (now, ago) = (monotonic()?, Timestamp::now().duration_since(time));
    let micros = now.micros.checked_sub(ago.as_micros().max(0).try_into().ok()?)?;
    Some(Monotonic { micros, ..now })
}

/// When work that repeats each second is next due. All of it is due together, since waking costs
/// an idle agent more than the work does.
pub(crate) fn next_second() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (start, now) = (*START, Instant::now());
    now + (Duration::from_secs(1) - Duration::from_nanos((now - start).subsec_nanos().into()))
}
