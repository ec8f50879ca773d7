//! Says on which nodes a fault lies, by comparing who fails to reach whom.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::Cause;

use crate::episode::Episode;
use crate::nodes::Directory;
use crate::special_cases::is_relayed;
use crate::track::Peer;

/// Where a fault lies.
#[derive(Debug, Default)]
pub(crate) struct Blame<'m> {
    /// Where the cause lies, or the nodes that it cuts off.
    pub(crate) nodes: BTreeSet<&'m str>,
    /// Those nodes serve what the others fail to reach.
    pub(crate) is_on_server: bool,
    /// They are a minority of the nodes that serve it, so the service goes on.
    pub(crate) has_spare: bool,
    /// A server complains of a client that it does not name.
    pub(crate) is_on_unnamed_client: bool,
}

/// One node failing to talk to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Link<'m> {
    client: &'m str,
    server: &'m str,
    is_server_at_fault: bool,
}

impl<'m> Blame<'m> {
    pub(crate) fn of(directory: &Directory<'m>, cause: &Cause, episodes: &[Episode<'m>]) -> Self {
        let stated: BTreeSet<_> =
            episodes.iter().filter_map(|e| e.key.lies_on.as_deref()).collect();
        if !stated.is_empty() {
            return Self { nodes: stated, ..Self::default() };
        }
        let firsthand =
            preferring(episodes.iter().collect(), |episode| !is_relayed(cause, episode));
        // A blip that happens to overlap a lasting fault says nothing of where that lies.
        let telling = preferring(firsthand.clone(), |e| e.has_lasted || e.end.is_none());
        let links: BTreeSet<_> = telling.iter().filter_map(|e| link(directory, e)).collect();
        let mut nodes = fewest_nodes_behind(links.iter().copied().collect());
        let is_on_server = links.iter().any(|link| {
            nodes.contains(link.server) && (link.is_server_at_fault || !nodes.contains(link.client))
        });
        if !is_on_server {
            let is_of_client = |e: &Episode<'_>| matches!(e.key.peer, Some(Peer::Client(_)));
            let unlinked = firsthand.iter().filter(|episode| link(directory, episode).is_none());
            let is_on_unnamed_client =
                links.is_empty() && firsthand.iter().all(|e| is_of_client(e));
            let cut_off = unlinked.filter(|episode| is_on_unnamed_client || !is_of_client(episode));
            nodes.extend(cut_off.map(|episode| episode.key.node.as_str()));
            return Self { nodes, is_on_unnamed_client, ..Self::default() };
        }
        let hosts = episodes.iter().filter_map(|episode| match &episode.key.peer {
            Some(Peer::Server { role, .. }) => Some(directory.hosts(role).len()),
            _ => None,
        });
        let has_spare = nodes.len() * 2 < hosts.max().unwrap_or_default();
        Self { nodes, is_on_server, has_spare, is_on_unnamed_client: false }
    }
}

/// Those of `all` that are `wanted`, or else all.
fn preferring<T: Copy>(all: Vec<T>, wanted: impl Fn(T) -> bool) -> Vec<T> {
    let some: Vec<_> = all.iter().copied().filter(|item| wanted(*item)).collect();
    if some.is_empty() { all } else { some }
}

/// The two nodes that an episode is between, if both are known.
fn link<'m>(directory: &Directory<'m>, episode: &Episode<'m>) -> Option<Link<'m>> {
    let witness = episode.key.node.as_str();
    Some(match episode.key.peer.as_ref()? {
        Peer::Server { role, address, is_at_fault } => {
            let server = directory.server(role, address, witness)?;
            Link { client: witness, server, is_server_at_fault: *is_at_fault }
        }
        Peer::Client(address) if address.is_empty() => return None,
        Peer::Client(address) => Link {
            client: directory.owner(address, witness)?,
            server: witness,
            is_server_at_fault: false,
        },
    })
}

/// The fewest nodes that account for every link. Between equals, the client: nobody else
/// complains of its server.
fn fewest_nodes_behind(mut links: Vec<Link<'_>>) -> BTreeSet<&str> {
    let at_fault = links.iter().filter(|link| link.is_server_at_fault);
    let mut nodes: BTreeSet<_> = at_fault.map(|link| link.server).collect();
    loop {
        links.retain(|link| !nodes.contains(link.client) && !nodes.contains(link.server));
        let mut scores: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
        for link in &links {
            let (all, as_client) = scores.entry(link.client).or_default();
            (*all, *as_client) = (*all + 1, *as_client + 1);
            scores.entry(link.server).or_default().0 += usize::from(link.server != link.client);
        }
        let Some(best) = scores.values().max().copied() else { return nodes };
        let mut equals = scores.iter().filter(|(_, score)| **score == best).map(|(node, _)| *node);
        // Nodes that are only clients share no link, so thousands can be taken at once.
        if best.0 == best.1 {
            nodes.extend(equals);
        } else {
            nodes.extend(equals.next());
        }
    }
}
