//! Causes as data, and the recogniser that turns records into events.
//!
//! A line is made plain (`plain`), looked up in an index of literals (`index`), taken apart as an
//! error chain (`chain`) and met with the rules (`matcher`), unless it has come before
//! (`repeats`). A failure that proves no cause becomes a template (`novelty`).
//! `docs/rules.md` has the files' format.

mod advice;
mod catalog;
mod cause;
mod chain;
mod decode;
mod effects;
mod fact;
mod family;
mod file;
mod fold;
mod index;
mod matcher;
mod meaning;
mod novelty;
mod pattern;
mod plain;
mod program;
#[cfg(test)]
mod provenance;
mod recogniser;
mod redact;
mod remedy;
mod repeats;
mod request;
mod rule;
mod served;
pub mod signal;
pub mod skew;
mod template;
mod validate;

pub use advice::{Advice, platform_of};
pub use catalog::Catalog;
pub use cause::{Cause, Comparison, Confirmation, Depth, Lasts, OnePer, Place, Recovery};
pub use chain::{registry_of_image, split_port};
pub use effects::{EffectTable, Effects, Scope};
pub use fact::VARIANT;
pub use family::{Traits, family};
pub use file::{RuleFile, RulesError};
pub use firstfault_anatomy::component_of;
pub use fold::Deduplicator;
pub use meaning::safe_text;
pub use novelty::is_boilerplate;
pub use recogniser::Recogniser;
pub use redact::{LineRedactor, redact};
pub use request::Request;
pub use rule::Success;
pub use template::{Names, SAMPLED, list};
pub use validate::{check, record_of};

/// The cause of a clear failure that nothing explains.
pub const UNKNOWN: &str = "unknown";
