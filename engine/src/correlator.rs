//! Works out which sites a change touches, so that only those are correlated again.
//!
//! Each site has *ties* to whatever could make its faults one with another site's, or let one
//! explain the other. A changed site, and all that its ties lead to, is a region. Correlating a
//! region alone gives the same trees as correlating everything.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use firstfault_anatomy::anatomy;
use firstfault_catalog::{Cause, Scope, signal, split_port};
use firstfault_model::{Entity, Strength, Trust};
use foldhash::{HashMap, HashSet};

use crate::episode::{Context, Episode, watched_successes};
use crate::fault::{Link, is_about_reach, links, other_end};
use crate::index::MultiMap;
use crate::ledger::{Entry, Ledger};
use crate::memory::{Node, Site, Topic};
use crate::time::Millis;

/// Sites whose ties match are in one region.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Tie {
    /// Faults on one node can explain each other.
    Node(Arc<str>),
    /// So can the faults of one family there, even those that nothing else explains.
    Family(Arc<str>, String),
    /// So can the faults in one shared service, on any nodes.
    Service(String),
    /// Episodes of this cause can be one fault.
    Link(Arc<str>, Link<String>),
    /// The site has this cause. It matches [`Tie::Reaches`], and not itself.
    Has(Arc<str>),
    /// The site can explain this cause on any node, or be explained by it.
    Reaches(Arc<str>),
}

impl Tie {
    fn counterpart(&self) -> Cow<'_, Self> {
        match self {
            Self::Has(cause) => Cow::Owned(Self::Reaches(Arc::clone(cause))),
            Self::Reaches(cause) => Cow::Owned(Self::Has(Arc::clone(cause))),
            other => Cow::Borrowed(other),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Correlator {
    sites: HashMap<Site, SiteState>,
    by_tie: MultiMap<Tie, Site>,
    by_topic: MultiMap<Topic, Site>,
    /// When a site's region must be looked at again, even if nothing is seen.
    timers: BTreeSet<(Millis, Site)>,
}

/// What was worked out of a site when it last changed.
#[derive(Debug, Default)]
struct SiteState {
    /// A digest of its episodes.
    digest: u64,
    ties: BTreeSet<Tie>,
    /// What it depends on, beyond its own node.
    topics: BTreeSet<Topic>,
}

impl Correlator {
    pub(crate) fn wake_at(&mut self, moment: Millis, site: &Site) {
        self.timers.insert((moment, site.clone()));
    }

    /// The regions that must be correlated again after `changes`, each with its sites in order.
    pub(crate) fn regions(
        &mut self,
        context: Context<'_>,
        ledger: &Ledger,
        changes: BTreeSet<Topic>,
        now: Millis,
    ) -> Vec<Vec<Site>> {
        let changed = self.changed_sites(context, changes, now);
        // A site's old ties count once more, since what it was tied to has lost it.
        let lost: HashMap<_, _> =
            changed.iter().map(|site| (site, self.refresh(context, site))).collect();
        let regions = self.regions_of(&changed, &lost, ledger);
        for (site, ties) in lost {
            ties.iter().for_each(|tie| self.by_tie.remove(tie, site));
        }
        regions
    }

    fn changed_sites(
        &mut self,
        context: Context<'_>,
        changes: BTreeSet<Topic>,
        now: Millis,
    ) -> BTreeSet<Site> {
        let on_node = |name| context.memory.nodes.get(name).into_iter().flat_map(Node::sites);
        // Most reports and successes change nothing, which the digest shows.
        let (mut changed, mut maybe_changed) = (BTreeSet::new(), BTreeSet::new());
        for topic in &changes {
            match topic {
                Topic::Site(site) => _ = changed.insert(site.clone()),
                Topic::Node(name) => maybe_changed.extend(on_node(name)),
                Topic::Background(name) => changed.extend(on_node(name)),
                Topic::Success(name, _) if !is_dial(name) => {
                    maybe_changed.extend(self.by_topic.get(topic).cloned())
                }
                Topic::Success(..) | Topic::Address(_) | Topic::Hosts(_) => {
                    changed.extend(self.by_topic.get(topic).cloned())
                }
            }
        }
        while self.timers.first().is_some_and(|(moment, _)| *moment <= now) {
            changed.extend(self.timers.pop_first().map(|(_, site)| site));
        }
        changed.extend(maybe_changed.extract_if(.., |site| {
            self.sites.get(site).is_none_or(|state| state.digest != digest(&context.episodes(site)))
        }));
        changed
    }

    /// Follows ties from each of `seeds`. The sites of one incident stay together too.
    fn regions_of(
        &self,
        seeds: &BTreeSet<Site>,
        lost: &HashMap<&Site, Vec<Tie>>,
        ledger: &Ledger,
    ) -> Vec<Vec<Site>> {
        let (mut placed, mut followed) = (HashSet::default(), HashSet::default());
        let (mut incidents, mut regions) = (HashSet::default(), Vec::new());
        for seed in seeds {
            let (mut region, mut reached) = (Vec::new(), vec![seed]);
            while let Some(site) = reached.pop() {
                if !placed.insert(site) {
                    continue;
                }
                region.push(site.clone());
                let ties = self.sites.get(site).into_iter().flat_map(|state| &state.ties);
                let ties = ties.chain(lost.get(site).into_iter().flatten());
                for tie in ties.filter(|tie| followed.insert(*tie)) {
                    reached.extend(self.by_tie.get(&*tie.counterpart()));
                }
                let entries = ledger.entries_at(site);
                let entries = entries.filter(|entry| incidents.insert(&entry.incident.id));
                reached.extend(entries.flat_map(Entry::all_sites));
            }
            region.sort();
            regions.extend((!region.is_empty()).then_some(region));
        }
        regions
    }

    /// Brings the state of `site` up to date. Gives the ties that it has lost, which are still indexed.
    fn refresh(&mut self, context: Context<'_>, site: &Site) -> Vec<Tie> {
        let old = self.sites.remove(site).unwrap_or_default();
        let episodes = context.episodes(site);
        let mut new = SiteState { digest: digest(&episodes), ..SiteState::default() };
        if let Some(cause) = context.cause(&site.cause) {
            episodes.iter().for_each(|episode| new.add(context, cause, episode));
        }
        new.ties
            .difference(&old.ties)
            .for_each(|tie| self.by_tie.insert(tie.clone(), site.clone()));
        old.topics.difference(&new.topics).for_each(|topic| self.by_topic.remove(topic, site));
        new.topics
            .difference(&old.topics)
            .for_each(|it| self.by_topic.insert(it.clone(), site.clone()));
        let lost = old.ties.into_iter().filter(|tie| !new.ties.contains(tie)).collect();
        if !episodes.is_empty() {
            self.sites.insert(site.clone(), new);
        }
        lost
    }
}

impl SiteState {
    fn add(&mut self, context: Context<'_>, cause: &Cause, episode: &Episode<'_>) {
        let (Site { cause: id, node }, entity) = (episode.site, &episode.attributes().entity);
        let links = links(cause, episode).into_iter();
        self.ties.extend(links.map(|link| Tie::Link(Arc::clone(id), link.map(str::to_owned))));

        let named = if let Entity::Node(name) = entity { Some(name.as_str()) } else { None };
        let others = named.or_else(|| other_end(context.memory, episode)).map(Arc::from);
        let is_tenants = episode.course.trust == Trust::Tenant && episode.node.is_whole;
        // A tenant's pull may join the host's fault about the same registry, wherever that leads.
        let is_in_graph =
            !is_tenants || cause.traits.about_images || context.catalog.effects().is_effect(id);
        for node in others.iter().chain([node]) {
            self.ties.insert(Tie::Family(Arc::clone(node), cause.family().to_owned()));
            if is_in_graph {
                self.ties.insert(Tie::Node(Arc::clone(node)));
            }
        }
        if is_in_graph {
            self.ties.insert(Tie::Has(Arc::clone(id)));
        }
        if !is_tenants {
            self.ties.extend(cause.traits.service.clone().map(Tie::Service));
            self.ties.extend(
                far_causes(context, cause, episode).into_iter().map(|id| Tie::Reaches(id.into())),
            );
        }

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
        let dialled = entity.target().and_then(|target| anatomy().service_in(target.role));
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
        let loss =
            (cause.stops || episode.course.is_fatal).then(|| table.of_loss(&episode.key.component));
        let by_loss = loss.into_iter().flat_map(|effects| &effects.causes);
        let by_loss = by_loss.filter(|(_, scope)| **scope == Scope::Everywhere);
        causes.extend(direct.chain(by_loss).map(|(id, _)| id.as_str()));
        if !causes.is_empty() {
            causes.extend(table.generic());
        }
    }
    if is_of_client {
        let all = context.catalog.causes().iter().map(|other| other.id.as_str());
        causes.extend(all.filter(|other| table.of_cause(other).causes.contains_key(&cause.id)));
    }
    causes
}

/// An incident shows who can reach an address, so these change it even where they end nothing.
fn is_dial(success: &str) -> bool {
    [signal::CONNECTED, signal::PROBED].contains(&success)
}

/// Sums up all that a fault reads of `episodes`, other than their tracks.
fn digest(episodes: &[Episode<'_>]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for Episode { track, node, course, .. } in episodes {
        (track.number, course, node.presence, node.is_present(), node.is_whole).hash(&mut hasher);
    }
    hasher.finish()
}
