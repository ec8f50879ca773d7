//! Asks the node's own servers which certificate they present.
//!
//! A server is asked when it has started and when its file has changed, and again only while its
//! answer is not that file's.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{iter, mem, thread};

use firstfault_host::Process;
use firstfault_host::tls::capturing_client;
use jiff::{SignedDuration, Timestamp};
use rustls::ClientConnection;

use super::certificate::Certificate;
use super::deadlines::is_of_use;
use super::ends::{Bundle, End};
use crate::connect::connect_locally;

/// For each step of an exchange with a server on this machine.
const TIMEOUT: Duration = Duration::from_millis(700);
const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(4);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(15);

/// What each server last presented.
#[derive(Default)]
pub(super) struct Servers(Vec<Server>);

struct Server {
    address: SocketAddr,
    process: Process,
    /// The certificate in its file.
    expected: Certificate,
    presented: Option<Bundle>,
    asked: Option<Timestamp>,
    wait: SignedDuration,
}

impl Servers {
    /// Asks those that are due, and fills in what `ends` present. Says whether that has changed.
    pub(super) fn update(&mut self, ends: &mut [End], now: Timestamp) -> bool {
        let mut known = mem::take(&mut self.0);
        let mut places = Vec::new();
        for (place, end) in ends.iter().enumerate() {
            if let Some(server) = Server::of(end, ends, &mut known) {
                places.push(place);
                self.0.push(server);
            }
        }
        // Side by side, so that frozen servers do not use up the time of a single look.
        thread::scope(|scope| {
            for server in self.0.iter_mut().filter(|server| server.is_due(now)) {
                _ = thread::Builder::new().spawn_scoped(scope, || server.ask(now));
            }
        });
        let mut has_changed = false;
        for (place, server) in iter::zip(places, &self.0) {
            let other = server.presented.clone().filter(|it| *it.leaf() != server.expected);
            has_changed |= ends[place].presented != other;
            ends[place].presented = other;
        }
        has_changed
    }
}

impl Server {
    /// The server that `end` is, with what is `known` of it.
    fn of(end: &End, ends: &[End], known: &mut Vec<Self>) -> Option<Self> {
        let address = end.listens.iter().find_map(|it| local(&it.host, it.port))?;
        let process = end.owner.process.clone()?;
        let expected = end.own.as_ref().filter(|own| is_of_use(end, own, ends))?.leaf().clone();
        let same = known.iter().position(|it| it.address == address && it.process == process);
        let presented = match same.map(|place| known.swap_remove(place)) {
            Some(same) if same.expected == expected => return Some(same),
            same => same.and_then(|it| it.presented),
        };
        Some(Self { address, process, expected, presented, asked: None, wait: FIRST_WAIT })
    }

    fn is_due(&self, now: Timestamp) -> bool {
        self.presented.as_ref().is_none_or(|it| *it.leaf() != self.expected)
            && self.asked.is_none_or(|asked| now.duration_since(asked).abs() >= self.wait)
    }

    fn ask(&mut self, now: Timestamp) {
        if self.asked.replace(now).is_some() {
            self.wait = LONGEST_WAIT.min(self.wait * 3 / 2);
        }
        let chain = handshake(self.address).unwrap_or_default();
        // Some other program may hold the port.
        let is_its_own = |it: &Bundle| {
            it.leaf().subject == self.expected.subject || it.leaf().issuer == self.expected.issuer
        };
        let answer = Bundle::new(&format!("at {}", self.address), chain).filter(is_its_own);
        self.presented = answer.or(self.presented.take());
    }
}

/// Where to reach a server that listens at `host`. Names are not looked up.
fn local(host: &str, port: u16) -> Option<SocketAddr> {
    let ip: IpAddr = host.parse().ok().filter(|_| port != 0)?;
    // Go listens on both families, whichever of the two wildcards it is given.
    Some(SocketAddr::new(if ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { ip }, port))
}

/// The chain that the server at `address` presents.
fn handshake(address: SocketAddr) -> Option<Vec<Certificate>> {
    let (config, capturing) = capturing_client().ok()?;
    let mut tls = ClientConnection::new(config, address.ip().into()).ok()?;
    let mut stream = connect_locally(address, TIMEOUT).ok()?;
    if tls.complete_io(&mut stream).is_ok() {
        // To close with the server's last words unread would reset the connection, which it logs.
        tls.send_close_notify();
        _ = tls.complete_io(&mut stream);
        _ = stream.shutdown(std::net::Shutdown::Write);
        _ = io::copy(&mut io::Read::take(&stream, 1 << 16), &mut io::sink());
    }
    capturing.chain().iter().map(|der| Certificate::parse(der)).collect()
}
