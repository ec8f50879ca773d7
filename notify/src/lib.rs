//! Tells people about incidents, in the tools that they use.

mod config;
mod notification;
mod route;
mod silence;

pub use config::Config;
pub use notification::{Kind, Notification, UnknownKind};
pub use route::{Due, Situation};
pub use silence::{Silence, is_silenced};
