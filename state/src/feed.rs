//! Changes that checks see happen, on their way to "what changed".

use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use crate::machine::lock;

const MOST_WAITING: usize = 64;

/// Something that was changed in a node's network.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NetworkChange {
    /// When.
    pub time: Timestamp,
    /// What a check can find it by. It may be empty.
    pub subject: String,
    /// Such as "the default route was removed".
    pub text: String,
}

/// A queue of them. Its clones share it.
#[derive(Debug, Clone, Default)]
pub struct ChangeFeed(Arc<Mutex<Vec<NetworkChange>>>);

impl ChangeFeed {
    /// Adds one.
    pub fn push(&self, change: NetworkChange) {
        let mut waiting = lock(&self.0);
        if waiting.len() < MOST_WAITING {
            waiting.push(change);
        }
    }

    /// Those since the last call.
    pub fn take(&self) -> Vec<NetworkChange> {
        std::mem::take(&mut lock(&self.0))
    }
}
