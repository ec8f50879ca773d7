//! This node's own IP addresses.

use std::io;
use std::net::IpAddr;
use std::os::unix::net::UnixDatagram;

use firstfault_path::netlink::{Address, Rtnetlink};
use rustix::net::netdevice::index_to_name;

const MOST: usize = 64;

/// Interfaces whose addresses are the same on every node.
const SHARED: [&str; 4] = ["kube-ipvs0", "nodelocaldns", "docker0", "virbr0"];

/// The addresses by which other nodes can know this one; none if the kernel will not say.
pub fn own_addresses() -> Vec<IpAddr> {
    let listed = list();
    listed
        .inspect_err(|error| tracing::debug!(%error, "cannot list this node's addresses"))
        .unwrap_or_default()
}

fn list() -> io::Result<Vec<IpAddr>> {
    let socket = UnixDatagram::unbound()?;
    let is_own = |address: &Address| {
        let is_shared = |name: String| SHARED.contains(&name.as_str());
        address.is_global && !index_to_name(&socket, address.link).is_ok_and(is_shared)
    };
    let mut kernel = Rtnetlink::open()?;
    let all: Vec<_> = kernel.addresses()?.into_iter().filter(is_own).take(MOST).collect();
    // Each server behind a direct-routing balancer has the balancer's address, on a link with no ARP.
    let mut is_borrowed = |address: &Address| {
        all.iter()
            .any(|other| other.link != address.link && other.prefix.contains(address.prefix.ip))
            && kernel.link(address.link).is_ok_and(|link| !link.has_neighbours)
    };
    Ok(all
        .iter()
        .filter(|address| !is_borrowed(address))
        .map(|address| address.prefix.ip)
        .collect())
}
