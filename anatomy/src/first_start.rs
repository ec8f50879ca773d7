//! A component that is installed before it is configured, and restarts until then.

use serde::Deserialize;

/// The `[first_start]` of a component's file. `docs/anatomy.md` describes each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FirstStart {
    /// The file that it waits for.
    pub awaits: String,
    /// The success that shows that it has read that file.
    pub ends_with: String,
    /// Other files, of which any shows that the machine has been set up.
    pub signs: Vec<String>,
}
