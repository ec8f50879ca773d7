//! How a node finds its servers: from a name to an address, a route and a neighbour.
//!
//! The three steps share what they learn, so they are one check.

#[cfg(test)]
pub(crate) mod testing;

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::Duration;

use firstfault_state::{CannotTell, Check, Condition, Machine, Mode, connect_as_probe};
use jiff::Timestamp;

use crate::names::Names;
use crate::neighbours::Neighbours;
use crate::netlink::Rtnetlink;
use crate::routes::Routes;
use crate::servers::Server;

const PERIOD: Duration = Duration::from_secs(5);
const PERIOD_IN_DOUBT: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_millis(600);
/// An agent learns its node's destinations a moment after it starts.
const LOOKS_FOR_DESTINATIONS: u32 = 2;

/// Whether the node has this address. No packet is sent.
pub(crate) fn is_own(address: IpAddr) -> bool {
    // With `ip_nonlocal_bind`, as beside keepalived, any address can be bound. Few can be a source.
    UdpSocket::bind((address, 0)).and_then(|socket| socket.connect(socket.local_addr()?)).is_ok()
}

#[derive(Default)]
pub(crate) struct Addressing {
    kernel: Option<Rtnetlink>,
    names: Names,
    routes: Routes,
    neighbours: Neighbours,
    looks: u32,
    is_in_doubt: bool,
}

/// What the steps share during one look.
pub(crate) struct Context<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) kernel: &'a mut Rtnetlink,
    pub(crate) servers: &'a [Server],
    pub(crate) now: Timestamp,
}

impl Context<'_> {
    pub(crate) fn is_only_one(&self) -> bool {
        self.machine.mode == Mode::Once
    }

    /// Whether a component has just failed to connect to `address`.
    pub(crate) fn is_unreached(&self, address: SocketAddr) -> bool {
        self.machine.unreached().contains(&address)
    }

    /// How a connect to `address` goes, if one may be made.
    pub(crate) fn connect(&self, address: SocketAddr) -> Option<io::Result<()>> {
        let connect = || connect_as_probe(address, CONNECT_TIMEOUT).map(drop);
        self.machine.may_connect.then(connect)
    }
}

impl Check for Addressing {
    fn name(&self) -> &'static str {
        "routes and names"
    }

    fn period(&self) -> Duration {
        if self.is_in_doubt { PERIOD_IN_DOUBT } else { PERIOD }
    }

    fn resume(&mut self, earlier: &[Condition]) {
        self.names.resume(earlier);
        self.routes.resume(earlier);
        self.neighbours.resume(earlier);
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        if !machine.is_node() {
            return Ok(Vec::new());
        }
        let destinations = machine.destinations();
        self.looks = self.looks.saturating_add(1);
        self.is_in_doubt = destinations.is_empty() && self.looks <= LOOKS_FOR_DESTINATIONS;
        if self.is_in_doubt && machine.mode == Mode::Watch {
            return Err(CannotTell::Yet);
        }
        let blind =
            |error| CannotTell::Blind(format!("cannot ask the kernel over netlink: {error}"));
        // A socket that has failed may hold part of an answer, so it is not kept.
        let mut kernel = self.kernel.take().map_or_else(Rtnetlink::open, Ok).map_err(blind)?;
        let servers = self.names.servers(machine, &destinations);
        let mut look = Context { machine, kernel: &mut kernel, servers: &servers, now };
        let mut found = self.routes.look(&mut look).map_err(blind)?;
        found.extend(self.neighbours.look(&mut look, &self.routes));
        found.extend(self.names.look(&look));
        self.is_in_doubt = self.neighbours.is_in_doubt();
        self.kernel = Some(kernel);
        Ok(found)
    }
}
