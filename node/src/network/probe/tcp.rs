//! Connects from [`PROBE_PORTS`], so that a server's log of a probe can be told from evidence.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use firstfault_model::{PROBE_PORTS, Terminal};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use super::{Stop, neighbours};

/// Time for three SYNs, and for a neighbour look-up to fail.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(3500);

pub(super) async fn connect(to: SocketAddr) -> Result<TcpStream, Stop> {
    let start = fastrand::usize(..PROBE_PORTS.len());
    for port in PROBE_PORTS.cycle().skip(start).take(PROBE_PORTS.len()) {
        let connected = timeout(CONNECT_TIMEOUT, connect_from(port, to)).await;
        return match connected.unwrap_or(Err(ErrorKind::TimedOut.into())) {
            Ok(stream) => Ok(stream),
            Err(error) => Err(match error.kind() {
                ErrorKind::AddrInUse | ErrorKind::AddrNotAvailable => continue,
                ErrorKind::TimedOut => no_answer(to),
                ErrorKind::ConnectionRefused => {
                    Stop::failed(Terminal::Refused, "connection refused")
                }
                ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
                    unanswered(to, Terminal::NoRoute, "no route to host")
                }
                _ => Stop::CannotTell,
            }),
        };
    }
    Err(Stop::CannotTell)
}

pub(super) fn no_answer(to: SocketAddr) -> Stop {
    unanswered(to, Terminal::Timeout, "the connect gets no answer")
}

fn unanswered(to: SocketAddr, terminal: Terminal, what: &str) -> Stop {
    Stop::Failed { terminal, what: what.to_owned(), finding: neighbours::finding(to.ip()) }
}

async fn connect_from(port: u16, to: SocketAddr) -> io::Result<TcpStream> {
    let (socket, any) = match to {
        SocketAddr::V4(_) => (TcpSocket::new_v4()?, IpAddr::from(Ipv4Addr::UNSPECIFIED)),
        SocketAddr::V6(_) => (TcpSocket::new_v6()?, IpAddr::from(Ipv6Addr::UNSPECIFIED)),
    };
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::new(any, port))?;
    socket.connect(to).await
}
