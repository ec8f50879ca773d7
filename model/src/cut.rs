//! The part of a node's network that a fault breaks.

use serde::{Deserialize, Serialize};

use crate::Role;

/// Some of the connections that begin or end on one node. A fault that cuts them explains the
/// failures that lie on them, on whichever node those are seen.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Cut {
    /// The other end: an address, a range such as `10.0.0.0/24`, or a name. Empty for anyone.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub peer: String,
    /// The server's port. With no `peer`, the server is the node itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// What the server is to the cluster. It leads to the failures that name no address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

impl Cut {
    /// All connections between the node and any other machine.
    pub fn all() -> Self {
        Self::default()
    }

    /// The connections between the node and `peer`, whichever of them began them.
    pub fn to(peer: impl ToString) -> Self {
        Self { peer: peer.to_string(), ..Self::default() }
    }

    /// The connections that anyone makes to the node's own `port`.
    pub fn own_port(port: u16) -> Self {
        Self::all().on_port(port)
    }

    /// Only those of them whose server has this `port`.
    #[must_use]
    pub fn on_port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// The same, where the server is known to have this `role`.
    #[must_use]
    pub fn in_role(self, role: Role) -> Self {
        Self { role: Some(role), ..self }
    }

    /// Whether it leaves the node no connection to any other machine.
    pub fn is_all(&self) -> bool {
        self.peer.is_empty() && self.port.is_none()
    }
}
