//! From bytes to lines: what a file is, its encoding, and how much it may unpack to.

mod budget;
mod lines;
mod sniff;
mod utf16;

pub(crate) use budget::{Budget, Refusal};
pub(crate) use lines::Lines;
pub(crate) use sniff::{Content, Head};
pub(crate) use utf16::Utf16;
