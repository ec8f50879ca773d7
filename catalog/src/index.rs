//! Finds, in one pass, the few entries whose literals a line holds.
//!
//! An Aho-Corasick automaton of the catalog's thousands of literals took 5 ns a byte and 5 ms to
//! build, or megabytes as a DFA. This looks at every fourth position only: each literal is filed
//! under four neighbouring 8-byte pieces of itself, one of which such a position must start.

use crate::pattern::Pattern;

/// Long literals are found by 8-byte pieces at every fourth byte; short ones by 4-byte pieces at
/// every second.
type LongPieces = Pieces<8, 4>;
type ShortPieces = Pieces<4, 2>;

/// The shortest literal that can be looked for. A shorter one counts as found in every line.
pub(crate) const SHORTEST_LITERAL: usize = ShortPieces::SHORTEST;

/// Literals, each leading to an entry of type `T`.
#[derive(Debug)]
pub(crate) struct Index<T> {
    literals: Vec<(Box<[u8]>, T)>,
    long: LongPieces,
    short: ShortPieces,
    always: Vec<T>,
}

impl<T: Copy + Ord> Index<T> {
    pub(crate) fn new<'p>(patterns: impl Iterator<Item = (&'p Pattern, T)>) -> Self {
        let anchored = |(pattern, entry): (&Pattern, T)| {
            pattern.anchors().into_iter().map(move |anchor| (anchor.into_boxed_slice(), entry))
        };
        Self::of_literals(patterns.flat_map(anchored).collect())
    }

    fn of_literals(literals: Vec<(Box<[u8]>, T)>) -> Self {
        let of_length = |lengths: std::ops::Range<usize>| {
            let all = (0..).zip(&literals).map(|(number, (literal, _))| (number, &literal[..]));
            all.filter(|(_, literal)| lengths.contains(&literal.len())).collect::<Vec<_>>()
        };
        let tiny = literals.iter().filter(|(literal, _)| literal.len() < SHORTEST_LITERAL);
        Self {
            long: Pieces::new(&of_length(LongPieces::SHORTEST..usize::MAX)),
            short: Pieces::new(&of_length(SHORTEST_LITERAL..LongPieces::SHORTEST)),
            always: tiny.map(|(_, entry)| *entry).collect(),
            literals,
        }
    }

    pub(crate) fn literals(&self) -> impl Iterator<Item = &[u8]> {
        self.literals.iter().map(|(literal, _)| &literal[..])
    }

    /// Replaces `entries` with those that the lower-case `text` leads to, in order.
    pub(crate) fn find(&self, text: &[u8], entries: &mut Vec<T>) {
        entries.clone_from(&self.always);
        let mut confirm = |number: u32, start: usize| {
            let (literal, entry) = &self.literals[number as usize];
            // Most end differently, which is quicker to see than to call for a comparison.
            if text.get(start + literal.len() - 1) == literal.last()
                && text[start..].starts_with(literal)
            {
                entries.push(*entry);
            }
        };
        self.long.search(text, &mut confirm);
        self.short.search(text, &mut confirm);
        entries.sort_unstable();
        entries.dedup();
    }
}

/// A hash table of `WIDTH`-byte pieces of literals, probed at every `STRIDE`th byte of a line.
#[derive(Debug)]
struct Pieces<const WIDTH: usize, const STRIDE: usize> {
    /// One bit for each hash. It stays in the cache, and turns nearly every probe away.
    seen: Box<[u64; 1 << (HASH_BITS - 6)]>,
    /// Where in `slots` each bucket of hashes starts.
    buckets: Vec<u32>,
    slots: Vec<Slot>,
}

const HASH_BITS: u32 = 18;
const BUCKET_SHIFT: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    hash: u32,
    literal: u32,
    /// Where in the literal the piece starts.
    offset: u32,
}

impl<const WIDTH: usize, const STRIDE: usize> Pieces<WIDTH, STRIDE> {
    const SHORTEST: usize = WIDTH + STRIDE - 1;

    fn new(literals: &[(u32, &[u8])]) -> Self {
        // A piece that many literals share, such as "containe", is common in logs too.
        let mut shared = vec![0_u16; 1 << 15];
        let cell = |piece: &[u8]| Self::hash(piece) as usize >> (HASH_BITS - 15);
        for piece in literals.iter().flat_map(|(_, literal)| literal.windows(WIDTH)) {
            shared[cell(piece)] = shared[cell(piece)].saturating_add(1);
        }
        let mut slots = Vec::with_capacity(literals.len() * STRIDE);
        for &(literal, bytes) in literals {
            let commonness = |(_, window): &(u32, &[u8])| {
                window.windows(WIDTH).map(|piece| u32::from(shared[cell(piece)])).sum::<u32>()
            };
            let Some((start, rarest)) =
                (0..).zip(bytes.windows(Self::SHORTEST)).min_by_key(commonness)
            else {
                continue;
            };
            let pieces = (start..).zip(rarest.windows(WIDTH));
            slots.extend(pieces.map(|(offset, piece)| Slot {
                hash: Self::hash(piece),
                literal,
                offset,
            }));
        }
        slots.sort_unstable();

        let mut seen = Box::new([0; 1 << (HASH_BITS - 6)]);
        let mut buckets = vec![0; (1 << (HASH_BITS - BUCKET_SHIFT)) + 1];
        for slot in &slots {
            seen[slot.hash as usize / 64] |= 1 << (slot.hash % 64);
            buckets[(slot.hash >> BUCKET_SHIFT) as usize + 1] += 1;
        }
        for bucket in 1..buckets.len() {
            buckets[bucket] += buckets[bucket - 1];
        }
        Self { seen, buckets, slots }
    }

    fn hash(piece: &[u8]) -> u32 {
        let mut word = [0; 8];
        word[..WIDTH].copy_from_slice(&piece[..WIDTH]);
        (u64::from_le_bytes(word).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS)) as u32
    }

    /// Calls `confirm` with each literal that may be in `text`, and where it would start.
    fn search(&self, text: &[u8], confirm: &mut impl FnMut(u32, usize)) {
        let mut rest = text;
        while let Some(piece) = rest.first_chunk::<WIDTH>() {
            let hash = Self::hash(piece);
            if self.seen[hash as usize / 64] & (1 << (hash % 64)) != 0 {
                self.offer(hash, text.len() - rest.len(), confirm);
            }
            rest = &rest[STRIDE..];
        }
    }

    /// Out of line, so that the loop above keeps its registers.
    #[inline(never)]
    fn offer(&self, hash: u32, at: usize, confirm: &mut impl FnMut(u32, usize)) {
        let bucket = (hash >> BUCKET_SHIFT) as usize;
        let slots = &self.slots[self.buckets[bucket] as usize..self.buckets[bucket + 1] as usize];
        for slot in slots.iter().filter(|slot| slot.hash == hash && slot.offset as usize <= at) {
            confirm(slot.literal, at - slot.offset as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_exactly_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(7411);
        let mut word = |length| (0..length).map(|_| random.u8(b'a'..=b'b')).collect::<Box<[u8]>>();
        let literals: Vec<_> =
            (0..300).map(|number| (word(SHORTEST_LITERAL + number % 12), number)).collect();
        let index = Index::of_literals(literals.clone());
        for length in 0..400 {
            let text = word(length % 80);
            let is_in_text =
                |(literal, _): &&(Box<[u8]>, _)| memchr::memmem::find(&text, literal).is_some();
            let expected: Vec<_> =
                literals.iter().filter(is_in_text).map(|(_, number)| *number).collect();
            let mut found = Vec::new();
            index.find(&text, &mut found);
            assert_eq!(found, expected);
        }
    }
}
