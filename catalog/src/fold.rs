//! Folds repeats, so that a storm of one line costs one event.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};

use firstfault_model::{Event, Kind};
use foldhash::HashMap;
use jiff::SignedDuration;

/// Sightings further apart stay separate, since the gap may hold a recovery.
const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(3);
/// The subject of faults that were folded together at the limit.
const MANY_SUBJECTS: &str = "(many)";

/// Events that wait to be sent, with repeats folded.
///
/// At its limit, further faults lose their details and keep their count, and the first sighting
/// of each cause is always kept. Only successes and changes are dropped, and they are counted.
#[derive(Debug)]
pub struct Deduplicator {
    limit: usize,
    events: Vec<Event>,
    /// Where the latest event of each likeness is, by its hash.
    latest: HashMap<u64, usize>,
    dropped: u64,
}

/// What events must share to be folded.
fn likeness(event: &Event) -> impl Hash + Eq {
    (&event.node, event.source, &event.component, &event.signal)
}

impl Deduplicator {
    /// One that holds about `limit` events.
    pub fn new(limit: usize) -> Self {
        Self { limit, events: Vec::new(), latest: HashMap::default(), dropped: 0 }
    }

    /// Adds `event`, to an earlier one of its kind if there is one.
    pub fn add(&mut self, event: Cow<'_, Event>) {
        let is_full = self.events.len() >= self.limit;
        let Err(hash) = self.fold(&event, is_full) else { return };
        if !is_full {
            self.keep(hash, event.into_owned());
        } else if event.signal.kind != Kind::Fault {
            self.dropped += event.count;
        } else if self.events.iter().all(|kept| kept.signal.name != event.signal.name) {
            self.keep(hash, event.into_owned());
        } else {
            let mut vague = event.into_owned();
            vague.signal.subject = MANY_SUBJECTS.to_owned();
            vague.signal.facts.clear();
            vague.signal.attributes = vague.signal.attributes.without_names();
            if let Err(hash) = self.fold(&vague, true) {
                self.keep(hash, vague);
            }
        }
    }

    /// Folds `event` into its latest twin, or gives the hash to keep it under.
    fn fold(&mut self, event: &Event, across_gaps: bool) -> Result<(), u64> {
        let hash = self.latest.hasher().hash_one(likeness(event));
        let kept = self.latest.get(&hash).map(|index| &mut self.events[*index]).ok_or(hash)?;
        let gap = |from: Option<_>, to: Option<jiff::Timestamp>| Some(to?.duration_since(from?));
        let gap = gap(kept.last, event.first).max(gap(event.last, kept.first));
        if likeness(kept) != likeness(event) || !across_gaps && gap > Some(LONGEST_GAP) {
            return Err(hash);
        }
        kept.count += event.count;
        kept.first = kept.first.into_iter().chain(event.first).min();
        if event.last >= kept.last {
            (kept.last, kept.monotonic) = (event.last, event.monotonic);
        }
        Ok(())
    }

    fn keep(&mut self, hash: u64, event: Event) {
        self.latest.insert(hash, self.events.len());
        self.events.push(event);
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
    use firstfault_model::Signal;
    use jiff::Timestamp;

    use super::*;

    fn fault(name: &str, subject: &str, second: i64) -> Event {
        let time = Timestamp::from_second(second).ok();
        let signal = Signal { name: name.into(), subject: subject.into(), ..Signal::default() };
        Event { signal, first: time, last: time, count: 1, ..Event::default() }
    }

    fn counts(events: &mut Deduplicator) -> Vec<(String, u64)> {
        events.drain().into_iter().map(|event| (event.signal.subject, event.count)).collect()
    }

    #[test]
    fn repeats_fold_until_there_is_a_gap() {
        let mut events = Deduplicator::new(10);
        for second in [0, 1, 3, 60, 61] {
            events.add(Cow::Owned(fault("a.b", "x", second)));
        }
        assert_eq!(counts(&mut events), [("x".into(), 3), ("x".into(), 2)]);
    }

    #[test]
    fn at_the_limit_counts_and_new_causes_survive() {
        let mut events = Deduplicator::new(1);
        for number in 0..1000 {
            events.add(Cow::Owned(fault("a.b", &number.to_string(), number * 10)));
        }
        events.add(Cow::Owned(fault("c.d", "new", 0)));
        assert_eq!(
            counts(&mut events),
            [("0".into(), 1), ("(many)".into(), 999), ("new".into(), 1)]
        );
        assert_eq!(events.dropped(), 0);
    }
}
