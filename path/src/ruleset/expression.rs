//! What one rule does with a packet. The numbers are those of `linux/netfilter/nf_tables.h`.

use super::Packet;
use crate::netlink::Attributes;

const NFTA_EXPR_NAME: u16 = 1;
const NFTA_EXPR_DATA: u16 = 2;
const NFTA_DATA_VALUE: u16 = 1;
const NFTA_DATA_VERDICT: u16 = 2;
const NFTA_VERDICT_CODE: u16 = 1;
const NFTA_VERDICT_CHAIN: u16 = 2;
const NFTA_IMMEDIATE_DATA: u16 = 2;
const NFTA_PAYLOAD_BASE: u16 = 2;
const NFTA_PAYLOAD_OFFSET: u16 = 3;
const NFTA_PAYLOAD_LEN: u16 = 4;
const NFTA_META_KEY: u16 = 2;
const NFTA_BITWISE_MASK: u16 = 4;
const NFTA_BITWISE_XOR: u16 = 5;
const NFTA_CMP_OP: u16 = 2;
const NFTA_CMP_DATA: u16 = 3;
const NFTA_RANGE_OP: u16 = 2;
const NFTA_RANGE_FROM_DATA: u16 = 3;
const NFTA_RANGE_TO_DATA: u16 = 4;
/// These two are the same for an iptables match and target.
const NFTA_XT_NAME: u16 = 1;
const NFTA_XT_INFO: u16 = 3;

/// Whether a rule matches. Ordered from least to most sure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    No,
    Maybe,
    Yes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Verdict {
    Accept,
    /// Or reject.
    Drop,
    Return,
    Jump(String),
    Goto(String),
}

/// Each expression's name and attributes.
fn each(expressions: Attributes<'_>) -> impl Iterator<Item = (String, Attributes<'_>)> {
    expressions.iter().map(|(_, bytes)| Attributes(bytes)).map(|expression| {
        (expression.text(NFTA_EXPR_NAME).unwrap_or_default(), expression.nested(NFTA_EXPR_DATA))
    })
}

/// What a rule does with a packet that it matches, if that ends or diverts it.
pub(super) fn verdict(expressions: Attributes<'_>) -> Option<Verdict> {
    let (name, data) = each(expressions).last()?;
    let verdict = data.nested(NFTA_IMMEDIATE_DATA).nested(NFTA_DATA_VERDICT);
    match name.as_str() {
        "reject" => Some(Verdict::Drop),
        "target" => (data.text(NFTA_XT_NAME)? == "REJECT").then_some(Verdict::Drop),
        "immediate" => match verdict.be32(NFTA_VERDICT_CODE)?.cast_signed() {
            libc::NF_DROP => Some(Verdict::Drop),
            libc::NF_ACCEPT => Some(Verdict::Accept),
            libc::NFT_RETURN => Some(Verdict::Return),
            libc::NFT_JUMP => verdict.text(NFTA_VERDICT_CHAIN).map(Verdict::Jump),
            libc::NFT_GOTO => verdict.text(NFTA_VERDICT_CHAIN).map(Verdict::Goto),
            _ => None,
        },
        _ => None,
    }
}

/// nft and iptables compare a value right after they load it, so one register will do.
pub(super) fn fit(expressions: Attributes<'_>, packet: &Packet) -> Fit {
    let mut register = None;
    let step = |(name, data): (String, Attributes<'_>)| {
        let matches = match name.as_str() {
            "payload" | "meta" | "bitwise" | "ct" | "fib" | "numgen" => {
                register = load(&name, data, register.take(), packet);
                Some(true)
            }
            "cmp" => register.as_deref().and_then(|value| compare(value, data)),
            "range" => register.as_deref().and_then(|value| is_in_range(value, data)),
            "match" => iptables_match(data, packet),
            "counter" | "log" | "immediate" | "reject" | "target" => Some(true),
            _ => {
                register = None;
                None
            }
        };
        matches.map_or(Fit::Maybe, |matches| if matches { Fit::Yes } else { Fit::No })
    };
    each(expressions).map(step).min().unwrap_or(Fit::Yes)
}

fn value(data: Attributes<'_>, kind: u16) -> Option<&[u8]> {
    data.nested(kind).bytes(NFTA_DATA_VALUE)
}

fn load(
    name: &str,
    data: Attributes<'_>,
    last: Option<Vec<u8>>,
    packet: &Packet,
) -> Option<Vec<u8>> {
    match name {
        "payload" => {
            let (offset, length) = (data.be32(NFTA_PAYLOAD_OFFSET)?, data.be32(NFTA_PAYLOAD_LEN)?);
            packet.load(data.be32(NFTA_PAYLOAD_BASE)?, offset as usize, length as usize)
        }
        "meta" => match data.be32(NFTA_META_KEY)?.cast_signed() {
            libc::NFT_META_NFPROTO => Some(vec![packet.family()]),
            libc::NFT_META_L4PROTO => Some(vec![libc::IPPROTO_TCP as u8]),
            _ => None,
        },
        "bitwise" => {
            let masks = value(data, NFTA_BITWISE_MASK)?.iter().zip(value(data, NFTA_BITWISE_XOR)?);
            Some(last?.iter().zip(masks).map(|(byte, (mask, xor))| byte & mask ^ xor).collect())
        }
        _ => None,
    }
}

fn compare(register: &[u8], data: Attributes<'_>) -> Option<bool> {
    let wanted = value(data, NFTA_CMP_DATA)?;
    let order = register.get(..wanted.len())?.cmp(wanted);
    match data.be32(NFTA_CMP_OP)?.cast_signed() {
        libc::NFT_CMP_EQ => Some(order.is_eq()),
        libc::NFT_CMP_NEQ => Some(order.is_ne()),
        libc::NFT_CMP_LT => Some(order.is_lt()),
        libc::NFT_CMP_LTE => Some(order.is_le()),
        libc::NFT_CMP_GT => Some(order.is_gt()),
        libc::NFT_CMP_GTE => Some(order.is_ge()),
        _ => None,
    }
}

fn is_in_range(register: &[u8], data: Attributes<'_>) -> Option<bool> {
    let range = value(data, NFTA_RANGE_FROM_DATA)?..=value(data, NFTA_RANGE_TO_DATA)?;
    Some(
        range.contains(&register)
            == (data.be32(NFTA_RANGE_OP)?.cast_signed() == libc::NFT_RANGE_EQ),
    )
}

fn iptables_match(data: Attributes<'_>, packet: &Packet) -> Option<bool> {
    match data.text(NFTA_XT_NAME)?.as_str() {
        "comment" => Some(true),
        "tcp" => {
            // `struct xt_tcp`. Options, flags and negation are beyond us.
            let (ports, [0, 0, 0, 0, ..]) = data.bytes(NFTA_XT_INFO)?.split_first_chunk::<8>()?
            else {
                return None;
            };
            let [from_low, from_high, to_low, to_high] = ports.as_chunks().0 else { return None };
            let holds = |low: &[u8; 2], high: &[u8; 2], port: u16| {
                let range = u16::from_ne_bytes(*low)..=u16::from_ne_bytes(*high);
                (port != 0 || range == (0..=u16::MAX)).then(|| range.contains(&port))
            };
            match (
                holds(from_low, from_high, packet.from.port()),
                holds(to_low, to_high, packet.to.port()),
            ) {
                (Some(false), _) | (_, Some(false)) => Some(false),
                (from, to) => from.and(to),
            }
        }
        _ => None,
    }
}
