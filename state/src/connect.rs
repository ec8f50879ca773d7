//! Connects to a server on this node.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use firstfault_model::PROBE_PORTS;
use socket2::{Domain, Socket, Type};

/// Connects from one of [`PROBE_PORTS`], so that what the server logs of it is no evidence. The
/// `timeout` is for the connect, and for each read and write.
pub(crate) fn connect_locally(to: SocketAddr, timeout: Duration) -> io::Result<TcpStream> {
    let from = |port| {
        let socket = Socket::new(Domain::for_address(to), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        // Binding to the server's own address fails unless that is this node's.
        socket.bind(&SocketAddr::new(to.ip(), port).into())?;
        socket.connect_timeout(&to.into(), timeout)?;
        Ok(socket.into())
    };
    let is_taken = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::AddrNotAvailable)
    };
    let mut tries = PROBE_PORTS.map(from);
    tries.find(|it| !it.as_ref().is_err_and(is_taken)).unwrap_or(Err(ErrorKind::AddrInUse.into()))
}
