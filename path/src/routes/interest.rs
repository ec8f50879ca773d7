//! Picks the kernel's notifications that concern a node's ways to its servers.

use std::collections::BTreeMap;
use std::net::IpAddr;

use jiff::Timestamp;

use super::change::route_name;
use super::{Change, Object};
use crate::netlink::{Address, Link, Message, Route, RouteKind, Rule};

/// What is followed. A pod's link, route and rule are none of it.
#[derive(Debug, Default)]
pub(super) struct Interest {
    pub(super) destinations: Vec<IpAddr>,
    /// The links that lead to them, by index, as last seen.
    pub(super) links: BTreeMap<u32, Link>,
    /// The addresses of those links.
    pub(super) addresses: Vec<Address>,
}

impl Interest {
    pub(super) fn change(&mut self, message: &Message<'_>, time: Timestamp) -> Option<Change> {
        let is_loss = matches!(
            message.kind,
            libc::RTM_DELROUTE | libc::RTM_DELRULE | libc::RTM_DELADDR | libc::RTM_DELLINK
        );
        let (object, is_loss, what) = match message.kind {
            libc::RTM_NEWROUTE | libc::RTM_DELROUTE => {
                self.route(&Route::parse(message.body)?, is_loss)
            }
            libc::RTM_NEWRULE | libc::RTM_DELRULE => {
                self.rule(&Rule::parse(message.body)?, is_loss)
            }
            libc::RTM_NEWADDR | libc::RTM_DELADDR => {
                self.address(Address::parse(message.body)?, is_loss)
            }
            // A bridge tells of its ports in the same words, under a family of its own.
            libc::RTM_NEWLINK | libc::RTM_DELLINK if message.body.first() == Some(&0) => {
                self.link(Link::parse(message.body)?, is_loss)
            }
            _ => None,
        }?;
        Some(Change { object, is_loss, what, time, author: None })
    }

    fn route(&self, route: &Route, is_loss: bool) -> Option<(Object, bool, String)> {
        if matches!(route.kind, RouteKind::Local | RouteKind::Other)
            || !self.destinations.iter().any(|ip| route.destination.contains(*ip))
        {
            return None;
        }
        let kind = route.kind.refusal().map(|kind| format!("{kind} ")).unwrap_or_default();
        let via = route.gateway.map(|ip| format!(" via {ip}")).unwrap_or_default();
        let table = match route.table {
            Route::MAIN_TABLE => String::new(),
            table => format!(" in table {table}"),
        };
        let name = route_name(route.destination);
        let what = format!("the {kind}{name}{via}{table} was {}", verb(is_loss));
        Some((Object::Route(route.destination), is_loss, what))
    }

    fn rule(&self, rule: &Rule, is_loss: bool) -> Option<(Object, bool, String)> {
        let is_from_here = rule.from.length == 0
            || self.addresses.iter().any(|address| rule.from.contains(address.prefix.ip));
        let is_to_server = self.destinations.iter().any(|ip| rule.to.contains(*ip));
        let what = || format!("the policy rule \"{rule}\" was {}", verb(is_loss));
        (!rule.is_selective && is_from_here && is_to_server)
            .then(|| (Object::Rule(rule.priority), is_loss, what()))
    }

    fn address(&mut self, address: Address, is_loss: bool) -> Option<(Object, bool, String)> {
        let link = self.links.get(&address.link).filter(|_| address.is_global)?;
        let (prefix, was_held) = (address.prefix, self.addresses.contains(&address));
        // A lease that is renewed is told of as a new address.
        if was_held && !is_loss {
            return None;
        }
        self.addresses.retain(|held| held.prefix != prefix);
        self.addresses.extend((!is_loss).then_some(address));
        let how = if is_loss { "removed from" } else { "added to" };
        let what = format!("the address {prefix} was {how} {}", link.name);
        Some((Object::Address(prefix.ip), is_loss, what))
    }

    fn link(&mut self, link: Link, is_gone: bool) -> Option<(Object, bool, String)> {
        let before = std::mem::replace(self.links.get_mut(&link.index)?, link.clone());
        let (is_loss, how) = match () {
            () if is_gone => (true, "was removed".to_owned()),
            () if before.is_up && !link.is_up => (true, "was set down".to_owned()),
            () if !before.is_up && link.is_up => (false, "was set up".to_owned()),
            () if before.has_carrier && !link.has_carrier => (true, "lost its carrier".to_owned()),
            () if !before.has_carrier && link.has_carrier => (false, "got its carrier".to_owned()),
            () if before.mtu != link.mtu => {
                (false, format!("went from MTU {} to {}", before.mtu, link.mtu))
            }
            () => return None,
        };
        Some((Object::Link(link.index), is_loss, format!("the link {} {how}", link.name)))
    }
}

fn verb(is_loss: bool) -> &'static str {
    if is_loss { "removed" } else { "added" }
}
