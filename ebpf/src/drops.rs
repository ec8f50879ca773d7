//! Counts the packets of chosen flows that the kernel drops, by its own reason.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::ops::AddAssign;

use aya::{Ebpf, EbpfLoader};

use crate::layout::plain_data;
use crate::load::{self, Cause, KERNEL_BTF, LoadError};
use crate::tracer::{KernelMap, ReadError, snapshot, take};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../kernel/drops.o");
/// The capacity of the map `watched`.
const MOST_WATCHED: usize = 256;
/// Linux 5.17 names only a few reasons, and not this one.
const NEEDED_REASON: &[u8] = b"SKB_DROP_REASON_NETFILTER_DROP\0";

/// Why the kernel dropped a packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DropReason {
    /// A rule or policy of nftables or iptables, or a connection table with no room.
    Netfilter,
    /// A tc filter, or a BPF program on a cgroup.
    TrafficFilter,
    /// `rp_filter`: a reply would not leave by the interface on which the packet came.
    ReversePath,
    /// There is no route for it.
    NoRoute,
}

/// Dropped packets that differ only in the client's port.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Drops {
    /// The other end.
    pub peer: IpAddr,
    /// This end. For a packet that was only passing through, it is another machine's address.
    pub local: IpAddr,
    /// The server's port.
    pub port: u16,
    /// Whether this end is the server.
    pub is_own_port: bool,
    /// The owner of the socket that sent them. `None` for incoming packets.
    pub sender: Option<u32>,
    /// Why they were dropped.
    pub reason: DropReason,
    /// How many there were.
    pub count: DropCount,
}

/// How many packets were dropped.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DropCount {
    /// All of them.
    pub packets: u64,
    /// Those that any path can carry.
    pub small: u64,
    /// Those that open a connection, from either end.
    pub syns: u64,
}

impl AddAssign for DropCount {
    fn add_assign(&mut self, other: Self) {
        self.packets += other.packets;
        self.small += other.small;
        self.syns += other.syns;
    }
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Endpoint {
    address: [u8; 16],
    port: u32,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DropKey {
    peer: [u8; 16],
    local: [u8; 16],
    uid: u32,
    port: u16,
    reason: u8,
    is_incoming: u8,
    is_own_port: u32,
}

plain_data!(Endpoint, DropKey, DropCount);

/// The attached kernel program. Dropping it detaches the program.
pub struct DropTracer {
    _program: Ebpf,
    watched: KernelMap<Endpoint, u8>,
    endpoints: BTreeSet<Endpoint>,
    drops: KernelMap<DropKey, DropCount>,
}

impl DropTracer {
    /// Starts in the calling thread's network namespace, with no flow watched.
    pub fn start() -> Result<Self, LoadError> {
        load::checked(Self::attach)?.ok_or(LoadError::NoDropReasons)
    }

    fn attach() -> Result<Option<Self>, Cause> {
        if memchr::memmem::find(&fs::read(KERNEL_BTF)?, NEEDED_REASON).is_none() {
            return Ok(None);
        }
        let mut ebpf = EbpfLoader::new()
            .override_global("net_namespace", &load::namespace("net")?, true)
            .load(OBJECT)?;
        load::attach_program(&mut ebpf, "on_drop", "kfree_skb")?;
        let (watched, drops) = (take(&mut ebpf, "watched")?, take(&mut ebpf, "drops")?);
        Ok(Some(Self { _program: ebpf, watched, endpoints: BTreeSet::new(), drops }))
    }

    /// From now on watches just the TCP flows to our `own_ports` and to `servers`: the first 256.
    pub fn watch(
        &mut self,
        own_ports: impl IntoIterator<Item = u16>,
        servers: impl IntoIterator<Item = SocketAddr>,
    ) -> Result<(), ReadError> {
        let own = own_ports.into_iter().map(|port| (Ipv6Addr::UNSPECIFIED, port));
        let servers = servers.into_iter().map(|server| match server.ip() {
            IpAddr::V4(ip) => (ip.to_ipv6_mapped(), server.port()),
            IpAddr::V6(ip) => (ip, server.port()),
        });
        let wanted = own.chain(servers).take(MOST_WATCHED);
        let wanted: BTreeSet<_> =
            wanted.map(|(ip, port)| Endpoint { address: ip.octets(), port: port.into() }).collect();
        for endpoint in &self.endpoints - &wanted {
            self.watched.remove(&endpoint)?;
            self.endpoints.remove(&endpoint);
        }
        for endpoint in &wanted - &self.endpoints {
            self.watched.insert(endpoint, 1, 0)?;
            self.endpoints.insert(endpoint);
        }
        Ok(())
    }

    /// What was dropped since the last call. A drop during the call may go uncounted.
    pub fn poll(&mut self) -> Result<Vec<Drops>, ReadError> {
        let mut all = Vec::new();
        for (key, count) in snapshot(&self.drops)? {
            // It fails if a flood has pushed the entry out meanwhile, which is as good.
            _ = self.drops.remove(&key);
            all.extend(key.with(count));
        }
        Ok(all)
    }
}

impl DropKey {
    fn with(self, count: DropCount) -> Option<Drops> {
        Some(Drops {
            peer: Ipv6Addr::from(self.peer).to_canonical(),
            local: Ipv6Addr::from(self.local).to_canonical(),
            port: self.port,
            is_own_port: self.is_own_port != 0,
            sender: (self.is_incoming == 0).then_some(self.uid),
            reason: match self.reason {
                1 => DropReason::Netfilter,
                2 => DropReason::TrafficFilter,
                3 => DropReason::ReversePath,
                4 => DropReason::NoRoute,
                _ => return None,
            },
            count,
        })
    }
}
