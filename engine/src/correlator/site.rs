//! What is kept of a site between ticks: what it is tied to, and what it depends on.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};

use firstfault_anatomy::anatomy;
use firstfault_catalog::{Cause, Scope, signal, split_port};
use firstfault_model::{Entity, Strength, Trust};
use foldhash::quality::FixedState;

use crate::episode::{Context, Episode, Progression, watched_successes};
use crate::fault::{Link, is_about_reach, links, other_end};
use crate::memory::{Site, Topic};
use crate::time::Interval;

/// Sites whose ties match are in one region.
#[derive(Debug, Hash)]
enum RegionKey<'a> {
    /// Faults on one node can explain each other.
    Node(&'a str),
    /// So can the faults of one family there, even those that nothing else explains.
    Family(&'a str, &'a str),
    /// So can the faults in one shared service, on any nodes.
    Service(&'a str),
    /// Episodes of this cause can be one fault.
    Link(&'a str, Link<&'a str>),
    /// The site has this cause. It matches [`RegionKey::Reaches`], and not itself.
    Has(&'a str),
    /// The site can explain this cause on any node, or be explained by it.
    Reaches(&'a str),
}

/// A tie, kept as a hash to save memory. A collision would only make a region larger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HashedRegionKey {
    pub(super) own: u64,
    /// That of the ties which it matches.
    pub(super) counterpart: u64,
    pub(super) is_link: bool,
}

impl RegionKey<'_> {
    fn hashed(&self) -> HashedRegionKey {
        let hash = |tie: &Self| FixedState::default().hash_one(tie);
        let own = hash(self);
        let counterpart = match self {
            Self::Has(cause) => hash(&Self::Reaches(cause)),
            Self::Reaches(cause) => hash(&Self::Has(cause)),
            _ => own,
        };
        HashedRegionKey { own, counterpart, is_link: matches!(self, Self::Link(..)) }
    }
}

/// What was worked out of a site when it last changed.
#[derive(Debug, Default)]
pub(super) struct SiteState {
    pub(super) digest: Digest,
    /// In order.
    pub(super) ties: Vec<HashedRegionKey>,
    /// What it depends on, beyond its own node.
    pub(super) topics: BTreeSet<Topic>,
    /// It is part of a fault on several nodes, and each sighting may change what that explains.
    pub(super) is_in_young_fault: bool,
}

/// Sums up all that a fault reads of a site's episodes, other than their tracks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Digest {
    /// What each new sighting changes.
    progress: u64,
    /// How many of them have lasted.
    lasted: usize,
    /// All the rest.
    outline: u64,
}

impl Digest {
    pub(super) fn of(episodes: &[Episode<'_>]) -> Self {
        let [mut progress, mut outline] = [(); 2].map(|()| FixedState::default().build_hasher());
        for Episode { track, node, course, .. } in episodes {
            (course.seen, course.watched_since, course.has_lasted).hash(&mut progress);
            let seen = Interval { last: 0, count: 0, ..course.seen };
            Progression { seen, watched_since: 0, has_lasted: false, ..*course }.hash(&mut outline);
            (track.number, track.rebuilt_from).hash(&mut outline);
            (node.presence, node.is_present(), node.is_whole).hash(&mut outline);
        }
        let lasted = episodes.iter().filter(|episode| episode.course.has_lasted).count();
        Self { progress: progress.finish(), lasted, outline: outline.finish() }
    }
}

impl SiteState {
    pub(super) fn new(context: Context<'_>, site: &Site, episodes: &[Episode<'_>]) -> Self {
        let mut state = Self { digest: Digest::of(episodes), ..Self::default() };
        let Some(cause) = context.cause(&site.cause) else { return state };
        for episode in episodes {
            state.add_ties(context, cause, episode);
            state.add_topics(context, cause, episode);
        }
        state.ties.sort_unstable();
        state.ties.dedup();
        state
    }

    /// Whether it differs from `old` only in that the same episodes have gone on.
    pub(super) fn continues(&self, old: &Self) -> bool {
        self.digest.outline == old.digest.outline
            && self.digest.lasted >= old.digest.lasted
            && (&self.ties, &self.topics) == (&old.ties, &old.topics)
    }

    fn add_ties(&mut self, context: Context<'_>, cause: &Cause, episode: &Episode<'_>) {
        let mut add = |tie: RegionKey<'_>| self.ties.push(tie.hashed());
        let (id, entity) = (cause.id.as_str(), &episode.attributes().entity);
        links(cause, episode).into_iter().for_each(|link| add(RegionKey::Link(id, link)));

        let named = if let Entity::Node(name) = entity { Some(name.as_str()) } else { None };
        let other = named.or_else(|| other_end(context.memory, episode));
        let is_tenants = episode.course.trust == Trust::Tenant && episode.node.is_whole;
        // A tenant's pull may join the host's fault about the same registry, wherever that leads.
        let is_in_graph =
            !is_tenants || cause.traits.about_images || context.catalog.effects().is_effect(id);
        for node in other.into_iter().chain([episode.witness()]) {
            add(RegionKey::Family(node, cause.family()));
            if is_in_graph {
                add(RegionKey::Node(node));
            }
        }
        if is_in_graph {
            add(RegionKey::Has(id));
        }
        if !is_tenants {
            cause.traits.service.iter().for_each(|service| add(RegionKey::Service(service)));
            let roles = episode.attributes().cuts.iter().filter_map(|cut| cut.role);
            let services = roles.filter_map(|role| anatomy().service_in(role));
            services.for_each(|(service, _)| add(RegionKey::Service(service)));
            far_causes(context, cause, episode)
                .into_iter()
                .for_each(|id| add(RegionKey::Reaches(id)));
        }
    }

    fn add_topics(&mut self, context: Context<'_>, cause: &Cause, episode: &Episode<'_>) {
        let entity = &episode.attributes().entity;
        let success =
            |(name, subject): (&str, &str)| Topic::Success(name.to_owned(), subject.to_owned());
        self.topics.extend(watched_successes(context, cause, episode.key).map(success));
        if let Some(address) = episode.key.address().filter(|_| is_about_reach(cause)) {
            self.topics
                .extend([(signal::CONNECTED, address), (signal::PROBED, address)].map(success));
        }
        let client =
            if let Entity::Client(address) = entity { Some(address.as_str()) } else { None };
        let address = client.or(episode.key.address());
        self.topics.extend(address.map(|address| Topic::Address(split_port(address).0.to_owned())));
        let cuts = &episode.attributes().cuts;
        self.topics.extend(cuts.iter().map(|cut| Topic::Address(cut.peer.clone())));
        let roles = cuts.iter().filter_map(|cut| cut.role).chain(entity.target().map(|it| it.role));
        let dialled = roles.filter_map(|role| anatomy().service_in(role));
        let served = anatomy().components.get(episode.key.component.as_str()).into_iter();
        let services =
            served.flat_map(|component| component.hosted()).chain(dialled.map(|(name, _)| name));
        self.topics.extend(services.map(Topic::Hosts));
    }
}

/// The causes that `episode` may explain on other nodes, or be explained by.
fn far_causes<'c>(context: Context<'c>, cause: &Cause, episode: &Episode<'_>) -> Vec<&'c str> {
    let (table, attributes) = (context.catalog.effects(), episode.attributes());
    let is_of_client = matches!(attributes.entity, Entity::Client(_));
    let mut causes = Vec::new();
    if attributes.strength > Strength::Hint {
        let may_be_on_server = is_of_client || other_end(context.memory, episode).is_some();
        let direct = table.of_cause(&cause.id).causes.iter();
        let direct = direct.filter(|(_, scope)| may_be_on_server || **scope == Scope::Everywhere);
        let loss = episode.stops_component(cause).then(|| table.of_loss(&episode.key.component));
        let by_loss = loss.into_iter().flat_map(|effects| &effects.causes);
        let by_loss = by_loss.filter(|(_, scope)| **scope == Scope::Everywhere);
        causes.extend(direct.chain(by_loss).map(|(id, _)| &**id));
    }
    // A hint that cuts connections counts too, since a symptom on any node may confirm it.
    if !attributes.cuts.is_empty() {
        causes.extend(table.of_path(None).causes.keys().map(|id| &**id));
    }
    if !causes.is_empty() {
        causes.extend(table.generic());
    }
    if is_of_client {
        let all = context.catalog.causes().iter().map(|other| other.id.as_str());
        causes.extend(all.filter(|other| table.of_cause(other).causes.contains_key(&*cause.id)));
        // It may also support the client's own account of the same fault.
        causes.extend(context.catalog.cause(&cause.id).map(|own| own.id.as_str()));
    }
    causes
}
