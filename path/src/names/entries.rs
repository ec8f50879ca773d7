//! Whether `/etc/hosts` sends a component to an address that its server does not have.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use firstfault_model::Cut;
use firstfault_state::Condition;

use super::hosts::PATH;
use crate::addressing::{Context, is_own};
use crate::dns::{self, RecordType};
use crate::servers::Server;

const DNS_TIMEOUT: Duration = Duration::from_millis(300);
/// Each may take a second, and one look must stay short.
const MOST_TRIALS: usize = 2;

#[derive(Default)]
pub(super) struct Entries(BTreeMap<(String, u16), NamedServer>);

/// What is known of a server that is dialled by name.
#[derive(Default)]
struct NamedServer {
    /// The addresses that it last had with no doubt about them.
    trusted: Vec<IpAddr>,
    is_failing: bool,
}

impl Entries {
    pub(super) fn look(&mut self, look: &Context<'_>, dns: Option<SocketAddr>) -> Vec<Condition> {
        let (mut before, mut found, mut trials) = (std::mem::take(&mut self.0), Vec::new(), 0);
        for server in look.servers.iter().filter(|it| it.is_in_hosts || it.needs_dns()) {
            let key = (server.host.clone(), server.port);
            let mut entry = before.remove(&key).unwrap_or_default();
            let is_suspect = server.is_in_hosts
                && (look.is_only_one()
                    || entry.is_failing
                    || !entry.trusted.is_empty() && entry.trusted != server.addresses
                    || server.addresses.iter().any(|ip| look.is_unreached(server.at(*ip))));
            if !is_suspect {
                entry = NamedServer { trusted: server.addresses.clone(), is_failing: false };
            } else if trials < MOST_TRIALS {
                trials += 1;
                found.extend(entry.trial(look, server, dns));
            }
            self.0.insert(key, entry);
        }
        found
    }
}

impl NamedServer {
    fn trial(
        &mut self,
        look: &Context<'_>,
        server: &Server,
        dns: Option<SocketAddr>,
    ) -> Option<Condition> {
        let connect = |ip: &IpAddr| look.connect(server.at(*ip));
        let failures: Option<Vec<io::Error>> =
            server.addresses.iter().map(|ip| connect(ip)?.err()).collect();
        self.is_failing = failures.is_some();
        let Some(failures) = failures else {
            self.trusted.clone_from(&server.addresses);
            return None;
        };
        let (host, ip) = (&server.host, *server.addresses.first()?);
        // A node's own address for its own API server is right, even while that is down.
        if is_own(ip) && self.trusted == server.addresses {
            return None;
        }
        let working = |others: &[IpAddr]| {
            let mut others = others.iter().filter(|other| !server.addresses.contains(other));
            others.next().copied().filter(|other| connect(other).is_some_and(|it| it.is_ok()))
        };
        let kind = if ip.is_ipv4() { RecordType::A } else { RecordType::Aaaa };
        let answer = dns.and_then(|dns| dns::query(dns, host, kind, DNS_TIMEOUT).ok());
        let by_dns = answer.and_then(|answer| working(&answer.addresses));
        let former = by_dns.is_none().then(|| working(&self.trusted)).flatten();

        let text = format!("{PATH} gives {ip} for {host}; a connect there: {}", failures.first()?);
        // With nothing better known here, only the collector can tell, from what other nodes reach.
        let is_hint = by_dns.or(former).is_none();
        let condition = Condition { is_hint, ..Condition::new("dns.stale-hosts", host, text) }
            .cutting(Cut::to(ip).in_role(server.role))
            .cutting(Cut::to(host).in_role(server.role))
            .with("ip", ip)
            .with_some("dns", by_dns)
            .with_some("former", former);
        (!is_hint || server.is_clusters()).then_some(condition)
    }
}
