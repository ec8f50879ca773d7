//! Turns events into one incident per root cause. Pure: no I/O, no clock, no async.
//!
//! Events only add to a `memory` of what was seen when, in a way that does not depend on
//! their order. From that memory:
//!
//! 1. `episode`: each node's sightings of a cause, cut where it recovered or went quiet.
//! 2. `fault`: the episodes that are one fault, where that lies, and how severe it is.
//! 3. `graph`: which fault explains which. What nothing explains is a root.
//! 4. `describe`: a root and its symptoms, as an incident.
//! 5. `ledger`: gives incidents ids that last, and says what people must be told.
//!
//! The `correlator` repeats these steps for only the part of the memory that has changed.
//! Causes and components are data, in the catalog and the anatomy. The engine names none of them.

mod address;
mod correlator;
mod describe;
mod engine;
mod episode;
mod fault;
mod graph;
mod index;
mod ledger;
mod memory;
mod offline;
mod setup;
mod snapshot;
mod time;

pub use engine::Engine;
pub use ledger::Update;
pub use memory::{Heard, Presence};
pub use offline::Diagnosis;
pub use snapshot::RestoreError;
