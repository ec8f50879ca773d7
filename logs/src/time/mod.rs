//! Times as logs write them, and the moments that they mean.

mod clock;
mod clues;
mod month;
mod stamp;

pub(crate) use clock::{Clock, Writer};
pub(crate) use clues::Clues;
pub(crate) use stamp::{Stamp, When};
