//! Reads chains and rules from the kernel, one chain at a time: kube-proxy may have very many.

use std::fmt;
use std::io;

use rustix::net::netlink::NETFILTER;

use super::Packet;
use super::expression::{self, Fit, Verdict};
use crate::netlink::{Attributes, Socket, with_attribute};

/// The table's name is the first attribute of a table, a chain and a rule.
const NFTA_TABLE: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_CHAIN_POLICY: u16 = 5;
const NFTA_CHAIN_TYPE: u16 = 7;
const NFTA_HOOK_HOOKNUM: u16 = 1;
const NFTA_HOOK_PRIORITY: u16 = 2;
const NFTA_RULE_CHAIN: u16 = 2;
const NFTA_RULE_HANDLE: u16 = 3;
const NFTA_RULE_EXPRESSIONS: u16 = 4;
/// A walk through more chains than this is given up.
const MOST_CHAINS: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChainName {
    family: u8,
    pub(super) table: String,
    pub(super) chain: String,
}

/// A chain that a hook leads to.
pub(super) struct Chain {
    pub(super) name: ChainName,
    hook: i32,
    priority: i32,
    /// Its policy is to drop.
    pub(super) drops: bool,
}

/// A rule that may match a packet, and then decides where it goes.
pub(super) struct Rule {
    pub(super) handle: u64,
    pub(super) fit: Fit,
    pub(super) verdict: Verdict,
}

pub(super) struct Tables {
    socket: Socket,
    chains_read: usize,
}

/// The netlink message type of one of nftables' messages.
pub(super) const fn kind(message: i32) -> u16 {
    (libc::NFNL_SUBSYS_NFTABLES << 8 | message) as u16
}

/// A message's family and attributes.
pub(super) fn split(body: &[u8]) -> Option<(u8, Attributes<'_>)> {
    let (&[family, ..], rest) = body.split_first_chunk::<4>()?;
    Some((family, Attributes(rest)))
}

/// The chain that a rule is in, and its expressions.
pub(super) fn parse_rule(body: &[u8]) -> Option<(ChainName, Attributes<'_>)> {
    let name = ChainName::parse(body, NFTA_RULE_CHAIN)?;
    Some((name, split(body)?.1.nested(NFTA_RULE_EXPRESSIONS)))
}

impl Tables {
    pub(super) fn open() -> io::Result<Self> {
        Ok(Self { socket: Socket::open(Some(NETFILTER))?, chains_read: 0 })
    }

    /// The filters that `packet` passes, in order.
    pub(super) fn base_chains(&mut self, packet: &Packet) -> io::Result<Vec<Chain>> {
        let families = [packet.family(), libc::NFPROTO_INET as u8];
        let is_passed = |chain: &Chain| {
            families.contains(&chain.name.family) && packet.hooks().contains(&chain.hook)
        };
        let parse = |body: &[u8]| Chain::parse(body).filter(is_passed);
        let mut chains = self.socket.dump(kind(libc::NFT_MSG_GETCHAIN), &[0; 4], parse)?;
        chains.sort_by_key(|chain| (chain.hook, chain.priority));
        Ok(chains)
    }

    pub(super) fn rules(&mut self, chain: &ChainName, packet: &Packet) -> io::Result<Vec<Rule>> {
        self.chains_read += 1;
        if self.chains_read > MOST_CHAINS {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let text = |name: &str| [name.as_bytes(), &[0]].concat();
        let request = with_attribute(&[chain.family, 0, 0, 0], NFTA_TABLE, text(&chain.table));
        let request = with_attribute(&request, NFTA_RULE_CHAIN, text(&chain.chain));
        self.socket.dump(kind(libc::NFT_MSG_GETRULE), &request, |body| {
            let (_, expressions) = parse_rule(body)?;
            Some(Rule {
                handle: u64::from_be_bytes(split(body)?.1.array(NFTA_RULE_HANDLE)?),
                verdict: expression::verdict(expressions)?,
                fit: Some(expression::fit(expressions, packet)).filter(|fit| *fit > Fit::No)?,
            })
        })
    }
}

impl Chain {
    /// `None` unless it is a filter on a hook.
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let (_, attributes) = split(body)?;
        let hook = attributes.nested(NFTA_CHAIN_HOOK);
        attributes.text(NFTA_CHAIN_TYPE).filter(|kind| kind != "nat")?;
        Some(Self {
            name: ChainName::parse(body, NFTA_CHAIN_NAME)?,
            hook: hook.be32(NFTA_HOOK_HOOKNUM)?.cast_signed(),
            priority: hook.be32(NFTA_HOOK_PRIORITY)?.cast_signed(),
            drops: attributes.be32(NFTA_CHAIN_POLICY)?.cast_signed() == libc::NF_DROP,
        })
    }
}

impl ChainName {
    fn parse(body: &[u8], name: u16) -> Option<Self> {
        let (family, attributes) = split(body)?;
        Some(Self { family, table: attributes.text(NFTA_TABLE)?, chain: attributes.text(name)? })
    }

    /// Another chain of its table.
    pub(super) fn beside(&self, chain: &str) -> Self {
        Self { chain: chain.to_owned(), ..self.clone() }
    }
}

impl fmt::Display for ChainName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let family = match self.family.into() {
            libc::NFPROTO_INET => "inet",
            libc::NFPROTO_IPV4 => "ip",
            libc::NFPROTO_IPV6 => "ip6",
            libc::NFPROTO_BRIDGE => "bridge",
            libc::NFPROTO_ARP => "arp",
            _ => "netdev",
        };
        write!(f, "table {family} {}, chain {}", self.table, self.chain)
    }
}
