//! The node agent: sources, probes, spool and shipping.

pub mod changes;
pub mod network;
