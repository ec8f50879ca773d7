//! The addresses of links.

use super::{Attributes, Prefix};

pub(super) const HEADER: usize = 8;

/// An address that this node holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// The address, and the length of its subnet.
    pub prefix: Prefix,
    /// The index of its link.
    pub link: u32,
    /// It means something beyond this host and its link.
    pub is_global: bool,
    /// IPv6's duplicate address detection found another holder, so the kernel does not use it.
    pub is_duplicate: bool,
}

impl Address {
    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let (&[family, length, flags, scope, link @ ..], rest) =
            body.split_first_chunk::<HEADER>()?;
        let attributes = Attributes(rest);
        // On a point-to-point link, the second is the other end's.
        let ip = attributes.ip(libc::IFA_LOCAL).or_else(|| attributes.ip(libc::IFA_ADDRESS))?;
        Some(Self {
            prefix: Prefix::of(family, Some(ip), length)?,
            link: u32::from_ne_bytes(link),
            is_global: scope == libc::RT_SCOPE_UNIVERSE,
            is_duplicate: u32::from(flags) & libc::IFA_F_DADFAILED != 0,
        })
    }
}
