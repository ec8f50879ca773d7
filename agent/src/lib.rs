//! The node agent: sources, probes, spool and shipping.
