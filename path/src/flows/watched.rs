//! Which flows are the cluster's own.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;

use firstfault_anatomy::anatomy;
use firstfault_model::{Cut, Role, Target};
use firstfault_state::Machine;

/// All connections between this node and one peer, to one port.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Flow {
    pub(super) peer: IpAddr,
    /// The server's port.
    pub(super) port: u16,
    /// Whether this node is the server.
    pub(super) is_own_port: bool,
    pub(super) role: Role,
    /// The component at this end.
    pub(super) component: &'static str,
}

impl Flow {
    /// The peer's address, with the server's port.
    pub(super) fn address(&self) -> SocketAddr {
        SocketAddr::new(self.peer, self.port)
    }

    pub(super) fn cut(&self) -> Cut {
        Cut::to(self.peer).on_port(self.port).in_role(self.role)
    }

    pub(super) fn target(&self) -> Target {
        Target { role: self.role, address: self.address().to_string() }
    }

    /// Whether it is with the control plane. A tenant chooses which registries are dialled.
    pub(super) fn is_control_plane(&self) -> bool {
        anatomy().service_in(self.role).is_some()
    }
}

/// The servers that the node's components dial, and the ports that they serve.
#[derive(Debug, Default)]
pub(super) struct Watched {
    /// The control plane's come first.
    pub(super) servers: Vec<Flow>,
    pub(super) own_ports: BTreeMap<u16, (Role, &'static str)>,
}

impl Watched {
    pub(super) fn of(machine: &Machine) -> Self {
        let mut watched = Self::default();
        let inventory = machine.inventory();
        let is_here = |name: &str| inventory.all().any(|it| it.program.component == name);
        for (component, layout) in anatomy().layouts().filter(|(name, _)| is_here(name)) {
            let ports = layout.serves.iter().map(|(role, port)| (*port, (*role, component)));
            watched.own_ports.extend(ports);
        }
        for destination in machine.destinations().iter() {
            let (port, role, component) =
                (destination.port, destination.role, destination.component);
            let flow =
                |peer: &IpAddr| Flow { peer: *peer, port, is_own_port: false, role, component };
            watched.servers.extend(destination.addresses.iter().map(flow));
            // The node serves such a port too if it is not the usual one, or is a balancer's.
            if anatomy().service_in(role).is_some() {
                let server =
                    watched.own_ports.values().find(|(served, _)| *served == role).copied();
                watched.own_ports.entry(port).or_insert(server.unwrap_or((role, "")));
            }
        }
        watched.servers.sort_by_key(|flow| (!flow.is_control_plane(), flow.address()));
        watched.servers.dedup_by_key(|flow| flow.address());
        watched
    }

    pub(super) fn is_empty(&self) -> bool {
        self.servers.is_empty() && self.own_ports.is_empty()
    }

    /// The flow to the server at `address`, if a component dials it.
    pub(super) fn to(&self, address: SocketAddr) -> Option<Flow> {
        self.servers.iter().find(|flow| flow.address() == address).copied()
    }

    /// The flow from `peer` to the node's own `port`, if a component serves it.
    pub(super) fn from(&self, peer: IpAddr, port: u16) -> Option<Flow> {
        let (role, component) = *self.own_ports.get(&port)?;
        Some(Flow { peer, port, is_own_port: true, role, component })
    }

    /// All connections with the peer of `flow`, in each role that it has.
    pub(super) fn cuts_to(&self, flow: Flow) -> Vec<Cut> {
        let on_peer = self.servers.iter().filter(|it| it.peer == flow.peer);
        let roles: BTreeSet<_> = on_peer.chain([&flow]).map(|it| it.role).collect();
        roles.into_iter().map(|role| Cut::to(flow.peer).in_role(role)).collect()
    }

    /// A flow to a server of the control plane on `peer`, in `role` if there is one.
    pub(super) fn server_on(&self, peer: IpAddr, role: Role) -> Option<Flow> {
        let on_peer = self.servers.iter().filter(|it| it.peer == peer && it.is_control_plane());
        on_peer.min_by_key(|flow| flow.role != role).copied()
    }
}

/// Root, the users that run components, and our own. Other users' sockets say nothing.
pub(super) fn trusted_users(machine: &Machine) -> Vec<u32> {
    let inventory = machine.inventory();
    let pids = inventory.running.iter().filter_map(|it| Some(it.process.as_ref()?.pid));
    let owners = pids.filter_map(|pid| machine.kernel.metadata(format!("/proc/{pid}")).ok());
    owners.map(|it| it.uid()).chain([0, rustix::process::geteuid().as_raw()]).collect()
}
