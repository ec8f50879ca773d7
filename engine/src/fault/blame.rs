//! Says on which nodes a fault lies, by comparing who fails to reach whom.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_anatomy::{Kind, Quorum, anatomy};
use firstfault_catalog::{Cause, Depth};
use firstfault_model::{Cut, Entity, Severity};

use crate::episode::Episode;
use crate::memory::Memory;

/// Where a fault lies.
#[derive(Debug, Default)]
pub(crate) struct Blame<'m> {
    /// Where the cause lies, or the nodes that it cuts off.
    pub(crate) nodes: BTreeSet<&'m str>,
    /// Those nodes serve what the others fail to reach.
    pub(crate) is_on_server: bool,
    /// The service goes on without them.
    pub(crate) has_spare: bool,
    /// A server complains of a client that it does not name.
    pub(crate) is_on_unnamed_client: bool,
}

/// One node failing to talk to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair<'m> {
    client: &'m str,
    server: &'m str,
    is_server_at_fault: bool,
}

impl<'m> Blame<'m> {
    pub(super) fn of(memory: &'m Memory, cause: &Cause, episodes: &[Episode<'m>]) -> Self {
        let stated = episodes.iter().filter_map(|episode| match &episode.attributes().entity {
            Entity::Node(node) => Some(node.as_str()),
            _ => None,
        });
        let stated: BTreeSet<_> = stated.collect();
        if !stated.is_empty() {
            return Self { nodes: stated, ..Self::default() };
        }
        let firsthand =
            preferring(episodes.iter().collect(), |episode| !is_relayed(cause, episode));
        // A blip that happens to overlap a lasting fault says nothing of where that lies.
        let telling =
            preferring(firsthand.clone(), |e| e.course.has_lasted || e.course.end.is_none());
        let pairs: BTreeSet<_> =
            telling.iter().filter_map(|episode| pair(memory, episode)).collect();
        let mut nodes = fewest_nodes_behind(pairs.iter().copied().collect());
        let is_on_server = pairs.iter().any(|pair| {
            nodes.contains(pair.server) && (pair.is_server_at_fault || !nodes.contains(pair.client))
        });
        // A check that calls a cut critical knows that a spare does not make up for it.
        let is_harmful = telling
            .iter()
            .map(|episode| episode.attributes())
            .any(|it| !it.cuts.is_empty() && it.severity == Some(Severity::Critical));
        if is_on_server {
            let has_spare =
                !is_harmful && (has_spare(memory, &telling, &nodes) || had_spare(episodes, &nodes));
            return Self { nodes, is_on_server, has_spare, is_on_unnamed_client: false };
        }
        let is_of_client =
            |episode: &Episode<'_>| matches!(episode.attributes().entity, Entity::Client(_));
        let is_on_unnamed_client =
            pairs.is_empty() && firsthand.iter().all(|episode| is_of_client(episode));
        let unpaired = firsthand.iter().filter(|episode| pair(memory, episode).is_none());
        let cut_off = unpaired.filter(|episode| is_on_unnamed_client || !is_of_client(episode));
        nodes.extend(cut_off.map(|episode| episode.witness()));
        let is_out_of_service = cause.stops && telling.iter().any(|episode| episode.is_read())
            || telling.iter().all(|episode| episode.is_of_template());
        let has_spare = is_out_of_service && {
            let mut stopped = telling.iter().map(|episode| episode.key.component.as_str());
            stopped.all(|component| memory.has_spare_for(component, &nodes))
        };
        let has_spare = has_spare || !is_harmful && cuts_off_spare(memory, &telling, &nodes);
        Self { nodes, is_on_server: false, has_spare, is_on_unnamed_client }
    }
}

/// Whether the service that `episodes` dial goes on without the servers that have `failed`.
fn has_spare(memory: &Memory, episodes: &[&Episode<'_>], failed: &BTreeSet<&str>) -> bool {
    // A virtual address takes a few seconds to move to another server.
    let lasting = preferring(episodes.to_vec(), |episode| episode.course.has_lasted);
    let mut targets = episodes.iter().filter_map(|episode| episode.attributes().entity.target());
    targets.find_map(|target| anatomy().service_in(target.role)).is_some_and(|(name, service)| {
        // A quorum's clients know all its members. Other clients have one address, and are cut off.
        let clients_go_on = service.quorum == Some(Quorum::Majority)
            || lasting.iter().all(|episode| failed.contains(episode.witness()));
        clients_go_on && memory.has_spare(name, failed)
    })
}

/// Whether `episodes` cut only the links between a quorum's members, which goes on without those
/// that have `failed`.
fn cuts_off_spare(memory: &Memory, episodes: &[&Episode<'_>], failed: &BTreeSet<&str>) -> bool {
    let goes_on = |service: &str| {
        anatomy().quorum_of(service) == Some(Quorum::Majority) && memory.has_spare(service, failed)
    };
    let is_spare =
        |cut: &Cut| cut.role.is_some() && anatomy().lost_without_path(cut.role).any(goes_on);
    let mut all = episodes.iter().map(|episode| episode.attributes());
    all.all(|it| !it.cuts.is_empty() && it.cuts.iter().all(is_spare))
}

/// Whether a stored incident says so of the same servers. After a snapshot is lost, it takes a
/// while to learn again who the others are.
fn had_spare(episodes: &[Episode<'_>], failed: &BTreeSet<&str>) -> bool {
    let was_warning = |episode: &&Episode<'_>| {
        episode.track.rebuilt_from.is_some()
            && episode.attributes().severity == Some(Severity::Warning)
    };
    failed.is_subset(&episodes.iter().filter(was_warning).map(Episode::witness).collect())
}

/// Whether a client only repeats what a server told it of that server's own trouble.
pub(crate) fn is_relayed(cause: &Cause, episode: &Episode<'_>) -> bool {
    let component = anatomy().components.get(episode.key.component.as_str());
    let is_client =
        component.is_some_and(|it| it.kind == Kind::Core && it.dialled().next().is_none());
    is_client && cause.traits.service.is_some() && cause.depth > Depth::Symptom
}

/// Those of `all` that are `wanted`, or else all.
fn preferring<T: Copy>(all: Vec<T>, wanted: impl Fn(T) -> bool) -> Vec<T> {
    let some: Vec<_> = all.iter().copied().filter(|item| wanted(*item)).collect();
    if some.is_empty() { all } else { some }
}

/// The node at the other end of the connection that an episode is about, if it is known.
pub(crate) fn other_end<'m>(memory: &'m Memory, episode: &Episode<'m>) -> Option<&'m str> {
    let at = episode.course.seen.last;
    match &episode.attributes().entity {
        // A check names the very machine that it tried.
        Entity::Endpoint(target) | Entity::Path(target) if episode.is_read() => {
            memory.holder(&target.address, episode.node, at)
        }
        Entity::Endpoint(target) | Entity::Path(target) => memory.server(target, episode.node, at),
        Entity::Client(address) if !address.is_empty() => memory.holder(address, episode.node, at),
        _ => None,
    }
}

fn pair<'m>(memory: &'m Memory, episode: &Episode<'m>) -> Option<Pair<'m>> {
    let (witness, other) = (episode.witness(), other_end(memory, episode)?);
    let (client, server, is_server_at_fault) = match episode.attributes().entity {
        Entity::Client(_) => (other, witness, false),
        Entity::Endpoint(_) => (witness, other, true),
        _ => (witness, other, false),
    };
    Some(Pair { client, server, is_server_at_fault })
}

/// The fewest nodes that account for every pair. Between equals, the client: nobody else
/// complains of its server.
fn fewest_nodes_behind(mut pairs: Vec<Pair<'_>>) -> BTreeSet<&str> {
    let at_fault = pairs.iter().filter(|pair| pair.is_server_at_fault);
    let mut nodes: BTreeSet<_> = at_fault.map(|pair| pair.server).collect();
    loop {
        pairs.retain(|pair| !nodes.contains(pair.client) && !nodes.contains(pair.server));
        let mut scores: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
        for pair in &pairs {
            let (all, as_client) = scores.entry(pair.client).or_default();
            (*all, *as_client) = (*all + 1, *as_client + 1);
            scores.entry(pair.server).or_default().0 += usize::from(pair.server != pair.client);
        }
        let Some(best) = scores.values().max().copied() else { return nodes };
        let mut equals = scores.iter().filter(|(_, score)| **score == best).map(|(node, _)| *node);
        // Nodes that are only clients share no pair, so thousands can be taken at once.
        if best.0 == best.1 {
            nodes.extend(equals);
        } else {
            nodes.extend(equals.next());
        }
    }
}
