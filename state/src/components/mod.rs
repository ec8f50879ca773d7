//! Whether the components that should run on a node do run, and answer.

mod debounce;
mod drain;
mod endpoint;
mod excuse;
mod health;
mod history;
mod http;
mod look;
mod manifests;
mod pods;
mod presence;
mod process;
mod roster;
mod runtime;
mod stall;
#[cfg(test)]
mod tests;
mod units;

use jiff::Timestamp;
pub use roster::has_joined;

use crate::{Check, Condition};

pub(crate) fn checks() -> Vec<Box<dyn Check>> {
    vec![Box::<presence::Presence>::default(), Box::<health::Health>::default()]
}

/// A condition whose subject is the component that it happens to.
fn condition(cause: &str, component: &str, text: String) -> Condition {
    Condition::new(cause, component, text).of(component)
}

fn seconds_between(earlier: Timestamp, later: Timestamp) -> i64 {
    later.duration_since(earlier).as_secs()
}

fn modified(metadata: &std::fs::Metadata) -> Option<Timestamp> {
    metadata.modified().ok()?.try_into().ok()
}
