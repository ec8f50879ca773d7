//! Checks an overdue connect against its socket.
//!
//! The kernel skips a program on a CPU that is already running it, as when a SYN-ACK interrupts
//! another connect. An old attempt in the map may therefore have ended long ago.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use firstfault_sockets::SockDiag;

use crate::layout::{Attempt, Inode};

/// By default, the kernel gives up on a connect after little more than two minutes.
const LONGEST_CONNECT: Duration = Duration::from_mins(3);

pub(crate) struct Confirmer {
    diag: Option<SockDiag>,
    skipped: u64,
    /// When `skipped` was last seen to have grown.
    last_skip: u64,
}

/// What is known about the overdue connects of one poll.
pub(crate) enum Evidence {
    /// These sockets are still in SYN_SENT.
    Connecting(HashSet<Inode>),
    /// Sockets cannot be listed here, but no end has been skipped since this time.
    NoSkipSince(u64),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Connecting,
    Ended,
    Unknown,
}

impl Confirmer {
    /// For the sockets of the calling thread's network namespace.
    pub(crate) fn new() -> Self {
        Self { diag: SockDiag::open().ok(), skipped: 0, last_skip: 0 }
    }

    /// Called at every poll. `skipped` reads the kernel's count of skips.
    pub(crate) fn gather(
        &mut self,
        overdue: &HashSet<Inode>,
        skipped: impl FnOnce() -> u64,
        now: u64,
    ) -> Evidence {
        if let Some(Ok(connecting)) = self.diag.as_mut().map(|it| list_connecting(it, overdue)) {
            return Evidence::Connecting(connecting);
        }
        let skipped = skipped();
        if skipped > self.skipped {
            (self.skipped, self.last_skip) = (skipped, now);
        }
        Evidence::NoSkipSince(self.last_skip)
    }
}

impl Evidence {
    pub(crate) fn progress(&self, socket: Inode, attempt: Attempt, now: u64) -> Progress {
        match self {
            Self::Connecting(sockets) if sockets.contains(&socket) => Progress::Connecting,
            Self::Connecting(_) => Progress::Ended,
            Self::NoSkipSince(time) if attempt.began > *time => Progress::Connecting,
            Self::NoSkipSince(_) if attempt.age(now) > LONGEST_CONNECT => Progress::Ended,
            Self::NoSkipSince(_) => Progress::Unknown,
        }
    }
}

/// A listing can leave a socket out, so one of `overdue` is absent only if two listings lack it.
fn list_connecting(diag: &mut SockDiag, overdue: &HashSet<Inode>) -> io::Result<HashSet<Inode>> {
    let mut connecting = HashSet::new();
    for _ in 0..2 {
        if overdue.is_subset(&connecting) {
            break;
        }
        connecting.extend(diag.connecting()?.iter().map(|socket| socket.inode));
    }
    Ok(connecting)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Flow;

    #[test]
    fn without_sock_diag_a_stall_is_believed_only_if_nothing_was_skipped_since_it_began() {
        const SECOND: u64 = 1_000_000_000;
        let mut confirmer = Confirmer { diag: None, skipped: 0, last_skip: 0 };
        let mut progress = |began, skipped, now| {
            let attempt = Attempt { flow: Flow::default(), began: began * SECOND };
            let evidence = confirmer.gather(&[1].into(), || skipped, now * SECOND);
            evidence.progress(1, attempt, now * SECOND)
        };
        assert_eq!(progress(1, 0, 4), Progress::Connecting);
        assert_eq!(progress(1, 1, 5), Progress::Unknown);
        assert_eq!(progress(6, 1, 9), Progress::Connecting);
        assert_eq!(progress(1, 1, 200), Progress::Ended);
    }
}
