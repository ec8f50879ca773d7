//! The latest changes, and which of them people are told of.

use std::collections::VecDeque;

use firstfault_state::{ChangeFeed, NetworkChange};
use jiff::{SignedDuration, Timestamp};

use super::{Author, Change, Object};

const MOST_CHANGES: usize = 32;
/// A link that flaps must not crowd out a node's other changes, or keep every check awake.
const MOST_TOLD: usize = 8;
const TOLD_WITHIN: SignedDuration = SignedDuration::from_mins(1);
/// A command's later changes are read after it has exited, so its name is kept this long.
const SAME_AUTHOR: SignedDuration = SignedDuration::from_secs(3);

pub(super) struct Log {
    /// Oldest first.
    changes: VecDeque<Change>,
    feed: ChangeFeed,
    /// The last port that was looked up, when, and whose it was.
    last_author: Option<(u32, Timestamp, Option<Author>)>,
}

impl Log {
    pub(super) fn new(feed: ChangeFeed) -> Self {
        Self { changes: VecDeque::new(), feed, last_author: None }
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        self.changes.iter().cloned().collect()
    }

    /// A router's advertisements add the same route again and again.
    pub(super) fn is_news(&self, change: &Change) -> bool {
        let last = self.changes.iter().rfind(|known| known.object == change.object);
        last.is_none_or(|last| last.what != change.what)
    }

    /// Who sent a request from the netlink `port`.
    pub(super) fn author(&mut self, port: u32, now: Timestamp) -> Option<Author> {
        self.last_author
            .take_if(|(known, at, _)| *known != port || now.duration_since(*at) > SAME_AUTHOR);
        self.last_author.get_or_insert_with(|| (port, now, Author::of_port(port))).2.clone()
    }

    pub(super) fn add(&mut self, change: Change) {
        let is_recent = |known: &&Change| change.time.duration_since(known.time) < TOLD_WITHIN;
        if self.changes.iter().filter(is_recent).count() < MOST_TOLD {
            let subject = if let Object::Chain(chain) = &change.object { chain } else { "" };
            let (subject, text) = (subject.to_owned(), change.undated());
            self.feed.push(NetworkChange { time: change.time, subject, text });
        }
        self.changes.drain(..self.changes.len().saturating_sub(MOST_CHANGES - 1));
        self.changes.push_back(change);
    }
}
