//! Listens to the kernel's notifications, on a thread that sleeps until one comes.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use firstfault_state::ChangeFeed;
use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, poll};

use super::interest::Interest;
use super::log::Log;
use super::{Change, filter};
use crate::netlink::Socket;
use crate::ruleset::Transactions;

const GROUPS: [u32; 7] = [
    libc::RTNLGRP_LINK,
    libc::RTNLGRP_IPV4_IFADDR,
    libc::RTNLGRP_IPV4_ROUTE,
    libc::RTNLGRP_IPV4_RULE,
    libc::RTNLGRP_IPV6_IFADDR,
    libc::RTNLGRP_IPV6_ROUTE,
    libc::RTNLGRP_IPV6_RULE,
];
/// The first notification is read at once, while its author may still run. Then the thread rests,
/// so that a node which starts pods all the time wakes it no more often than this.
const REST: Duration = Duration::from_secs(1);
/// The kernel drops what does not fit in the socket, so a flood costs this many reads at most.
const MOST_READS: usize = 512;

pub(super) struct Monitor(Arc<Mutex<Listener>>);

struct Listener {
    socket: Socket,
    interest: Interest,
    firewall: Option<(Socket, Transactions)>,
    log: Log,
    firewall_log: Log,
    has_news: bool,
}

impl Monitor {
    /// Listens in the calling thread's network namespace, and tells `feed` what is of interest.
    pub(super) fn start(feed: ChangeFeed) -> io::Result<Self> {
        let socket = Socket::subscribe(None, &GROUPS)?;
        let firewall = Transactions::subscribe().ok();
        let sockets = firewall.iter().chain([&socket]).map(|it| it.as_fd().try_clone_to_owned());
        let sockets = sockets.collect::<io::Result<Vec<_>>>()?;
        let firewall = firewall.map(|socket| (socket, Transactions::default()));
        let (log, firewall_log) = (Log::new(feed.clone()), Log::new(feed));
        let listener = Listener {
            socket,
            interest: Interest::default(),
            firewall,
            log,
            firewall_log,
            has_news: false,
        };
        let monitor = Self(Arc::new(Mutex::new(listener)));
        let listener = Arc::downgrade(&monitor.0);
        thread::Builder::new()
            .name("route changes".into())
            .spawn(move || listen(&sockets, &listener))?;
        Ok(monitor)
    }

    pub(super) fn follow(&self, mut interest: Interest) {
        let mut listener = self.current();
        // What was heard of a link is newer than the last good way over it.
        for (index, link) in &mut interest.links {
            listener.interest.links.get(index).inspect(|heard| link.clone_from(heard));
        }
        if !interest.links.keys().eq(listener.interest.links.keys()) {
            // It only saves work.
            _ = filter::attach(&listener.socket, interest.links.keys().copied());
        }
        listener.interest = interest;
    }

    /// Whether something of interest has changed since the last call, or may have.
    pub(super) fn take_news(&self) -> bool {
        std::mem::take(&mut self.current().has_news)
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        self.current().log.changes()
    }

    fn current(&self) -> MutexGuard<'_, Listener> {
        let mut listener = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        listener.read();
        listener
    }
}

/// It ends at the first notification after its monitor is dropped.
fn listen(sockets: &[OwnedFd], listener: &Weak<Mutex<Listener>>) {
    let mut sockets: Vec<_> = sockets.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
    loop {
        // If it was interrupted, reading finds nothing.
        _ = poll(&mut sockets, None);
        let Some(listener) = listener.upgrade() else { return };
        drop(Monitor(listener).current());
        thread::sleep(REST);
    }
}

impl Listener {
    fn read(&mut self) {
        self.read_routing();
        self.read_firewall();
    }

    fn read_firewall(&mut self) {
        let Some((socket, transactions)) = &mut self.firewall else { return };
        for _ in 0..MOST_READS {
            match socket.receive() {
                Ok(messages) => {
                    let now = Timestamp::now();
                    let changes = messages.flat_map(|it| transactions.read(&it, now));
                    changes.for_each(|change| self.firewall_log.add(change));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => transactions.abandon(),
            }
        }
    }

    fn read_routing(&mut self) {
        for _ in 0..MOST_READS {
            match self.socket.receive() {
                Ok(messages) => {
                    let now = Timestamp::now();
                    for message in messages {
                        let change = self.interest.change(&message, now);
                        if let Some(change) = change.filter(|it| self.log.is_news(it)) {
                            let author = self.log.author(message.sender, now);
                            self.log.add(Change { author, ..change });
                            self.has_news = true;
                        }
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                // Some were dropped.
                Err(_) => self.has_news = true,
            }
        }
    }
}
