//! Policy rules, which choose a routing table.

use std::fmt;

use super::route::HEADER;
use super::{Attributes, Prefix, RouteKind};

const FRA_DST: u16 = 1;
const FRA_SRC: u16 = 2;
const FRA_IIFNAME: u16 = 3;
const FRA_PRIORITY: u16 = 6;
const FRA_FWMARK: u16 = 10;
const FRA_TABLE: u16 = 15;
const FRA_OIFNAME: u16 = 17;
const FR_ACT_TO_TBL: u8 = 1;

/// A policy rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    /// The lowest applies first.
    pub priority: u32,
    /// The sources that it is for.
    pub from: Prefix,
    /// The destinations that it is for.
    pub to: Prefix,
    /// It is only for packets that are marked, forwarded or bound to a link.
    pub is_selective: bool,
    /// What it does with a packet. `Unicast` is a look in `table`.
    pub kind: RouteKind,
    /// The table that it chooses.
    pub table: u32,
}

impl Rule {
    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let (&[family, to_length, from_length, _, table, _, _, action, ..], rest) =
            body.split_first_chunk::<HEADER>()?;
        let attributes = Attributes(rest);
        Some(Self {
            priority: attributes.u32(FRA_PRIORITY).unwrap_or(0),
            from: Prefix::of(family, attributes.ip(FRA_SRC), from_length)?,
            to: Prefix::of(family, attributes.ip(FRA_DST), to_length)?,
            is_selective: attributes.u32(FRA_FWMARK).is_some_and(|mark| mark != 0)
                || attributes.bytes(FRA_OIFNAME).is_some()
                || attributes.text(FRA_IIFNAME).is_some_and(|name| name != "lo"),
            // A rule's actions have the numbers of the routes that do the same.
            kind: match action {
                FR_ACT_TO_TBL => RouteKind::Unicast,
                libc::RTN_BLACKHOLE => RouteKind::Blackhole,
                libc::RTN_UNREACHABLE => RouteKind::Unreachable,
                libc::RTN_PROHIBIT => RouteKind::Prohibit,
                _ => RouteKind::Other,
            },
            table: attributes.u32(FRA_TABLE).unwrap_or(table.into()),
        })
    }
}

/// As `ip rule` prints it.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.priority)?;
        match self.from.length {
            0 => write!(f, " from all")?,
            _ => write!(f, " from {}", self.from)?,
        }
        if self.to.length > 0 {
            write!(f, " to {}", self.to)?;
        }
        match self.kind.refusal() {
            Some(refusal) => write!(f, " {refusal}"),
            None => write!(f, " lookup {}", self.table),
        }
    }
}
