//! The sockets of the cluster's own flows, and what each did since the last look.

use std::collections::HashMap;

use firstfault_sockets::{SockDiag, Socket, State, Traffic};
use firstfault_state::CannotTell;
use jiff::{SignedDuration, Timestamp};

use super::watched::{Flow, Watched};

/// What changed over a longer time than this says nothing of the present.
const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(15);

/// One socket.
#[derive(Debug, Clone, Copy)]
pub(super) struct Connection {
    pub(super) flow: Flow,
    pub(super) socket: Socket,
    /// Its counters at the last look, or zeros if it is new. None if that look is too old.
    pub(super) before: Option<Traffic>,
}

impl Connection {
    /// Whether the peer has acknowledged more, which takes both directions.
    pub(super) fn has_progressed(&self) -> bool {
        self.before.is_some_and(|it| self.socket.traffic.bytes_acknowledged > it.bytes_acknowledged)
    }

    /// Whether it has sent the same segment three times, with no answer.
    pub(super) fn is_stuck(&self) -> bool {
        self.socket.traffic.timeouts >= 2
    }

    /// Whether its other end is on another machine.
    pub(super) fn is_remote(&self) -> bool {
        let Socket { local, remote, state, .. } = self.socket;
        state != State::Listen && local.ip() != remote.ip() && !remote.ip().is_loopback()
    }
}

#[derive(Debug, Default)]
pub(super) struct Sampler {
    last: Option<(Timestamp, HashMap<u64, Traffic>)>,
}

impl Sampler {
    /// The sockets of `watched` flows. Those that dial or listen must belong to one of `users`.
    pub(super) fn sample(
        &mut self,
        watched: &Watched,
        users: &[u32],
        now: Timestamp,
    ) -> Result<Vec<Connection>, CannotTell> {
        let own_ports = Vec::from_iter(watched.own_ports.keys().copied());
        let mut dialled = Vec::from_iter(watched.servers.iter().map(|flow| flow.port));
        dialled.sort_unstable();
        dialled.dedup();
        let sockets = SockDiag::open()
            .and_then(|mut kernel| kernel.with_ports(&own_ports, &dialled))
            .map_err(|error| CannotTell::Blind(format!("cannot list TCP sockets: {error}")))?;
        let last = self.last.take().filter(|(at, _)| now.duration_since(*at).abs() <= LONGEST_GAP);
        let connection = |socket: Socket| {
            let is_trusted = socket.uid.is_some_and(|uid| users.contains(&uid));
            let served = || watched.from(socket.remote.ip(), socket.local.port());
            let flow = match watched.to(socket.remote) {
                Some(flow) => is_trusted.then_some(flow),
                None => served().filter(|_| is_trusted || socket.state != State::Listen),
            }?;
            let before = last.as_ref().map(|(_, all)| all.get(&socket.cookie));
            Some(Connection {
                flow,
                socket,
                before: before.map(|it| it.copied().unwrap_or_default()),
            })
        };
        let connections: Vec<_> = sockets.into_iter().filter_map(connection).collect();
        let counters = connections.iter().map(|it| (it.socket.cookie, it.socket.traffic));
        self.last = Some((now, counters.collect()));
        Ok(connections)
    }

    /// Frees what it keeps, which is much on a server with thousands of clients.
    pub(super) fn rest(&mut self, now: Timestamp) {
        self.last.take_if(|(at, _)| now.duration_since(*at).abs() > LONGEST_GAP);
    }
}
