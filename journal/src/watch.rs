//! Sleeps until the directories change: by inotify, and by a slow poll where that fails.

use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// For file systems that take a watch and then send nothing, and for mounts, which none sees.
const POLL_WHEN_WATCHED: Duration = Duration::from_secs(10);
const POLL_WHEN_UNWATCHED: Duration = Duration::from_secs(1);

const APPEARANCE: WatchFlags = WatchFlags::CREATE.union(WatchFlags::MOVED_TO);
/// journald writes through a mapping, but then truncates the file to its own length so that
/// readers get `MODIFY`.
const ANY_CHANGE: WatchFlags = APPEARANCE
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVED_FROM)
    .union(WatchFlags::MOVE_SELF);

pub(crate) struct Watcher {
    inotify: Result<OwnedFd, Errno>,
    /// The watches that the last listing asked for, and those of the one under way.
    watches: Vec<i32>,
    renewed: Vec<i32>,
    /// A directory that the last listing could not watch.
    pub failure: Option<(PathBuf, io::ErrorKind)>,
    next_poll: Instant,
}

impl Watcher {
    pub(crate) fn new() -> Self {
        Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK),
            watches: Vec::new(),
            renewed: Vec::new(),
            failure: None,
            next_poll: Instant::now(),
        }
    }

    /// Watches a directory, or the nearest one above it until it appears.
    pub(crate) fn watch_or_await(&mut self, directory: &Path) {
        let mut flags = ANY_CHANGE;
        for path in directory.ancestors() {
            let watch = self.inotify.as_ref().map_err(|errno| *errno).and_then(|inotify| {
                inotify::add_watch(inotify, path, flags | WatchFlags::MASK_ADD)
            });
            match watch {
                Ok(watch) => return self.renewed.push(watch),
                Err(Errno::NOENT) => flags = APPEARANCE,
                // The listing reports these.
                Err(Errno::ACCESS | Errno::NOTDIR) => return,
                Err(errno) => {
                    self.failure = Some((directory.to_owned(), errno.kind()));
                    return;
                }
            }
        }
    }

    /// Ends a listing.
    pub(crate) fn drop_stale_watches(&mut self) {
        let old = mem::replace(&mut self.watches, mem::take(&mut self.renewed));
        let mut interval = POLL_WHEN_WATCHED;
        if self.failure.is_some() {
            interval = POLL_WHEN_UNWATCHED;
        }
        if self.watches.iter().any(|watch| !old.contains(watch)) {
            // An awaited directory may have appeared just before its parent was watched.
            interval = Duration::ZERO;
        }
        self.next_poll = Instant::now() + interval;
        if let Ok(inotify) = &self.inotify {
            for &watch in old.iter().filter(|watch| !self.watches.contains(watch)) {
                // It is already gone if its directory is.
                let _ = inotify::remove_watch(inotify, watch);
            }
        }
    }

    /// Takes the pending events, and tells whether the set of files may have changed.
    pub(crate) fn needs_listing(&mut self) -> bool {
        let mut changed = self.failure.is_some() || Instant::now() >= self.next_poll;
        if let Ok(inotify) = &self.inotify {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(inotify, &mut buffer);
            while let Ok(event) = events.next() {
                changed |= event.events() != ReadFlags::MODIFY;
            }
        }
        changed
    }

    /// Sleeps until an event comes, a poll is due or `timeout` is over.
    pub(crate) fn wait(&self, timeout: Duration) {
        let timeout = timeout.min(self.next_poll.saturating_duration_since(Instant::now()));
        match (&self.inotify, Timespec::try_from(timeout)) {
            // A signal or a failure only wakes the caller early.
            (Ok(inotify), Ok(timeout)) => {
                let _ = poll(&mut [PollFd::new(inotify, PollFlags::IN)], Some(&timeout));
            }
            _ => std::thread::sleep(timeout),
        }
    }
}
