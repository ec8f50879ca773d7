//! Whether a fault that cuts some of a node's connections explains another fault.

use firstfault_anatomy::anatomy;
use firstfault_catalog::{Effects, split_port};
use firstfault_model::Cut;

use crate::address::{ip_of, is_in, is_loopback, is_service_address};
use crate::episode::{Context, Episode};
use crate::fault::{Fault, other_end};
use crate::memory::Node;

/// Whether all that `effect` shows, on each of its nodes, lies on what `cause` cuts.
pub(super) fn explains(context: Context<'_>, cause: &Fault<'_>, effect: &Fault<'_>) -> bool {
    let cuts = || {
        cause.episodes.iter().flat_map(|episode| {
            episode.attributes().cuts.iter().map(|cut| Placed { context, cut, node: episode.node })
        })
    };
    if cause.weight.is_confined || cause.cause.id == effect.cause.id || cuts().next().is_none() {
        return false;
    }
    let shows_lost_path =
        effect.cause.missing.as_deref().is_some_and(|service| anatomy().is_path(service));
    let is_explained = |on_node: &[Episode<'_>]| {
        let lies_on_cut = |episode| cuts().any(|cut| cut.holds(episode));
        let follows = |episode| cuts().any(|cut| cut.leads_to(effect, episode));
        if !shows_lost_path {
            return on_node.iter().all(follows);
        }
        on_node.iter().any(lies_on_cut)
            || !on_node.iter().any(names_its_server) && on_node.iter().any(follows)
    };
    effect.episodes.chunk_by(|a, b| a.witness() == b.witness()).all(is_explained)
}

/// Whether it says which machine was dialled. A name, a Service's address and a balancer on
/// loopback may each stand for any.
fn names_its_server(episode: &Episode<'_>) -> bool {
    let is_machine = |it: &str| ip_of(it).is_some() && !is_loopback(it) && !is_service_address(it);
    episode.key.address().is_some_and(is_machine)
        || episode.attributes().cuts.iter().any(|cut| is_machine(&cut.peer))
}

/// A cut, and the node whose connections it is about.
struct Placed<'a, 'm> {
    context: Context<'m>,
    cut: &'a Cut,
    node: &'m Node,
}

impl<'m> Placed<'_, 'm> {
    /// Whether a connection that `episode` is about is one of those that are cut.
    fn holds(&self, episode: &Episode<'m>) -> bool {
        let (memory, client) = (self.context.memory, episode.node);
        let is_dialled = episode.key.address().is_some_and(|address| {
            let (host, port) = split_port(address);
            let server = other_end(memory, episode);
            let hosts = [host, split_port(&episode.key.subject).0];
            hosts.iter().any(|host| self.is_between(client, host, port, server))
        });
        let is_cut_too = |cut: &Cut| {
            let server = memory.holder(&cut.peer, client, episode.course.seen.last);
            !cut.peer.is_empty() && self.is_between(client, &cut.peer, cut.port, server)
        };
        is_dialled || episode.attributes().cuts.iter().any(is_cut_too)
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
            return self.cut.is_all() && is_own && is_among(table.of_path(None), effect, episode);
        };
        // Members wait for each other, so all are slow when one is hard to reach.
        let service = anatomy().service_in(role).map(|(name, _)| name);
        let is_slowed = effect.is_slowness() && effect.cause.traits.service.as_deref() == service;
        is_slowed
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
    // A server that answers with an error was reached.
    let was_answered = episode.key.address().is_some()
        && effect.cause.missing.as_deref().is_some_and(|service| !anatomy().is_path(service));
    effects.causes.contains_key(&effect.cause.id) && !was_answered
        || effect.cause.is_generic() && lacks_a_need
}
