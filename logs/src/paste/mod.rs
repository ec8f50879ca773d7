//! Undoes what terminals, pagers, editors and tickets do to a log.

pub(crate) mod colour;
pub(crate) mod command;
mod kind;
mod layout;
mod line;
pub(crate) mod split;
mod survey;
mod words;
pub(crate) mod wrap;

pub(crate) use kind::Kind;
pub(crate) use layout::Layout;
pub(crate) use line::{Line, without_bold};
pub(crate) use survey::survey;
