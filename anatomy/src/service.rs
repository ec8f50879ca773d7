//! Something that can be broken or missing, as `services.toml` describes it.

use firstfault_model::Role;
use serde::Deserialize;

/// Something that components provide or need.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    /// What it is, in words.
    pub is: String,
    /// The services that it needs, beyond those that its providers need.
    pub needs: Vec<String>,
    /// How many of its hosts it needs. Only a service that the whole cluster shares has one.
    pub quorum: Option<Quorum>,
    /// The roles in which it is dialled.
    pub roles: Vec<Role>,
    /// The roles of the servers that a node must reach to have it.
    pub reaches: Vec<Role>,
    /// Whether it is all of a node's connections.
    pub network: bool,
    /// Whether it is something that a node can run out of.
    pub resource: bool,
}

/// How many of a shared service's hosts must work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quorum {
    /// One.
    Any,
    /// More than half.
    Majority,
}

impl Service {
    pub(crate) fn needs(&self, service: &str) -> bool {
        self.needs.iter().any(|need| need == service)
    }
}
