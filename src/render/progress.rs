//! A line on the terminal that shows a long read going on.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Shows nothing for a short read, or where standard error is no terminal. Clears itself.
#[derive(Debug)]
pub(crate) struct Progress {
    due: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self { due: io::stderr().is_terminal().then(|| Instant::now() + INTERVAL), is_shown: false }
    }

    pub(crate) fn show(&mut self, bytes: u64) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            self.is_shown =
                write!(io::stderr(), "{CLEAR_LINE}Reading: {} MB", bytes / 1_000_000).is_ok();
            self.due = Some(Instant::now() + INTERVAL);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            anstream::eprint!("\r{:20}\r", "");
        }
    }
}
