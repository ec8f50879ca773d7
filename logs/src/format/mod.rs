//! The grammars of single lines.

pub(crate) mod container;
pub(crate) mod envelope;
pub(crate) mod event_row;
pub(crate) mod header;
pub(crate) mod journal;
pub(crate) mod json;
pub(crate) mod tool;

use firstfault_model::{Level, Source};

use crate::time::When;

/// A message, and what its envelope says about it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Entry<'a> {
    pub(crate) when: When,
    pub(crate) node: &'a str,
    pub(crate) program: &'a str,
    pub(crate) unit: &'a str,
    pub(crate) level: Level,
    pub(crate) source: Source,
    pub(crate) message: &'a str,
}

/// The level of a syslog priority. Whatever a service prints gets 6, so that says nothing.
fn priority_level(priority: i32) -> Level {
    match priority % 8 {
        0..=3 => Level::Error,
        4 => Level::Warning,
        _ => Level::Unstated,
    }
}
