//! The path from a client to a server, and where a fault breaks it.

use serde::{Deserialize, Serialize};

/// One of the paths that an incident's cause breaks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokenPath {
    /// The node that dials, or else its address. Empty for any client.
    pub client: String,
    /// The node that is dialled. Empty if it is none, or is not known.
    pub server: String,
    /// The address, name or port that is dialled. It may be empty.
    pub address: String,
    /// Where it breaks.
    pub breaks_at: Stage,
}

/// The stages of a path, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The client's names, addresses and links.
    Client,
    /// Its firewall or its routes.
    ClientFirewall,
    /// All that is between the two machines.
    Network,
    /// The server's firewall or its routes.
    ServerFirewall,
    /// The server itself.
    Server,
}
