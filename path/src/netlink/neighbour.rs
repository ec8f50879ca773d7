//! The neighbour table: which machine answers for an address on a link.

use std::fmt;
use std::net::IpAddr;

use super::{Attributes, message};

pub(super) const HEADER: usize = 12;

/// An entry of the neighbour table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Neighbour {
    /// The address that was asked for.
    pub ip: IpAddr,
    /// The index of its link.
    pub link: u32,
    /// Who answered.
    pub mac: Option<Mac>,
    /// How the asking went.
    pub reachability: Reachability,
}

/// Whether a neighbour answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reachability {
    /// It did a moment ago, or its entry was set by hand.
    Confirmed,
    /// It did once.
    Stale,
    /// It is being asked, and no answer is known.
    Incomplete,
    /// It was asked, and did not.
    Failed,
}

/// An Ethernet address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Mac(pub [u8; 6]);

impl Neighbour {
    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let (header, rest) = body.split_first_chunk::<HEADER>()?;
        let (&[_family, link, [low, high, _flags, _kind]], _) = header.as_chunks() else {
            return None;
        };
        let attributes = Attributes(rest);
        Some(Self {
            ip: attributes.ip(libc::NDA_DST)?,
            link: u32::from_ne_bytes(link),
            mac: attributes.array(libc::NDA_LLADDR).map(Mac),
            reachability: match u16::from_ne_bytes([low, high]) {
                libc::NUD_FAILED => Reachability::Failed,
                libc::NUD_NONE | libc::NUD_INCOMPLETE => Reachability::Incomplete,
                libc::NUD_STALE | libc::NUD_DELAY | libc::NUD_PROBE => Reachability::Stale,
                _ => Reachability::Confirmed,
            },
        })
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d, e, f] = self.0;
        write!(formatter, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}")
    }
}

pub(super) fn request(link: u32, ip: IpAddr) -> Vec<u8> {
    let (family, octets) = message::encode(ip);
    let header = [[family, 0, 0, 0], link.to_ne_bytes(), [0; 4]];
    message::with_attribute(header.as_flattened(), libc::NDA_DST, octets)
}
