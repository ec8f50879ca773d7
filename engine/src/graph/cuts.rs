//! Whether a fault that cuts some of a node's connections explains another fault.

use std::collections::BTreeSet;

use firstfault_anatomy::anatomy;
use firstfault_catalog::{Effects, split_port};
use firstfault_model::Cut;

use crate::address::{ip_of, is_in, is_loopback, is_service_address};
use crate::episode::{Context, Episode};
use crate::fault::{Fault, is_relayed, other_end};
use crate::memory::Node;

/// Whether all that `effect` shows, on each of its nodes, lies on what `cause` cuts.
pub(super) fn explains(context: Context<'_>, cause: &Fault<'_>, effect: &Fault<'_>) -> bool {
    let cuts = || cause.all_episodes().flat_map(|episode| placed(context, episode));
    if cause.weight.is_confined || cause.cause.id == effect.cause.id || cuts().next().is_none() {
        return false;
    }
    let is_explained = |on_node: &[Episode<'_>]| {
        let lies_on_cut = |episode| {
            let near = at_either_end(context, cause, episode).chain(&cause.support);
            near.flat_map(|it| placed(context, it)).any(|cut| cut.holds(episode))
        };
        let follows = |episode| cuts().any(|cut| cut.leads_to(effect, episode));
        if !shows_lost_path(effect) {
            return on_node.iter().all(follows);
        }
        on_node.iter().any(lies_on_cut)
            || !on_node.iter().any(names_its_server) && on_node.iter().any(follows)
    };
    // A client that repeats its server's error is on no path that the error names.
    let is_hearsay =
        |on_node: &&[Episode<'_>]| on_node.iter().all(|it| is_relayed(effect.cause, it));
    let by_node = || effect.episodes.chunk_by(|a, b| a.witness() == b.witness());
    let has_firsthand = !by_node().all(|on_node| is_hearsay(&on_node));
    by_node().filter(|on_node| !has_firsthand || !is_hearsay(on_node)).all(is_explained)
}

/// Whether it is that a node cannot get through to something.
pub(super) fn shows_lost_path(fault: &Fault<'_>) -> bool {
    fault.cause.missing.as_deref().is_some_and(|service| anatomy().is_path(service))
}

/// The episodes of `cause` that cut the way to what `symptom` dials.
pub(super) fn on_path_of<'a, 'm>(
    context: Context<'m>,
    cause: &'a Fault<'m>,
    symptom: &'a Episode<'m>,
) -> impl Iterator<Item = &'a Episode<'m>> {
    at_either_end(context, cause, symptom)
        .filter(move |episode| placed(context, episode).any(|cut| cut.holds_dial(symptom)))
}

/// The episodes of `cause` on the nodes that `symptom` is between.
fn at_either_end<'a, 'm>(
    context: Context<'m>,
    cause: &'a Fault<'m>,
    symptom: &Episode<'m>,
) -> impl Iterator<Item = &'a Episode<'m>> {
    let holder =
        |cut: &Cut| context.memory.holder(&cut.peer, symptom.node, symptom.course.seen.last);
    let peers = symptom.attributes().cuts.iter().filter_map(holder);
    let ends = peers.chain(other_end(context.memory, symptom)).chain([symptom.witness()]);
    BTreeSet::from_iter(ends).into_iter().flat_map(|node| cause.episodes_on(node))
}

fn placed<'m>(
    context: Context<'m>,
    episode: &Episode<'m>,
) -> impl Iterator<Item = Placed<'m>> + use<'m> {
    let node = episode.node;
    episode.attributes().cuts.iter().map(move |cut| Placed { context, cut, node })
}

/// Whether it says which machine was dialled. A name, a Service's address and a balancer on
/// loopback may each stand for any.
fn names_its_server(episode: &Episode<'_>) -> bool {
    let is_machine = |it: &str| ip_of(it).is_some() && !is_loopback(it) && !is_service_address(it);
    episode.key.address().is_some_and(is_machine)
        || episode.attributes().cuts.iter().any(|cut| is_machine(&cut.peer))
}

/// A cut, and the node whose connections it is about.
struct Placed<'m> {
    context: Context<'m>,
    cut: &'m Cut,
    node: &'m Node,
}

impl<'m> Placed<'m> {
    /// Whether a connection that `episode` is about is one of those that are cut.
    fn holds(&self, episode: &Episode<'m>) -> bool {
        let (memory, client) = (self.context.memory, episode.node);
        let is_cut_too = |cut: &Cut| {
            let server = memory.holder(&cut.peer, client, episode.course.seen.last);
            !cut.peer.is_empty() && self.is_between(client, &cut.peer, cut.port, server)
        };
        self.holds_dial(episode) || episode.attributes().cuts.iter().any(is_cut_too)
    }

    /// Whether it cuts the way to what `episode` dials.
    fn holds_dial(&self, episode: &Episode<'m>) -> bool {
        episode.key.address().is_some_and(|address| {
            let (host, port) = split_port(address);
            let server = other_end(self.context.memory, episode);
            let hosts = [host, split_port(&episode.key.subject).0];
            hosts.iter().any(|host| self.is_between(episode.node, host, port, server))
        })
    }

    /// Whether it cuts what `client` sends to `host` and `port`, which the node `server` holds.
    fn is_between(
        &self,
        client: &Node,
        host: &str,
        port: Option<u16>,
        server: Option<&str>,
    ) -> bool {
        let Cut { peer, port: cut_port, .. } = self.cut;
        let is_server = server == Some(&self.node.name);
        if cut_port.is_some() && port.is_some() && *cut_port != port {
            return false;
        }
        match (client.name == self.node.name, peer.is_empty()) {
            (true, false) => is_in(host, peer),
            (true, true) if cut_port.is_some() => is_server,
            (true, true) => !is_server && !is_loopback(host),
            (false, _) => is_server && self.is_peer(client),
        }
    }

    fn is_peer(&self, node: &Node) -> bool {
        self.cut.peer.is_empty() || node.addresses.keys().any(|it| is_in(it, &self.cut.peer))
    }

    /// Whether the anatomy leads from the loss of these connections to `episode` of `effect`.
    fn leads_to(&self, effect: &Fault<'_>, episode: &Episode<'_>) -> bool {
        let table = self.context.catalog.effects();
        let is_own = episode.witness() == &*self.node.name;
        let Some(role) = self.cut.role else {
            // A server that answers with an error was reached.
            let was_answered = episode.key.address().is_some()
                && effect.cause.missing.is_some()
                && !shows_lost_path(effect);
            let is_lost = is_among(table.of_path(None), effect, episode);
            return self.cut.is_all() && is_own && is_lost && !was_answered;
        };
        // Members wait for each other, so all of them and their clients feel one that is cut off.
        let is_its_service =
            |service: &str| effect.cause.traits.service.as_deref() == Some(service);
        let is_felt_everywhere = (effect.is_slowness() || effect.is_loss_of_quorum())
            && anatomy().lost_without_path(Some(role)).any(is_its_service);
        is_felt_everywhere
            || (is_own || self.is_peer(episode.node))
                && is_among(table.of_path(Some(role)), effect, episode)
    }
}

fn is_among(effects: &Effects, effect: &Fault<'_>, episode: &Episode<'_>) -> bool {
    let is_lost = |service: &String| {
        anatomy().is_path(service) && effects.services.contains_key(service.as_str())
    };
    let victim = anatomy().components.get(episode.key.component.as_str());
    let lacks_a_need =
        victim.is_some_and(|it| it.exits_without.iter().chain(&it.needs).any(is_lost));
    effects.causes.contains_key(&*effect.cause.id) || effect.cause.is_generic() && lacks_a_need
}
