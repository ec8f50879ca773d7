//! A change of a route, a rule, an address or a link.

use std::net::IpAddr;

use jiff::Timestamp;

use super::Author;
use crate::netlink::Prefix;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) object: Object,
    /// It was removed, or went down.
    pub(crate) is_loss: bool,
    /// Such as "the route to 10.0.0.0/24 was removed".
    pub(crate) what: String,
    pub(crate) time: Timestamp,
    pub(crate) author: Option<Author>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Object {
    Route(Prefix),
    /// By its priority.
    Rule(u32),
    Address(IpAddr),
    /// By its index.
    Link(u32),
    /// A chain of the firewall, by its table and name.
    Chain(String),
}

impl Change {
    /// "at 03:02:11 UTC by systemd-networkd (pid 412)".
    pub(crate) fn when(&self) -> String {
        format!("at {}{}", self.time.strftime("%H:%M:%S UTC"), self.by())
    }

    pub(crate) fn dated(&self) -> String {
        format!("{} {}", self.what, self.when())
    }

    pub(super) fn undated(&self) -> String {
        format!("{}{}", self.what, self.by())
    }

    fn by(&self) -> String {
        self.author.as_ref().map(|author| format!(" by {author}")).unwrap_or_default()
    }
}

/// "default route", or "route to 10.0.0.0/24".
pub(super) fn route_name(prefix: Prefix) -> String {
    match (prefix.length, prefix.ip) {
        (0, IpAddr::V4(_)) => "default route".to_owned(),
        (0, IpAddr::V6(_)) => "default route for IPv6".to_owned(),
        _ => format!("route to {prefix}"),
    }
}
