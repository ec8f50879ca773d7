//! Where every source's records go: recognised, folded, and held until they are flushed.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstfault_catalog::{Catalog, Deduplicator, Recogniser, component_of, signal};
use firstfault_logs::Sink;
use firstfault_model::{Dial, Event, Kind, Level, Record, Signal, Source};
use firstfault_state::Report;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::bundle::{Copier, Item};
use crate::changes::Change;
use crate::excerpts::SharedExcerpts;
use crate::progress::Loss;
use crate::recording::{Reading, Recorder};
use crate::scan::Coverage;
use crate::setup::SetupFilter;
use crate::{conditions, network};

/// Reading pauses at this many different events, until they have been flushed.
const FULL: usize = 1024;
const MOST_CHANGES: usize = 256;
/// A little under the time between polls, so that one which comes early still flushes.
const FOLDING_TIME: Duration = Duration::from_millis(900);
/// A cause that has been quiet for this long is news again.
const MEMORY: Duration = Duration::from_mins(1);

/// Which rules a record may meet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rules {
    /// Every rule.
    #[default]
    All,
    /// Only an operator's own, since its program is not believed about the cluster.
    Added,
}

pub(crate) struct EventBuffer {
    node: String,
    pub(crate) catalog: Arc<Catalog>,
    recogniser: Recogniser,
    /// It learns from recognised events. A scan and a replay have none.
    pub(crate) network: Option<Arc<network::Watcher>>,
    pub(crate) recorder: Recorder,
    pub(crate) setup: SetupFilter,
    /// Only a scan has one.
    pub(crate) coverage: Option<Coverage>,
    /// Only an agent has them.
    pub(crate) excerpts: Option<SharedExcerpts>,
    /// Only a scan for a bundle has one.
    pub(crate) copier: Option<Copier>,
    pending: PendingEvents,
    losses: Vec<(Loss, u64)>,
    flushed: Instant,
}

/// The events since the last flush.
struct PendingEvents {
    unsent: Deduplicator,
    /// When each cause was last flushed.
    causes: BTreeMap<String, Instant>,
    has_new_cause: bool,
    /// The latest changes, until the state source takes them.
    changes: VecDeque<Event>,
}

impl PendingEvents {
    fn add(&mut self, event: &Event) {
        if event.signal.kind == Kind::Change {
            self.note_change(event.clone());
        }
        if event.signal.kind != Kind::Activity {
            self.fold(Cow::Borrowed(event));
        }
    }

    fn fold(&mut self, event: Cow<'_, Event>) {
        let signal = &event.signal;
        let is_finding = signal.kind == Kind::Fault && !event.is_template();
        self.has_new_cause |= is_finding && !self.causes.contains_key(&signal.name);
        self.unsent.add(event);
    }

    fn note_change(&mut self, change: Event) {
        self.changes.drain(..self.changes.len().saturating_sub(MOST_CHANGES - 1));
        self.changes.push_back(change);
    }

    /// The events, and how many sightings were dropped.
    fn take(&mut self, now: Instant) -> (Vec<Event>, u64) {
        let mut unsent = std::mem::replace(&mut self.unsent, Deduplicator::new(4 * FULL));
        let events = unsent.drain();
        self.causes.retain(|_, seen| now - *seen < MEMORY);
        let findings = events.iter().filter(|event| !event.is_template());
        self.causes.extend(findings.map(|event| (event.signal.name.clone(), now)));
        self.has_new_cause = false;
        (events, unsent.dropped())
    }
}

impl EventBuffer {
    pub(crate) fn new(node: String, catalog: Arc<Catalog>) -> Self {
        Self {
            node,
            recogniser: Recogniser::new(catalog.clone()),
            catalog,
            network: None,
            recorder: Recorder::default(),
            setup: SetupFilter::default(),
            coverage: None,
            excerpts: None,
            copier: None,
            pending: PendingEvents {
                unsent: Deduplicator::new(4 * FULL),
                causes: BTreeMap::new(),
                has_new_cause: false,
                changes: VecDeque::new(),
            },
            losses: Vec::new(),
            flushed: Instant::now(),
        }
    }

    pub(crate) fn use_catalog(&mut self, catalog: Arc<Catalog>) {
        self.recogniser = Recogniser::new(catalog.clone());
        self.catalog = catalog;
    }

    /// An empty buffer for a turn on another thread. It takes what is remembered of earlier lines.
    pub(crate) fn lend(&mut self) -> Self {
        let mut lent = Self::new(self.node.clone(), Arc::clone(&self.catalog));
        std::mem::swap(&mut lent.recogniser, &mut self.recogniser);
        lent.excerpts.clone_from(&self.excerpts);
        let (network, setup) = (self.network.clone(), self.setup.clone());
        Self { network, setup, recorder: self.recorder.clone(), ..lent }
    }

    /// Takes in all that a buffer from [`lend`](Self::lend) has read.
    pub(crate) fn take_back(&mut self, mut lent: Self) {
        // Excerpts are never folded, so only this buffer's own flush takes them.
        lent.excerpts = None;
        let (events, losses) = lent.flush(self.flushed);
        events.into_iter().for_each(|event| self.pending.fold(Cow::Owned(event)));
        lent.take_changes().into_iter().for_each(|change| self.pending.note_change(change));
        self.losses.extend(losses);
        if Arc::ptr_eq(&lent.catalog, &self.catalog) {
            self.recogniser = lent.recogniser;
        }
    }

    pub(crate) fn wants(&mut self, raw: &[u8]) -> bool {
        self.recogniser.wants(raw)
    }

    /// Whether the records that it does not want are worth a [`pass_over`](Self::pass_over).
    pub(crate) fn keeps_lines(&self) -> bool {
        self.copier.is_some() || self.excerpts.as_ref().is_some_and(|it| it.lock().wants_lines())
    }

    /// Takes a record only as the neighbour of a sighting. A pod's own lines are never kept.
    pub(crate) fn pass_over(&mut self, record: &Record<'_>, rules: Rules) {
        if rules == Rules::All {
            let record = &Record { node: &self.node, ..*record };
            self.excerpts.iter().for_each(|excerpts| excerpts.lock().line(record));
            self.copier.iter_mut().for_each(|copier| copier.pass_over(record));
        }
    }

    /// Whether a record is in the period that was asked for. Call it once for each record.
    pub(crate) fn admits(&mut self, time: Timestamp, message: &[u8]) -> bool {
        self.coverage.as_mut().is_none_or(|coverage| coverage.count(time, message))
    }

    /// Whatever host a record names, it speaks for this node.
    pub(crate) fn read(&mut self, record: Record<'_>, rules: Rules) {
        let record = &Record { node: &self.node, ..record };
        if let Some(coverage) = &mut self.coverage {
            coverage.components.extend(component_of(record.program));
        }
        match rules {
            Rules::All => {
                let events = self.recogniser.read(record);
                let mut excerpts = self.excerpts.as_ref().map(SharedExcerpts::lock);
                for event in events {
                    if let Some(network) = &self.network {
                        network.notice(event);
                    }
                    if self.setup.is_waiting(event, &mut self.recorder) {
                        self.copier.iter_mut().for_each(|copier| copier.awaits_setup(event));
                        continue;
                    }
                    self.pending.add(event);
                    if let Some(excerpts) = &mut excerpts {
                        excerpts.sighting(event, Some(record.program));
                    }
                }
                excerpts.iter_mut().for_each(|excerpts| excerpts.line(record));
                self.copier.iter_mut().for_each(|copier| copier.add(record, rules));
            }
            Rules::Added if self.catalog.has_additions() => {
                let events = self.recogniser.read_for_added_rules(record);
                events.iter().for_each(|event| self.pending.add(event));
                if let Some(copier) = self.copier.as_mut().filter(|_| !events.is_empty()) {
                    copier.add(record, rules);
                }
            }
            Rules::Added => {}
        }
    }

    /// Says that the pod with this `uid` is in one of the cluster's own namespaces.
    pub(crate) fn cluster_pod(&mut self, uid: &str, now: Timestamp) {
        self.recorder.record(|| Reading::ClusterPod(uid.to_owned()));
        if let Some(copier) = &mut self.copier {
            copier.items.push(Item::ClusterPod { uid: uid.to_owned(), time: now });
        }
        let (name, subject) = (signal::CLUSTER_POD.to_owned(), uid.to_owned());
        self.pending.add(&Event {
            node: self.node.clone(),
            source: Source::File,
            signal: Signal { kind: Kind::Success, name, subject, ..Signal::default() },
            first: Some(now),
            last: Some(now),
            count: 1,
            ..Event::default()
        });
    }

    pub(crate) fn dial(&mut self, dial: &Dial) {
        self.recorder.record(|| Reading::Dial(dial.clone()));
        if let Some(event) = self.recogniser.dial(dial) {
            self.add_unlogged(&Event { monotonic: crate::clock::monotonic_at(dial.last), ..event });
        }
    }

    pub(crate) fn change(&mut self, change: &Change) {
        self.recorder.record(|| Reading::Change(change.clone()));
        if self.coverage.as_ref().is_none_or(|coverage| coverage.includes(change.time)) {
            self.pending.add(&change.to_event(&self.node));
            if let Some(copier) = &mut self.copier {
                copier.items.push(Item::Change(change.clone().redacted()));
            }
        }
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.pending.changes.is_empty()
    }

    /// The latest changes since the last call.
    pub(crate) fn take_changes(&mut self) -> VecDeque<Event> {
        std::mem::take(&mut self.pending.changes)
    }

    pub(crate) fn state(&mut self, report: &Report) {
        self.recorder.record(|| Reading::State(report.clone()));
        let monotonic = crate::clock::monotonic_at(report.time);
        for event in conditions::events(report, &self.node, &self.catalog) {
            self.add_unlogged(&Event { monotonic, ..event });
        }
    }

    fn add_unlogged(&mut self, event: &Event) {
        self.pending.add(event);
        self.excerpts.iter().for_each(|excerpts| excerpts.lock().sighting(event, None));
    }

    pub(crate) fn lose(&mut self, loss: Loss, count: u64) {
        if count > 0 {
            self.losses.push((loss, count));
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.pending.unsent.len() >= FULL
    }

    /// Whether to flush now: a first sighting goes at once, and repeats about once a second.
    pub(crate) fn should_flush(&self, now: Instant) -> bool {
        self.pending.has_new_cause || self.is_full() || now - self.flushed >= FOLDING_TIME
    }

    pub(crate) fn flush(&mut self, now: Instant) -> (Vec<Event>, Vec<(Loss, u64)>) {
        self.flushed = now;
        let (mut events, dropped) = self.pending.take(self.flushed);
        events.extend(self.excerpts.iter().flat_map(|excerpts| excerpts.lock().take(now)));
        self.lose(Loss::Flood, dropped);
        (events, std::mem::take(&mut self.losses))
    }
}

/// An [`EventBuffer`] as the sink of lines that were written by the time `written`.
pub(crate) struct LineSink<'a> {
    pub(crate) events: &'a mut EventBuffer,
    pub(crate) written: Timestamp,
    /// They were written since the last look, so they are no history, whatever their stamps say.
    pub(crate) are_new: bool,
    pub(crate) rules: Rules,
}

impl LineSink<'_> {
    /// A scan needs the time of every record, and excerpts need their text.
    fn filters_later(&self) -> bool {
        self.events.coverage.is_some() || (self.rules == Rules::All && self.events.keeps_lines())
    }
}

impl Sink for LineSink<'_> {
    fn wants(&mut self, raw: &[u8]) -> bool {
        self.filters_later() || self.events.wants(raw)
    }

    fn record(&mut self, record: &Record<'_>) {
        // A time well after the write, or well before a new line's, was read in the wrong zone.
        let is_possible = |time: &Timestamp| {
            let ahead = time.duration_since(self.written);
            ahead < SignedDuration::from_mins(10)
                && (!self.are_new || ahead > SignedDuration::from_mins(-15))
        };
        let time = record.time.filter(is_possible).unwrap_or(self.written);
        let message = record.message.as_bytes();
        if !self.events.admits(time, message) || record.program.starts_with("firstfault") {
            return;
        }
        // An error is read whatever the prefilter says, except in a scan.
        let is_error = record.level >= Level::Error && self.events.coverage.is_none();
        let record = Record { time: Some(time), source: Source::File, ..*record };
        if !self.filters_later() || is_error || self.events.wants(message) {
            self.events.read(record, self.rules);
        } else {
            self.events.pass_over(&record, self.rules);
        }
    }
}
