//! Who changed the firewall. What the cluster's own programs rewrite all day is left out.

use std::collections::BTreeSet;
use std::io;

use firstfault_anatomy::anatomy;
use jiff::Timestamp;
use rustix::net::netlink::NETFILTER;

use super::expression::{self, Verdict};
use super::tables::{Chain, ChainName, kind, parse_rule, split};
use crate::netlink::{Message, Socket};
use crate::routes::{Author, Change, Object};

const NEW_CHAIN: u16 = kind(libc::NFT_MSG_NEWCHAIN);
const NEW_RULE: u16 = kind(libc::NFT_MSG_NEWRULE);
const DELETED_RULE: u16 = kind(libc::NFT_MSG_DELRULE);
/// It ends each transaction.
const NEW_GENERATION: u16 = kind(libc::NFT_MSG_NEWGEN);
const NFTA_GEN_PROC_PID: u16 = 2;
const NFTA_GEN_PROC_NAME: u16 = 3;
const MOST_CHAINS: usize = 4;

/// The chains that the transaction under way has changed.
#[derive(Default)]
pub(crate) struct Transactions(BTreeSet<ChainName>);

impl Transactions {
    /// It fails without `CAP_NET_ADMIN`.
    pub(crate) fn subscribe() -> io::Result<Socket> {
        Socket::subscribe(Some(NETFILTER), &[libc::NFNLGRP_NFTABLES.cast_unsigned()])
    }

    /// The changes of the transaction that `message` ends, if it does.
    pub(crate) fn read(&mut self, message: &Message<'_>, time: Timestamp) -> Vec<Change> {
        if message.kind != NEW_GENERATION {
            let is_full = self.0.len() >= MOST_CHAINS;
            self.0.extend(changed_filter(message).filter(|_| !is_full));
            return Vec::new();
        }
        let author = split(message.body).and_then(|(_, attributes)| {
            let name = attributes.text(NFTA_GEN_PROC_NAME);
            Some(Author { pid: attributes.be32(NFTA_GEN_PROC_PID)?, name })
        });
        let change = |chain: ChainName| Change {
            what: format!("the firewall's {chain} was changed"),
            object: Object::Chain(chain.to_string()),
            is_loss: false,
            time,
            author: author.clone(),
        };
        std::mem::take(&mut self.0).into_iter().map(change).collect()
    }

    /// Forgets a transaction whose end was lost, so that it is not put down to the next author.
    pub(crate) fn abandon(&mut self) {
        self.0.clear();
    }
}

/// The chain in which `message` changes what is let through.
fn changed_filter(message: &Message<'_>) -> Option<ChainName> {
    let is_nodes = |name: &ChainName| {
        let is_managed = |it: &String| name.table.starts_with(it) || name.chain.starts_with(it);
        !anatomy().common.managed_chains.iter().any(is_managed)
    };
    match message.kind {
        NEW_CHAIN => {
            Chain::parse(message.body).filter(|it| it.drops).map(|it| it.name).filter(is_nodes)
        }
        NEW_RULE | DELETED_RULE => {
            let (name, expressions) =
                parse_rule(message.body).filter(|(name, _)| is_nodes(name))?;
            matches!(expression::verdict(expressions)?, Verdict::Accept | Verdict::Drop)
                .then_some(name)
        }
        _ => None,
    }
}
