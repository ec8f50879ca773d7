//! Two small indexes that keep the engine's searches from being quadratic.

use std::borrow::Borrow;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::HashMap;

use crate::time::Millis;

/// A set of values for each key.
#[derive(Debug)]
pub(crate) struct MultiMap<K, V>(HashMap<K, Values<V>>);

/// Most keys have one value, and a tree would make room for eleven.
#[derive(Debug)]
enum Values<V> {
    One(V),
    Many(BTreeSet<V>),
}

impl<K, V> Default for MultiMap<K, V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Eq, V: Ord> MultiMap<K, V> {
    pub(crate) fn insert(&mut self, key: K, value: V) {
        match self.0.entry(key) {
            Entry::Vacant(vacant) => _ = vacant.insert(Values::One(value)),
            Entry::Occupied(mut values) => {
                let mut all = match values.insert(Values::Many(BTreeSet::new())) {
                    Values::One(only) => BTreeSet::from([only]),
                    Values::Many(all) => all,
                };
                all.insert(value);
                values.insert(Values::Many(all));
            }
        }
    }

    pub(crate) fn remove<Q, W>(&mut self, key: &Q, value: &W)
    where
        K: Borrow<Q>,
        V: Borrow<W>,
        Q: Hash + Eq + ?Sized,
        W: Ord + ?Sized,
    {
        let was_last = self.0.get_mut(key).is_some_and(|values| match values {
            Values::One(only) => V::borrow(only) == value,
            Values::Many(all) => all.remove(value) && all.is_empty(),
        });
        if was_last {
            self.0.remove(key);
        }
    }

    pub(crate) fn get<'a, Q>(&'a self, key: &Q) -> impl Iterator<Item = &'a V> + use<'a, K, V, Q>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let (only, all) = match self.0.get(key) {
            Some(Values::One(only)) => (Some(only), None),
            Some(Values::Many(all)) => (None, Some(all)),
            None => (None, None),
        };
        only.into_iter().chain(all.into_iter().flatten())
    }
}

/// Numbered periods of time, to be searched by overlap.
///
/// They are kept by the power of two that bounds their length. A search then knows how far back to
/// look in each class, and one long period does not make it pass all the short ones.
#[derive(Debug, Default)]
pub(crate) struct Periods(BTreeMap<u32, BTreeMap<(Millis, usize), Millis>>);

impl Periods {
    pub(crate) fn insert(&mut self, first: Millis, last: Millis, number: usize) {
        let class = Millis::BITS - (last - first).max(0).leading_zeros();
        self.0.entry(class).or_default().insert((first, number), last);
    }

    /// The numbers of the periods that overlap the one from `first` to `last`.
    pub(crate) fn overlapping(&self, first: Millis, last: Millis) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(move |(class, periods)| {
            let earliest =
                first.min(last).saturating_sub(Millis::MAX >> (Millis::BITS - 1 - class));
            let begun = periods.range((earliest, 0)..=(last, usize::MAX));
            begun.filter(move |(_, end)| **end >= first).map(|((_, number), _)| *number)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::FOREVER;

    #[test]
    fn a_key_has_the_values_that_were_inserted_and_not_removed() {
        let (mut map, mut expected) = (MultiMap::default(), BTreeSet::new());
        for step in [2, -1, -2, 3, 3, 1, 2, -4, -3, -1, -2, 1, -1_i8] {
            if step > 0 {
                map.insert('k', step);
                expected.insert(step);
            } else {
                map.remove(&'k', &-step);
                expected.remove(&-step);
            }
            assert!(map.get(&'k').eq(&expected), "after {step}");
            assert_eq!(map.0.is_empty(), expected.is_empty());
        }
    }

    #[test]
    fn a_search_finds_just_the_periods_that_overlap() {
        let all = [(0, 0), (0, 7), (3, 4), (8, 16), (5, FOREVER), (-FOREVER, FOREVER), (20, 21)];
        let mut periods = Periods::default();
        for (number, (first, last)) in all.into_iter().enumerate() {
            periods.insert(first, last, number);
        }
        for (first, last) in (-1..23).flat_map(|first| [(first, first), (first, first + 3)]) {
            let overlaps = |number: &usize| all[*number].0 <= last && first <= all[*number].1;
            let expected: BTreeSet<_> = (0..all.len()).filter(overlaps).collect();
            assert_eq!(BTreeSet::from_iter(periods.overlapping(first, last)), expected);
        }
    }
}
