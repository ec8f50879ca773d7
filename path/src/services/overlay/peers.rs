//! The other nodes, as this node's VXLAN links lead to them.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use firstfault_anatomy::anatomy;

use super::ring;
use crate::netlink::{Link, Prefix, Route, RouteKind, Rtnetlink, Socket};

const ROUTE_CHANGES: [u32; 2] = [libc::RTNLGRP_IPV4_ROUTE, libc::RTNLGRP_IPV6_ROUTE];
/// Reading the tables costs more for each peer, so it is done that much more rarely.
const PAUSE_PER_PEER: Duration = Duration::from_millis(100);
/// A neighbour or a forwarding entry can change with no change of a route.
const LONGEST_UNREAD: Duration = Duration::from_mins(10);

/// Another node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Peer {
    /// Its own address, which the tunnel's packets go to.
    pub(super) node: IpAddr,
    /// Its end of the tunnel.
    pub(super) gateway: IpAddr,
    pub(super) pods: Prefix,
    /// Our end.
    pub(super) link: Link,
}

/// Another link's own network, inside the range of a peer's pods.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Overlap {
    pub(super) link: String,
    pub(super) network: Prefix,
    pub(super) node: IpAddr,
    pub(super) pods: Prefix,
}

/// The peers that this node watches.
pub(super) struct Peers {
    tables: Rtnetlink,
    /// Only while there is an overlay, since other pod networks change routes for each pod.
    changes: Option<Socket>,
    links: Vec<Link>,
    watched: Vec<Peer>,
    /// Those that were watched until their link lost all its routes, and that it still knows.
    unrouted: Vec<Peer>,
    pub(super) overlap: Option<Overlap>,
    has_changed: bool,
    /// When the tables were read, and how many peers they had.
    read: Option<(Instant, usize)>,
}

impl Peers {
    /// Only its lost route told of a peer's pods, so one that was `unrouted` must be given.
    pub(super) fn open(unrouted: Option<Peer>) -> io::Result<Self> {
        let (changes, links, watched, overlap, has_changed, read) = Default::default();
        let (tables, unrouted) = (Rtnetlink::open()?, Vec::from_iter(unrouted));
        Ok(Self { tables, changes, links, watched, unrouted, overlap, has_changed, read })
    }

    pub(super) fn watched(&mut self) -> io::Result<&[Peer]> {
        let links = self.overlay_links();
        if links != self.links {
            let subscribe = || Socket::subscribe(None, &ROUTE_CHANGES);
            self.changes = (!links.is_empty()).then(subscribe).transpose()?;
            (self.links, self.watched, self.overlap, self.read) = (links, Vec::new(), None, None);
        }
        self.unrouted.retain(|peer| self.links.iter().any(|it| it.name == peer.link.name));
        self.note_changes();
        // A node that leaves now changes no route, and a link that is deleted reports none.
        self.has_changed |= !self.unrouted.is_empty() || self.overlap.is_some();
        let is_due = self.read.is_none_or(|(read, count)| {
            let pause = PAUSE_PER_PEER * u32::try_from(count).unwrap_or(u32::MAX);
            read.elapsed() >= if self.has_changed { pause } else { pause.max(LONGEST_UNREAD) }
        });
        if is_due && !self.links.is_empty() {
            self.read_tables()?;
        }
        Ok(&self.watched)
    }

    /// A peer to whose pods the overlay had a route, if it now has none to any.
    pub(super) fn unrouted(&mut self) -> Option<&Peer> {
        // A network add-on may be set to route to a node directly, without the tunnel.
        let mut is_routed = |peer: &Peer| {
            let gateway = self.tables.route_to(peer.pods.ip).ok().and_then(|it| it.gateway);
            gateway == Some(peer.node) || gateway == Some(peer.gateway)
        };
        self.unrouted.iter().find(|peer| !is_routed(peer))
    }

    /// Whether the routes still lead to `peer`. In a large cluster the last reading may be old.
    pub(super) fn still_has(&mut self, peer: &Peer) -> bool {
        let route = self.tables.route_to(peer.pods.ip);
        let has = route.is_ok_and(|it| it.gateway == Some(peer.gateway));
        self.read = self.read.filter(|_| has);
        has
    }

    fn overlay_links(&mut self) -> Vec<Link> {
        let names = anatomy().all(|layout| &layout.vxlan_links);
        let links = names.filter_map(|name| self.tables.link_named(name).ok());
        links.filter(|link| link.is_up && link.vxlan.is_some()).collect()
    }

    fn note_changes(&mut self) {
        let Some(changes) = &mut self.changes else { return };
        let is_ours = |route: Route| {
            is_links_own(&route) || self.links.iter().any(|it| Some(it.index) == route.link)
        };
        loop {
            self.has_changed |= match changes.receive() {
                Ok(messages) => messages.filter_map(|it| Route::parse(it.body)).any(is_ours),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // Some were lost. The rest are read at the next look.
                Err(_) => return self.has_changed = true,
            };
        }
    }

    /// A route gives a peer's gateway, its neighbour entry the address of that peer's link, and the
    /// forwarding entry for that address the peer itself.
    fn read_tables(&mut self) -> io::Result<()> {
        let routes = self.tables.routes()?;
        let (neighbours, forwarding) = (self.tables.neighbours()?, self.tables.forwarding()?);
        let (mut watched, mut unrouted, mut count) = (Vec::new(), Vec::new(), 0);
        self.overlap = None;
        for link in &self.links {
            let on_link = routes.iter().filter(|route| route.link == Some(link.index));
            let pods: HashMap<_, _> =
                on_link.filter_map(|route| Some((route.gateway?, route.destination))).collect();
            let on_link = forwarding.iter().filter(|entry| entry.link == link.index);
            let nodes: HashMap<_, _> = on_link.filter_map(|it| Some((it.mac?, it.ip))).collect();
            if pods.is_empty() {
                // The add-on removes this entry too when a node leaves.
                let is_known = |it: &&Peer| {
                    it.link.name == link.name && nodes.values().any(|ip| *ip == it.node)
                };
                unrouted
                    .extend(self.watched.iter().chain(&self.unrouted).filter(is_known).cloned());
            }
            let on_link = neighbours.iter().filter(|entry| entry.link == link.index);
            let peers: HashMap<_, _> = on_link
                .filter_map(|it| {
                    Some((it.mac?, (*nodes.get(&it.mac?)?, it.ip, *pods.get(&it.ip)?)))
                })
                .collect();
            count += peers.len();
            let mut others =
                routes.iter().filter(|it| is_links_own(it) && it.link != Some(link.index));
            self.overlap = self.overlap.take().or_else(|| {
                others.find_map(|Route { destination: network, link, .. }| {
                    let &(node, _, pods) = peers.values().find(|(_, _, pods)| {
                        network.length > pods.length && pods.contains(network.ip)
                    })?;
                    let link = self.tables.link((*link)?).ok()?.name;
                    Some(Overlap { link, network: *network, node, pods })
                })
            });
            let chosen = link.mac.map(|own| ring::watched(own, peers.keys().copied()));
            watched.extend(chosen.iter().flatten().map(|mac| {
                let (node, gateway, pods) = peers[mac];
                Peer { node, gateway, pods, link: link.clone() }
            }));
        }
        (self.watched, self.unrouted) = (watched, unrouted);
        (self.read, self.has_changed) = (Some((Instant::now(), count)), false);
        Ok(())
    }
}

/// Whether it leads to a link's own network. A route to one address may be to a pod that borrowed it.
fn is_links_own(route: &Route) -> bool {
    let one_address = if route.destination.ip.is_ipv4() { 32 } else { 128 };
    (route.table, route.kind, route.gateway) == (Route::MAIN_TABLE, RouteKind::Unicast, None)
        && route.destination.length < one_address
        // Each new pod brings one of these.
        && !matches!(route.destination.ip, IpAddr::V6(ip) if ip.is_unicast_link_local())
}
