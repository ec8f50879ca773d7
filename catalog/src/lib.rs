//! Causes as data, and the recogniser that turns records into events.
//!
//! A line is made plain (`plain`), looked up in an index of literals (`index`), taken apart as an
//! error chain (`chain`) and met with the rules (`matcher`), unless it has come before
//! (`repeats`). `docs/rules.md` has the files' format.

mod catalog;
mod cause;
mod chain;
mod component;
pub mod fact;
mod file;
mod fold;
mod index;
mod last_errors;
mod matcher;
mod meaning;
mod pattern;
mod plain;
mod recogniser;
mod redact;
mod repeats;
mod rule;
mod template;
mod validate;

pub use catalog::Catalog;
pub use cause::{Advice, Cause, Depth, Lasts, OnePer, family};
pub use chain::{registry_of_image, split_port};
pub use component::{component_of, is_distribution};
pub use file::{RuleFile, RulesError};
pub use fold::Folder;
pub use recogniser::Recogniser;
pub use redact::redact;
pub use rule::Success;
pub use template::{Names, list};
pub use validate::{check, record_of};

/// The cause of a clear failure that nothing explains.
pub const UNKNOWN: &str = "unknown";
/// In `recovers`: a connect or a probe reached the same endpoint.
pub const REACHABLE: &str = "reachable";
/// In `recovers`: the very image that failed was pulled.
pub const SAME_IMAGE_PULLED: &str = "same-image-pulled";
/// In `recovers`: the component started again and stayed up.
pub const COMPONENT_UP: &str = "component-up";
