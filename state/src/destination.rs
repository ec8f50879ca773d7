//! Where a node's components connect to.

use std::net::IpAddr;

use firstfault_model::Role;

/// A server that a component's settings name, or that the kernel saw it dial. No log adds one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// What it is to the component.
    pub role: Role,
    /// Who uses it.
    pub component: &'static str,
    /// A name in lower case, or an address with no brackets.
    pub host: String,
    /// Its TCP port.
    pub port: u16,
    /// Whether the settings name it. A tenant chooses which other registries are dialled.
    pub is_configured: bool,
    /// What `host` last led to on this node. It is empty if that is not known.
    pub addresses: Vec<IpAddr>,
}
