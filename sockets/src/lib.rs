//! Asks the kernel about the TCP sockets of one network namespace.
//!
//! It uses `sock_diag(7)`, as `ss` does, and needs no privilege.

mod filter;
mod netlink;
mod socket;
mod traffic;

use std::io;
use std::net::SocketAddr;

use netlink_packet_sock_diag::inet::{SocketId, StateFlags};

use netlink::Netlink;
pub use socket::{Socket, State};
pub use traffic::Traffic;

/// [`SockDiag::find`], in the calling thread's network namespace.
pub fn find(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<Socket>> {
    SockDiag::open()?.find(local, remote)
}

/// A way to ask about the network namespace in which it was opened, from any thread.
#[derive(Debug)]
pub struct SockDiag(Netlink);

impl SockDiag {
    /// Opens it in the calling thread's network namespace.
    pub fn open() -> io::Result<Self> {
        Netlink::open().map(Self)
    }

    /// The socket whose own address is `local` and whose peer is `remote`.
    ///
    /// An IPv4 address and its IPv4-mapped form are the same address. A socket that is bound to a
    /// device is found only if that device is the scope of `local`. A kernel that cannot load its
    /// `tcp_diag` module finds nothing.
    pub fn find(&mut self, local: SocketAddr, remote: SocketAddr) -> io::Result<Option<Socket>> {
        let id = SocketId {
            source_address: local.ip().to_canonical(),
            source_port: local.port(),
            destination_address: remote.ip().to_canonical(),
            destination_port: remote.port(),
            interface_id: match local {
                SocketAddr::V4(_) => 0,
                SocketAddr::V6(local) => local.scope_id(),
            },
            cookie: netlink::ANY_COOKIE,
        };
        if id.source_address.is_ipv4() != id.destination_address.is_ipv4() {
            return Ok(None);
        }
        // With no such connection, the kernel answers with the socket that listens on `local`.
        Ok(self.0.get(id)?.filter(|socket| socket.state != State::Listen))
    }

    /// Every socket in [`State::SynSent`], bound to a device or not.
    ///
    /// The kernel walks its whole table of connections. If a long answer has to be resumed while
    /// sockets come and go, it may leave one out or repeat one.
    pub fn connecting(&mut self) -> io::Result<Vec<Socket>> {
        self.dump(StateFlags::SYN_SENT, &[])
    }

    /// The sockets that listen, connect or are open, and have one of these ports. It walks the
    /// table likewise.
    pub fn with_ports(&mut self, local: &[u16], remote: &[u16]) -> io::Result<Vec<Socket>> {
        let opening = StateFlags::LISTEN | StateFlags::SYN_SENT | StateFlags::SYN_RECV;
        self.dump(opening | StateFlags::ESTABLISHED, &filter::any_port(local, remote))
    }

    fn dump(&mut self, states: StateFlags, filter: &[u8]) -> io::Result<Vec<Socket>> {
        let mut sockets = self.0.dump(SocketId::new_v4(), states.clone(), filter)?;
        sockets.extend(self.0.dump(SocketId::new_v6(), states, filter)?);
        Ok(sockets)
    }
}
