//! Network interfaces.

use super::{Attributes, Mac, message};

const HEADER: usize = 16;
const IFLA_VXLAN_ID: u16 = 1;
const IFLA_VXLAN_LINK: u16 = 3;
const IFLA_VXLAN_PORT: u16 = 15;

/// A network interface.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Link {
    /// Its number, by which routes and addresses name it.
    pub index: u32,
    /// Its name.
    pub name: String,
    /// Its driver, such as `veth` or `dummy`. It is empty for a real card.
    pub kind: String,
    /// The largest packet that it sends.
    pub mtu: u32,
    /// Its Ethernet address.
    pub mac: Option<Mac>,
    /// It was set up.
    pub is_up: bool,
    /// Its cable or its peer is there.
    pub has_carrier: bool,
    /// It has neighbours, and answers ARP and NDP for its addresses. `lo` and a dummy do not.
    pub has_neighbours: bool,
    /// Its tunnel, if it is a VXLAN link.
    pub vxlan: Option<Vxlan>,
}

/// The settings of a VXLAN link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vxlan {
    /// Its network identifier.
    pub id: u32,
    /// The UDP port that it sends to.
    pub port: u16,
    /// The index of the link that carries its packets, if it is bound to one.
    pub underlay: Option<u32>,
}

impl Link {
    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let (header, rest) = body.split_first_chunk::<HEADER>()?;
        let (&[_family_and_type, index, flags, _changed], _) = header.as_chunks() else {
            return None;
        };
        let (attributes, flags) = (Attributes(rest), i32::from_ne_bytes(flags));
        let info = attributes.nested(libc::IFLA_LINKINFO);
        let kind = info.text(libc::IFLA_INFO_KIND).unwrap_or_default();
        let tunnel = (kind == "vxlan").then(|| info.nested(libc::IFLA_INFO_DATA));
        Some(Self {
            index: u32::from_ne_bytes(index),
            name: attributes.text(libc::IFLA_IFNAME)?,
            kind,
            mtu: attributes.u32(libc::IFLA_MTU)?,
            mac: attributes.array(libc::IFLA_ADDRESS).map(Mac),
            is_up: flags & libc::IFF_UP != 0,
            has_carrier: flags & libc::IFF_LOWER_UP != 0,
            has_neighbours: flags & (libc::IFF_NOARP | libc::IFF_LOOPBACK) == 0,
            vxlan: tunnel.and_then(Vxlan::parse),
        })
    }
}

impl Vxlan {
    fn parse(attributes: Attributes<'_>) -> Option<Self> {
        Some(Self {
            id: attributes.u32(IFLA_VXLAN_ID)?,
            port: u16::from_be_bytes(attributes.array(IFLA_VXLAN_PORT)?),
            underlay: attributes.u32(IFLA_VXLAN_LINK),
        })
    }
}

pub(super) fn request(index: u32) -> Vec<u8> {
    let header = [[0; 4], index.to_ne_bytes(), [0; 4], [0; 4]];
    let filter = libc::RTEXT_FILTER_SKIP_STATS.to_ne_bytes();
    message::with_attribute(header.as_flattened(), libc::IFLA_EXT_MASK, filter.into())
}
