//! The node agent: it spools what `firstfault_node` reads, and ships it to a collector.
//!
//! ```text
//! NodeReader ─┬─ spool ─ link ═ collector     Agent
//!             └─ engine ─ terminal            Watch
//! ```

mod agent;
pub mod checkup;
mod disk;
mod fitness;
mod link;
mod metrics;
mod rules;
mod spool;
pub mod systemd;
mod watch;
mod wire;

pub use agent::{Agent, Options, StartError};
pub use fitness::Fitness;
pub use metrics::{MetricsError, MetricsOptions, MetricsSecurity};
pub use spool::SpoolError;
#[cfg(fuzzing)]
pub use spool::fuzz as fuzz_spool;
pub use watch::{Ending, Notice, Watch, WatchEngine};
