//! Whether the components that should run on a node do run, and answer.

mod debounce;
mod drain;
mod endpoint;
mod excuse;
mod health;
mod history;
mod http;
mod known_components;
mod liveness;
mod look;
mod manifests;
mod pods;
mod presence;
mod process;
mod runtime;
mod stall;
#[cfg(test)]
mod tests;
mod units;

use firstfault_host::Invocation;
use jiff::Timestamp;
pub use known_components::has_joined;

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

/// What a running kubelet was given by `flag`, or else by `key` in its configuration files.
fn kubelet_setting(kubelet: &Invocation, flag: &str, key: &str) -> Option<String> {
    let in_file = |path| Some(kubelet.files.yaml(path)?[key].as_str()?.to_owned());
    let in_files = || kubelet.config_files().rev().find_map(in_file);
    kubelet.flag(flag).map(str::to_owned).or_else(in_files).filter(|it| !it.is_empty())
}
