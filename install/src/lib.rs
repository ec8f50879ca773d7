//! Sets firstfault up as a systemd service.
//!
//! A [`Machine`] looks at what is there and draws up a [`Plan`], which can be printed or applied.
//! If a step of an installation fails, the steps before it are undone.

mod error;
mod machine;
mod plan;
mod service;
mod settings;
mod step;
#[cfg(test)]
mod tests;

pub use error::Error;
pub use machine::Machine;
pub use plan::Plan;
pub use service::Service;
pub use settings::{AgentSettings, CollectorSettings, Invitation, Settings};
