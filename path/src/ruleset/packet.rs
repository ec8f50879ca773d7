//! A TCP packet, as far as rules can ask about it.

use std::net::{IpAddr, SocketAddr};

/// Where in a node a packet meets the firewall.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hook {
    /// It has arrived.
    Input,
    /// It is leaving.
    Output,
}

/// An unspecified address, or port 0, is one that is not known.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Packet {
    /// Which way it goes.
    pub(crate) hook: Hook,
    /// Its source.
    pub(crate) from: SocketAddr,
    /// Its destination.
    pub(crate) to: SocketAddr,
}

impl Packet {
    /// netfilter's number for its IP version.
    pub(super) fn family(&self) -> u8 {
        (if self.to.is_ipv4() { libc::NFPROTO_IPV4 } else { libc::NFPROTO_IPV6 }) as u8
    }

    /// netfilter's hooks that it passes.
    pub(super) fn hooks(&self) -> [i32; 2] {
        match self.hook {
            Hook::Input => [libc::NF_INET_PRE_ROUTING, libc::NF_INET_LOCAL_IN],
            Hook::Output => [libc::NF_INET_LOCAL_OUT, libc::NF_INET_POST_ROUTING],
        }
    }

    /// The bytes at `offset` in the header `base`, if all are known.
    pub(super) fn load(&self, base: u32, offset: usize, length: usize) -> Option<Vec<u8>> {
        let (protocol, addresses) = if self.to.is_ipv4() { (9, 12) } else { (6, 8) };
        let size = if self.to.is_ipv4() { 4 } else { 16 };
        let fields = match base.cast_signed() {
            libc::NFT_PAYLOAD_NETWORK_HEADER => vec![
                (protocol, Some(vec![libc::IPPROTO_TCP as u8])),
                (addresses, octets(self.from.ip())),
                (addresses + size, octets(self.to.ip())),
            ],
            libc::NFT_PAYLOAD_TRANSPORT_HEADER => vec![(0, port(self.from)), (2, port(self.to))],
            _ => return None,
        };
        let byte = |at: usize| {
            let mut fields = fields.iter();
            fields.find_map(|(start, bytes)| bytes.as_ref()?.get(at.checked_sub(*start)?).copied())
        };
        (offset..offset.checked_add(length)?).map(byte).collect()
    }
}

fn octets(ip: IpAddr) -> Option<Vec<u8>> {
    match ip {
        _ if ip.is_unspecified() => None,
        IpAddr::V4(ip) => Some(ip.octets().into()),
        IpAddr::V6(ip) => Some(ip.octets().into()),
    }
}

fn port(address: SocketAddr) -> Option<Vec<u8>> {
    (address.port() != 0).then(|| address.port().to_be_bytes().into())
}
