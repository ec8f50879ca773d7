//! Places a fault on the path between a client and a server.

use std::collections::BTreeSet;

use firstfault_anatomy::anatomy;
use firstfault_catalog::Place;
use firstfault_model::{BrokenPath, Cut, Stage};

use crate::episode::Episode;
use crate::fault::{Fault, other_end};
use crate::memory::Memory;

/// One path that `fault` breaks, if its cause says where on a path it lies.
pub(super) fn broken_path(
    memory: &Memory,
    fault: &Fault<'_>,
    nodes: &BTreeSet<&str>,
) -> Option<BrokenPath> {
    let place = fault.cause.lies_in?;
    let mut episodes: Vec<_> = fault.episodes.iter().collect();
    // The view of one that fails to reach the node at fault shows both ends.
    episodes.sort_by_key(|it| fault.blame.is_on_server == nodes.contains(it.witness()));
    episodes.into_iter().find_map(|episode| path_of(memory, episode, place))
}

fn path_of(memory: &Memory, episode: &Episode<'_>, place: Place) -> Option<BrokenPath> {
    let (own, cuts) = (episode.witness().to_owned(), &episode.attributes().cuts);
    let stage = |is_server| match (place, is_server) {
        (Place::Node, false) => Stage::Client,
        (Place::Firewall, false) => Stage::ClientFirewall,
        (Place::Network, _) => Stage::Network,
        (Place::Firewall, true) => Stage::ServerFirewall,
        (Place::Node, true) | (Place::Server, _) => Stage::Server,
    };
    if let Some(address) = episode.key.address() {
        let server = other_end(memory, episode).filter(|server| *server != own).unwrap_or_default();
        let (server, address) = (server.to_owned(), address.to_owned());
        return Some(BrokenPath { client: own, server, address, breaks_at: stage(false) });
    }
    let cut = cuts.iter().find(|cut| !cut.peer.is_empty()).or(cuts.first())?;
    let peer = memory.holder(&cut.peer, episode.node, episode.course.seen.last);
    Some(if is_server(episode, cut) {
        let address = cut.port.map(|port| format!("port {port}")).unwrap_or_default();
        let client = peer.unwrap_or(&cut.peer).to_owned();
        BrokenPath { client, server: own, address, breaks_at: stage(true) }
    } else {
        let address =
            cut.port.map_or_else(|| cut.peer.clone(), |port| format!("{} port {port}", cut.peer));
        let server = peer.unwrap_or_default().to_owned();
        BrokenPath { client: own, server, address, breaks_at: stage(false) }
    })
}

/// Whether the node of `episode` is the one that is dialled on `cut`.
fn is_server(episode: &Episode<'_>, cut: &Cut) -> bool {
    let component = anatomy().components.get(episode.key.component.as_str());
    let service = cut.role.and_then(|role| anatomy().service_in(role)).map(|(name, _)| name);
    let serves = component.is_some_and(|it| it.dialled().any(|name| Some(name) == service));
    // A member of a quorum is a client of the others too, and then names the one that it dials.
    cut.peer.is_empty() || serves && !episode.key.subject.contains(&cut.peer)
}
