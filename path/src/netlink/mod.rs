//! The kernel's routes, rules, addresses, links and neighbours. Reading them needs no privilege.
//!
//! Only the attributes that are used are parsed, so a newer kernel's additions cannot fail a read.

mod address;
mod link;
mod message;
mod neighbour;
mod prefix;
mod route;
mod rule;
mod socket;
#[cfg(test)]
mod tests;

use std::io;
use std::net::IpAddr;

pub use address::Address;
pub use link::{Link, Vxlan};
pub(crate) use message::{Attributes, Message, with_attribute};
pub use neighbour::{Mac, Neighbour, Reachability};
pub use prefix::Prefix;
pub use route::{Route, RouteKind};
pub use rule::Rule;
pub(crate) use socket::Socket;

/// A way to ask about the network namespace in which it was opened, from any thread.
#[derive(Debug)]
pub struct Rtnetlink(Socket);

impl Rtnetlink {
    /// Opens it in the calling thread's network namespace.
    pub fn open() -> io::Result<Self> {
        Socket::open(None).map(Self)
    }

    /// The routes of every table. A large cluster has one or more for each node.
    pub fn routes(&mut self) -> io::Result<Vec<Route>> {
        self.0.dump(libc::RTM_GETROUTE, &[0; route::HEADER], Route::parse)
    }

    /// The route that a packet of this node's to `ip` takes. With none, the error is a connect's.
    pub fn route_to(&mut self, ip: IpAddr) -> io::Result<Route> {
        self.0.get(libc::RTM_GETROUTE, &route::request(ip), Route::parse)
    }

    /// The policy rules, in the order in which they apply.
    pub fn rules(&mut self) -> io::Result<Vec<Rule>> {
        self.0.dump(libc::RTM_GETRULE, &[0; route::HEADER], Rule::parse)
    }

    /// Every address. kube-proxy in IPVS mode adds one for each Service.
    pub fn addresses(&mut self) -> io::Result<Vec<Address>> {
        self.0.dump(libc::RTM_GETADDR, &[0; address::HEADER], Address::parse)
    }

    /// Every link. Each pod has one, so prefer [`link`](Self::link) where the index is known.
    pub fn links(&mut self) -> io::Result<Vec<Link>> {
        self.0.dump(libc::RTM_GETLINK, &link::request(0), Link::parse)
    }

    /// The link with this name.
    pub fn link_named(&mut self, name: &str) -> io::Result<Link> {
        self.link(rustix::net::netdevice::name_to_index(&self.0, name)?)
    }

    /// The link with this index.
    pub fn link(&mut self, index: u32) -> io::Result<Link> {
        self.0.get(libc::RTM_GETLINK, &link::request(index), Link::parse)
    }

    /// The ARP and NDP entries of every link.
    pub fn neighbours(&mut self) -> io::Result<Vec<Neighbour>> {
        self.0.dump(libc::RTM_GETNEIGH, &[0; neighbour::HEADER], Neighbour::parse)
    }

    /// The forwarding entries of every VXLAN link: the `ip` of the machine behind each `mac`.
    pub fn forwarding(&mut self) -> io::Result<Vec<Neighbour>> {
        let mut request = [0; neighbour::HEADER];
        request[0] = libc::AF_BRIDGE as u8;
        self.0.dump(libc::RTM_GETNEIGH, &request, Neighbour::parse)
    }

    /// The entry for `ip` on the link with this index. The error is `NotFound` if there is none.
    pub fn neighbour(&mut self, link: u32, ip: IpAddr) -> io::Result<Neighbour> {
        self.0.get(libc::RTM_GETNEIGH, &neighbour::request(link, ip), Neighbour::parse)
    }
}
