//! Routes.

use std::net::IpAddr;

use super::{Attributes, Prefix, message};

pub(super) const HEADER: usize = 12;
const NEXT_HOP_HEADER: usize = 8;

/// A route. Of several next hops, it has the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    /// Where it leads.
    pub destination: Prefix,
    /// What it does with a packet.
    pub kind: RouteKind,
    /// Its routing table.
    pub table: u32,
    /// The router that it goes through.
    pub gateway: Option<IpAddr>,
    /// The index of the link that it goes out of.
    pub link: Option<u32>,
    /// The address that this node's packets come from.
    pub source: Option<IpAddr>,
}

/// What a route does with a packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RouteKind {
    /// Sends it on.
    Unicast,
    /// Delivers it to this node.
    Local,
    /// Drops it silently.
    Blackhole,
    /// Refuses it with "no route to host".
    Unreachable,
    /// Refuses it with "permission denied".
    Prohibit,
    /// Something else, such as a broadcast.
    Other,
}

impl Route {
    /// The table that `ip route` shows.
    pub const MAIN_TABLE: u32 = libc::RT_TABLE_MAIN as u32;

    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let (&[family, length, _, _, table, _, _, kind, ..], rest) =
            body.split_first_chunk::<HEADER>()?;
        let attributes = Attributes(rest);
        let hop = attributes.bytes(libc::RTA_MULTIPATH).and_then(first_hop);
        Some(Self {
            destination: Prefix::of(family, attributes.ip(libc::RTA_DST), length)?,
            kind: match kind {
                libc::RTN_UNICAST => RouteKind::Unicast,
                libc::RTN_LOCAL => RouteKind::Local,
                libc::RTN_BLACKHOLE => RouteKind::Blackhole,
                libc::RTN_UNREACHABLE => RouteKind::Unreachable,
                libc::RTN_PROHIBIT => RouteKind::Prohibit,
                _ => RouteKind::Other,
            },
            table: attributes.u32(libc::RTA_TABLE).unwrap_or(table.into()),
            gateway: attributes.ip(libc::RTA_GATEWAY).or(hop.and_then(|(_, gateway)| gateway)),
            link: attributes.u32(libc::RTA_OIF).or(hop.map(|(link, _)| link)),
            source: attributes.ip(libc::RTA_PREFSRC),
        })
    }
}

fn first_hop(hops: &[u8]) -> Option<(u32, Option<IpAddr>)> {
    let &[low, high, _flags, _weight, link @ ..] = hops.first_chunk::<NEXT_HOP_HEADER>()?;
    let attributes = hops.get(NEXT_HOP_HEADER..u16::from_ne_bytes([low, high]).into())?;
    Some((u32::from_ne_bytes(link), Attributes(attributes).ip(libc::RTA_GATEWAY)))
}

pub(super) fn request(ip: IpAddr) -> Vec<u8> {
    let (family, octets) = message::encode(ip);
    let mut header = [0; HEADER];
    header[..2].copy_from_slice(&[family, 8 * octets.len() as u8]);
    message::with_attribute(&header, libc::RTA_DST, octets)
}

impl RouteKind {
    /// Its word in `ip route`, if it lets no packet through.
    pub fn refusal(self) -> Option<&'static str> {
        match self {
            Self::Blackhole => Some("blackhole"),
            Self::Unreachable => Some("unreachable"),
            Self::Prohibit => Some("prohibit"),
            Self::Unicast | Self::Local | Self::Other => None,
        }
    }
}
