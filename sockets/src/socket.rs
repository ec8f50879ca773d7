//! What the kernel says about a socket.

use std::net::SocketAddr;

use netlink_packet_sock_diag::constants;
use netlink_packet_sock_diag::inet::InetResponseHeader;

use crate::Traffic;

/// A TCP socket, as it was when the kernel was asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Socket {
    /// Its own address. An IPv4-mapped address is given as IPv4.
    pub local: SocketAddr,
    /// Its peer's address, in the same form.
    pub remote: SocketAddr,
    /// Its TCP state.
    pub state: State,
    /// Its owner, in our user namespace. `None` if no process holds it, because it was closed or
    /// is not yet accepted: the kernel may then say 0, which does not mean root.
    pub uid: Option<u32>,
    /// Its number in `/proc/PID/fd`, or 0 if no process holds it.
    pub inode: u32,
    /// A number that no other socket of this namespace has had, as `SO_COOKIE` gives it.
    pub cookie: u64,
    /// How its packets fare.
    pub traffic: Traffic,
}

/// The state of a TCP socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It waits for connections.
    Listen,
    /// It has sent a SYN, and has had no answer.
    SynSent,
    /// It has answered a SYN, and waits for the end of the handshake.
    SynReceived,
    /// It is open in both directions.
    Established,
    /// One side or both have closed it.
    Closing,
}

impl Socket {
    pub(crate) fn parse(header: &InetResponseHeader, row: &[u8]) -> Self {
        let id = &header.socket_id;
        // The cookie is two native 32-bit words, low word first.
        let [a, b, c, d, e, f, g, h] = id.cookie;
        let (low, high) = (u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h]));
        Self {
            local: SocketAddr::new(id.source_address.to_canonical(), id.source_port),
            remote: SocketAddr::new(id.destination_address.to_canonical(), id.destination_port),
            state: match header.state {
                constants::TCP_LISTEN => State::Listen,
                constants::TCP_SYN_SENT => State::SynSent,
                constants::TCP_SYN_RECV => State::SynReceived,
                constants::TCP_ESTABLISHED => State::Established,
                _ => State::Closing,
            },
            uid: (header.inode != 0).then_some(header.uid),
            inode: header.inode,
            cookie: u64::from(high) << 32 | u64::from(low),
            traffic: Traffic::parse(header, row),
        }
    }
}
