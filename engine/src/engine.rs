//! The live engine of one cluster: a fold over events, with time passed in.

use std::collections::BTreeMap;
use std::sync::Arc;

use firstfault_catalog::Catalog;
use firstfault_model::{Event, Signal, Source};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::describe::JUST_BEFORE;
use crate::edges::Edges;
use crate::episode::Context;
use crate::graph::{self, Tree};
use crate::lifecycle::{FLAP_WINDOW, Ledger, Update};
use crate::memory::Memory;
use crate::nodes::{Heard, Presence};
use crate::special_cases::NODE_SILENT;
use crate::time::{FOREVER, MINUTE, Millis, Stretch, timestamp};

/// The first bytes of a saved engine. The digit is the format's version.
const MAGIC: &[u8] = b"firstfault-engine 1\n";

/// How long an agent may be silent before that is an incident: longer than a hard reboot takes.
const GRACE: Millis = 2 * MINUTE;
/// When a silent node is taken to be gone, with its faults.
const EXPIRY: Millis = 24 * 60 * MINUTE;
/// The same for one that said goodbye.
const EXPIRY_AFTER_GOODBYE: Millis = 30 * MINUTE;
/// How long a fault is remembered after it ends, which bounds how late an event may come.
const RETENTION: Millis = FLAP_WINDOW + 5 * MINUTE;
/// How long it is remembered that something used to work.
const SUCCESS_EXPIRY: Millis = 30 * EXPIRY;
const MOST_STRETCHES: usize = 48;

const AGENT_HEARD: &str = "agent-heard";

/// Correlates the events of one cluster.
#[derive(Debug)]
pub struct Engine {
    catalog: Arc<Catalog>,
    edges: Edges,
    state: State,
}

#[derive(Debug, Serialize, Deserialize)]
struct State {
    cluster: String,
    memory: Memory,
    ledger: Ledger,
    /// Silence before this moment may have been ours.
    listening_since: Millis,
    tidied_at: Millis,
}

/// Why saved bytes are not an engine.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    /// They are of another format or version.
    #[error("the saved state was not written by this version of firstfault")]
    UnknownFormat,
    /// They are damaged.
    #[error("the saved state is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

impl Engine {
    /// An engine that has seen nothing.
    pub fn new(cluster: &str, catalog: Arc<Catalog>) -> Self {
        let (memory, ledger) = (Memory::new(MOST_STRETCHES), Ledger::default());
        let state =
            State { cluster: cluster.to_owned(), memory, ledger, listening_since: 0, tidied_at: 0 };
        Self { edges: Edges::new(&catalog), catalog, state }
    }

    /// All that it knows, for [`Self::restore`]. Save after a tick, with that tick's updates.
    pub fn save(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        #[expect(clippy::expect_used, reason = "every key is a string, and a Vec takes any write")]
        serde_json::to_writer(&mut bytes, &self.state).expect("the state is plain data");
        bytes
    }

    /// The engine that was saved as `bytes`.
    pub fn restore(bytes: &[u8], catalog: Arc<Catalog>) -> Result<Self, RestoreError> {
        let state =
            serde_json::from_slice(bytes.strip_prefix(MAGIC).ok_or(RestoreError::UnknownFormat)?)?;
        Ok(Self { edges: Edges::new(&catalog), catalog, state })
    }

    /// Takes in an event, whose times are by the same clock as [`Self::tick`]'s.
    pub fn observe(&mut self, event: &Event) {
        self.state.memory.add(event);
    }

    /// Takes in a sign of life. Call it after the events that came with it.
    pub fn heard(&mut self, heard: &Heard<'_>) {
        let at = heard.at.as_millisecond();
        let memory = &mut self.state.memory;
        let Some(node) = memory.node(heard.node) else { return };
        node.is_whole = true;
        let was_silent = node.heard > 0 && node.heard + GRACE <= at;
        if at >= node.heard {
            (node.heard, node.presence) = (at, heard.presence);
        }
        if heard.presence != Presence::CatchingUp {
            node.seen_until = node.seen_until.max(Some(at));
        }
        if heard.presence == Presence::Blind || heard.dropped > 0 || was_silent {
            node.blind_until = node.blind_until.max(at);
        }
        if heard.dropped > 0 {
            node.losses.add(Stretch { first: at, last: at, count: heard.dropped }, MOST_STRETCHES);
        }
        if !heard.addresses.is_empty() && !node.addresses.iter().eq(heard.addresses) {
            node.addresses = heard.addresses.iter().cloned().collect();
        }
        if was_silent {
            memory.mark(AGENT_HEARD, "", heard.node, Stretch { first: at, last: at + 1, count: 1 });
        }
    }

    /// Says that nobody was listening until `now`, so that silence is not held against the nodes.
    pub fn resume(&mut self, now: Timestamp) {
        self.state.listening_since = now.as_millisecond();
    }

    /// Forgets a node that is gone, and its faults. Says whether it was known.
    pub fn forget(&mut self, node: &str) -> bool {
        self.state.memory.forget_node(node)
    }

    /// Resolves a live incident by hand. If its fault goes on, that will be a new one.
    pub fn resolve(&mut self, id: &str, now: Timestamp) -> bool {
        let Some(tracks) = self.state.ledger.resolve(id, now.as_millisecond()) else {
            return false;
        };
        self.state.memory.forget_sightings(|number| tracks.contains(&number).then_some(FOREVER));
        true
    }

    /// Works out the incidents as of `now`, and says how they changed.
    pub fn tick(&mut self, now: Timestamp) -> Vec<Update> {
        let now = now.as_millisecond();
        self.notice_silence(now);
        let State { cluster, memory, ledger, tidied_at, .. } = &mut self.state;
        let unlisted = memory.unlisted_causes(&self.catalog);
        let context = Context { catalog: &self.catalog, memory, is_final: false };
        let candidates = graph::all_candidates(context, &unlisted);
        let is_tidy_due = now >= *tidied_at + MINUTE;
        let mut spent = BTreeMap::new();
        if is_tidy_due {
            let episodes = candidates.iter().flat_map(|candidate| {
                let is_spent = candidate.end.is_some_and(|end| end.at + RETENTION < now);
                candidate.all_episodes().filter(move |_| is_spent)
            });
            for episode in episodes {
                let cutoff = spent.entry(episode.track.number).or_insert(episode.seen.last);
                *cutoff = episode.seen.last.max(*cutoff);
            }
        }
        let trees = graph::trees(&self.edges, candidates, |candidate| ledger.is_open(candidate));
        let updates = ledger.reconcile(cluster, memory, &trees, now);
        if is_tidy_due {
            let oldest = keep_whole(&trees, &mut spent, now);
            memory.forget_sightings(|number| spent.get(&number).copied());
            memory.forget_marks(oldest.min(now - RETENTION) - JUST_BEFORE, now - SUCCESS_EXPIRY);
            *tidied_at = now;
        }
        updates
    }

    /// Makes a fault of each agent that is past its grace, and forgets those long gone.
    fn notice_silence(&mut self, now: Millis) {
        let State { memory, listening_since, .. } = &mut self.state;
        let (mut gone, mut silent) = (Vec::new(), Vec::new());
        for (name, node) in memory.nodes.iter_mut().filter(|(_, node)| node.heard > 0) {
            let silence = now - node.heard.max(*listening_since);
            let has_left = node.presence == Presence::Goodbye;
            if silence >= if has_left { EXPIRY_AFTER_GOODBYE } else { EXPIRY } {
                gone.push(name.clone());
            } else if !has_left && silence >= GRACE && node.silent_since != Some(node.heard) {
                node.silent_since = Some(node.heard);
                // Whatever it was still sending, no more is coming.
                node.presence = Presence::Current;
                silent.push(silence_of(name, node.heard));
            }
        }
        silent.iter().for_each(|event| memory.add(event));
        for name in gone {
            memory.forget_node(&name);
        }
    }
}

/// Spares from `spent` the symptoms of the trees that are kept, and gives the oldest moment in those.
fn keep_whole(trees: &[Tree<'_>], spent: &mut BTreeMap<u64, Millis>, now: Millis) -> Millis {
    let kept =
        trees.iter().filter(|tree| tree.root.end.is_none_or(|end| end.at + RETENTION >= now));
    let mut oldest = now;
    for episode in kept.flat_map(Tree::candidates).flat_map(|candidate| &candidate.episodes) {
        if let Some(cutoff) = spent.get_mut(&episode.track.number) {
            *cutoff = (episode.seen.first - 1).min(*cutoff);
        }
        oldest = oldest.min(episode.seen.first);
    }
    oldest
}

fn silence_of(node: &str, since: Millis) -> Event {
    Event {
        node: node.to_owned(),
        source: Source::Probe,
        signal: Signal {
            name: NODE_SILENT.to_owned(),
            subject: node.to_owned(),
            ..Signal::default()
        },
        first: timestamp(since),
        last: timestamp(since),
        count: 1,
        text: "the agent's last report; it did not say goodbye".to_owned(),
        ..Event::default()
    }
}
