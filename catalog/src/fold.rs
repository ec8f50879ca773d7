//! Folds repeats, so that a storm of one line costs one event.

use std::collections::HashMap;

use firstfault_model::{Event, Kind, Signal, Source};
use jiff::SignedDuration;

use crate::fact;

/// Sightings further apart stay separate, since the gap may hold a recovery.
const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(3);
/// The subject of faults that were folded together at the limit.
const MANY_SUBJECTS: &str = "(many)";

/// Events that wait to be sent, with repeats folded.
///
/// At its limit, further faults lose their details and keep their count, and the first sighting
/// of each cause is always kept. Only successes and changes are dropped, and they are counted.
#[derive(Debug)]
pub struct Folder {
    limit: usize,
    events: Vec<Event>,
    /// Where the latest event of each key is.
    latest: HashMap<Key, usize>,
    dropped: u64,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Key {
    node: String,
    source: Source,
    component: String,
    signal: Signal,
}

impl Folder {
    /// A folder that holds about `limit` events.
    pub fn new(limit: usize) -> Self {
        Self { limit, events: Vec::new(), latest: HashMap::new(), dropped: 0 }
    }

    /// Adds `event`, to an earlier one of its kind if there is one.
    pub fn add(&mut self, event: Event) {
        let is_full = self.events.len() >= self.limit;
        let Some(mut event) = self.fold(event, is_full) else { return };
        if is_full {
            if event.signal.kind != Kind::Fault {
                self.dropped += event.count;
                return;
            }
            if self.events.iter().any(|kept| kept.signal.name == event.signal.name) {
                event.signal.subject = MANY_SUBJECTS.to_owned();
                let qualifies =
                    |name: &str| [fact::WEAK, fact::SEVERITY, fact::ECHO].contains(&name);
                event.signal.facts.retain(|name, _| qualifies(name));
            }
            let Some(unfolded) = self.fold(event, true) else { return };
            event = unfolded;
        }
        let Event { node, source, component, signal, .. } = event.clone();
        self.latest.insert(Key { node, source, component, signal }, self.events.len());
        self.events.push(event);
    }

    /// Folds `event` into its latest twin, or gives it back.
    fn fold(&mut self, event: Event, across_gaps: bool) -> Option<Event> {
        let Event { node, source, component, signal, first, last, monotonic, count, text } = event;
        let key = Key { node, source, component, signal };
        if let Some(kept) = self.latest.get(&key).map(|index| &mut self.events[*index]) {
            let gap =
                |from: Option<_>, to: Option<jiff::Timestamp>| Some(to?.duration_since(from?));
            if across_gaps || gap(kept.last, first).max(gap(last, kept.first)) <= Some(LONGEST_GAP)
            {
                kept.count += count;
                kept.first = kept.first.into_iter().chain(first).min();
                if last >= kept.last {
                    (kept.last, kept.monotonic) = (last, monotonic);
                }
                return None;
            }
        }
        let Key { node, source, component, signal } = key;
        Some(Event { node, source, component, signal, first, last, monotonic, count, text })
    }

    /// Takes the events, in the order of their first sightings.
    pub fn drain(&mut self) -> Vec<Event> {
        self.latest.clear();
        std::mem::take(&mut self.events)
    }

    /// How many events it holds.
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// Whether it holds no event.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// How many sightings it has dropped in all its life.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn fault(name: &str, subject: &str, second: i64) -> Event {
        let time = Timestamp::from_second(second).ok();
        let signal = Signal { name: name.into(), subject: subject.into(), ..Signal::default() };
        Event { signal, first: time, last: time, count: 1, ..Event::default() }
    }

    fn counts(folder: &mut Folder) -> Vec<(String, u64)> {
        folder.drain().into_iter().map(|event| (event.signal.subject, event.count)).collect()
    }

    #[test]
    fn repeats_fold_until_there_is_a_gap() {
        let mut folder = Folder::new(10);
        for second in [0, 1, 3, 60, 61] {
            folder.add(fault("a.b", "x", second));
        }
        assert_eq!(counts(&mut folder), [("x".into(), 3), ("x".into(), 2)]);
    }

    #[test]
    fn at_the_limit_counts_and_new_causes_survive() {
        let mut folder = Folder::new(1);
        for number in 0..1000 {
            folder.add(fault("a.b", &number.to_string(), number * 10));
        }
        folder.add(fault("c.d", "new", 0));
        assert_eq!(
            counts(&mut folder),
            [("0".into(), 1), ("(many)".into(), 999), ("new".into(), 1)]
        );
        assert_eq!(folder.dropped(), 0);
    }
}
