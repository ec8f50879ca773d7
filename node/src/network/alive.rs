//! Which peers are talking to this node now. A healthy HTTP/2 client makes no new connects, and
//! a connection into a black hole stays established, so only received data shows that one works.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use firstfault_sockets::{SockDiag, Socket, State};

/// How long ago each of `peers` last sent data, on connections that are not retransmitting.
pub(super) fn last_heard(peers: &[SocketAddr]) -> HashMap<SocketAddr, Duration> {
    let mut heard = HashMap::new();
    let mut ports: Vec<_> = peers.iter().map(SocketAddr::port).collect();
    ports.sort_unstable();
    ports.dedup();
    if ports.is_empty() {
        return heard;
    }
    let sockets = SockDiag::open().and_then(|mut kernel| kernel.with_ports(&[], &ports));
    let sockets =
        sockets.inspect_err(|error| tracing::debug!(%error, "cannot list live connections"));
    for Socket { remote, state, traffic, .. } in sockets.unwrap_or_default() {
        if state == State::Established && traffic.timeouts == 0 && peers.contains(&remote) {
            let ago = traffic.last_received;
            heard.entry(remote).and_modify(|least| *least = ago.min(*least)).or_insert(ago);
        }
    }
    heard
}
