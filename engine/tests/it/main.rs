//! The engine, driven by real programs' lines and an injected clock.

mod blame;
mod changes;
mod cluster;
mod cuts;
mod identity;
mod incremental;
mod keepalived;
mod laws;
mod lifecycle;
mod lines;
mod opening;
mod paging;
mod properties;
mod rebuilding;
mod resolving;
mod routine;
mod setting_up;
mod shares;
mod source;
mod state;
mod steps;
mod story;
mod strangers;
mod tenants;
mod topology;
mod trust;
