//! Logs in, records out.

mod follow;
mod formats;
mod hostile;
mod packing;
mod pastes;
mod paths;
mod support;
mod times;
