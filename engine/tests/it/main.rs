//! The engine, driven by real programs' lines and an injected clock.

mod blame;
mod cluster;
mod lifecycle;
mod lines;
mod paging;
mod properties;
