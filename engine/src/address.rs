//! Addresses that mean something different on each node.

use std::net::IpAddr;

use firstfault_catalog::split_port;
use ipnet::IpNet;

pub(crate) fn ip_of(address: &str) -> Option<IpAddr> {
    split_port(address).0.parse().ok()
}

pub(crate) fn is_loopback(address: &str) -> bool {
    address.starts_with('/')
        || split_port(address).0 == "localhost"
        || ip_of(address).is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// Whether it is the first address of a Service range, which each node translates for itself.
pub(crate) fn is_service_address(address: &str) -> bool {
    address.ends_with(".0.1:443") || address.ends_with("::1]:443")
}

/// Whether `host` is `range`, or an address in it.
pub(crate) fn is_in(host: &str, range: &str) -> bool {
    match (host.parse::<IpAddr>(), range.parse::<IpNet>()) {
        (Ok(address), Ok(range)) => range.contains(&address),
        _ => host.eq_ignore_ascii_case(range),
    }
}
