//! Turns events into one incident per root cause. Pure: no I/O, no clock, no async.
//!
//! Events only add to a `memory` of what was seen when, in a way that does not depend on their
//! order. Everything else is worked out afresh from that memory:
//!
//! 1. `episode`: each node's sightings of a fault, cut where it recovered or went quiet.
//! 2. `candidate`: the episodes that `grouping` finds to be one fault; `blame` says where it lies.
//! 3. `graph`: which candidate explains which. What nothing explains is a root.
//! 4. `describe`: a root and its symptoms, as an incident.
//! 5. `lifecycle`: gives incidents ids that last, and says what changed.
//!
//! Causes are data, in the catalog. The few that need more are all in `special_cases`.

mod blame;
mod candidate;
mod describe;
mod edges;
mod engine;
mod episode;
mod graph;
mod grouping;
mod lifecycle;
mod memory;
mod nodes;
mod offline;
mod reach;
mod severity;
mod special_cases;
mod time;
mod track;

pub use engine::{Engine, RestoreError};
pub use lifecycle::Update;
pub use nodes::{Heard, Presence};
pub use offline::Diagnosis;
