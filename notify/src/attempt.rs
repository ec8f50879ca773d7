//! What came of one attempt at a delivery.

use std::time::Duration;

/// What came of one attempt at a delivery.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    /// What to do next.
    pub verdict: Verdict,
    /// The receiver's answer, or why there was none: one short line, free of secrets.
    pub answer: String,
}

/// What to do after an attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing: the receiver took it.
    Delivered,
    /// Try again.
    Retry {
        /// How long the receiver wants to be left alone, if it is overloaded or said so.
        after: Option<Duration>,
    },
    /// Stop: trying again cannot help.
    GiveUp,
}

impl Verdict {
    pub(crate) const RETRY: Self = Self::Retry { after: None };

    pub(crate) const fn retry_in(seconds: u64) -> Self {
        Self::Retry { after: Some(Duration::from_secs(seconds)) }
    }
}
