//! Tests the cluster's DNS through its Service, and tells the node's rules from the backends.

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};

use super::config::Config;
use super::finding::DnsFinding as Finding;
use super::health::Proxy;
use super::network::{Health, Network, Query};
use super::upstream::Upstream;
use crate::services::datagram::Reply;

/// On suspicion. Each query may go to another backend.
pub(super) const BURST: usize = 6;
/// A backend that is being shut down is silent in the rules for less than this.
const LONGER_THAN_SHUTDOWN: SignedDuration = SignedDuration::from_secs(10);
const MOST_BACKENDS: usize = 256;

/// What is known of the DNS Service.
#[derive(Debug, Default)]
pub(super) struct DnsService {
    pub(super) has_worked: bool,
    /// Whether the rules ever sent a query to a backend. A cache on the node, or Open vSwitch,
    /// answers with no such rule.
    was_translated: bool,
    /// The address of the API's Service, as the cluster's DNS last gave it.
    pub(super) api: Option<IpAddr>,
    /// The backends that have answered from this node, and from others.
    local: BTreeSet<IpAddr>,
    remote: BTreeSet<IpAddr>,
    upstream: Upstream,
    /// The last finding, and since when it has held.
    last: Option<(Finding, Timestamp)>,
    /// The last look did not meet the backend that the finding is about.
    was_missed: bool,
}

impl DnsService {
    /// Learns again what an `earlier` finding rested on, and no more: the node may have rebooted.
    pub(super) fn resume(&mut self, earlier: Finding, proxy: &mut Proxy) {
        match earlier {
            Finding::Untranslated { .. } => (self.has_worked, self.was_translated) = (true, true),
            Finding::ProxyStuck(pod) => {
                (self.has_worked, proxy.was_seen) = (true, true);
                self.remote.extend(pod);
            }
            Finding::Down { pod, .. } => _ = self.local.insert(pod),
            Finding::NoUpstream(pod) => {
                self.local.insert(pod);
                self.upstream.resume(pod);
            }
            Finding::NoBackend | Finding::Vacant(_) => {}
        }
    }

    pub(super) fn look(
        &mut self,
        network: &impl Network,
        proxy: &mut Proxy,
        (service, config): (IpAddr, &Config),
        now: Timestamp,
    ) -> io::Result<Option<Finding>> {
        let name = config.api_name();
        let is_suspect = self.last.is_some_and(|(it, _)| !matches!(it, Finding::NoUpstream(_)));
        let mut queries = network.ask(service, &vec![name.clone(); usize::from(!is_suspect)])?;
        let is_answered = queries.iter().all(|query| query.answer.is_some());
        if !is_answered && !self.has_worked {
            // Nothing says that this cluster has such a Service.
            let is_unknown = all_left_for(&queries, Some(service)) && !proxy.exists(network);
            if is_unknown || now < config.starting_until {
                return Ok(None);
            }
        }
        if !is_answered || is_suspect {
            queries.extend(network.ask(service, &vec![name.clone(); BURST])?);
        }
        for query in &queries {
            self.learn(network, proxy, service, query);
        }
        let has_answer = queries.iter().any(|query| query.answer.is_some());
        let found = match self.judge(network, proxy, service, &queries, now)? {
            None if !self.local.is_empty() && has_answer => {
                self.test_upstream(network, service, name, now)?
            }
            found => found,
        };
        Ok(self.keep(found, &queries, now))
    }

    fn learn(&mut self, network: &impl Network, proxy: &mut Proxy, service: IpAddr, query: &Query) {
        let Some(answer) = &query.answer else { return };
        if !std::mem::replace(&mut self.has_worked, true) {
            // So that it is missed if it stops.
            proxy.exists(network);
        }
        self.api = answer.addresses.iter().copied().find(|it| is_near(*it, service)).or(self.api);
        let Some(backend) = query.fate.left_for.filter(|it| *it != service) else { return };
        self.was_translated = true;
        if self.local.len() + self.remote.len() > MOST_BACKENDS {
            (self.local, self.remote) = Default::default();
        }
        if !self.local.contains(&backend) && !self.remote.contains(&backend) {
            let is_local = network.is_answered_here(query);
            if is_local { &mut self.local } else { &mut self.remote }.insert(backend);
        }
    }

    fn judge(
        &self,
        network: &impl Network,
        proxy: &mut Proxy,
        service: IpAddr,
        queries: &[Query],
        now: Timestamp,
    ) -> io::Result<Option<Finding>> {
        let (answered, failed): (Vec<_>, Vec<_>) =
            queries.iter().partition(|query| query.answer.is_some());
        let has_spare = !answered.is_empty();
        if !has_spare && all_left_for(queries, Some(service)) {
            let needs_rule = self.was_translated || !self.has_worked;
            return Ok(needs_rule.then_some(Finding::Untranslated { has_worked: self.has_worked }));
        }
        let is_dead = |pod: &IpAddr| {
            *pod != service && answered.iter().all(|query| query.fate.left_for != Some(*pod))
        };
        let dead: BTreeSet<_> =
            failed.iter().filter_map(|query| query.fate.left_for).filter(is_dead).collect();
        if has_spare && dead.is_empty() {
            return Ok(None);
        }
        // A backend that has never answered this node may be behind a NetworkPolicy.
        let has_answered = |pod: &IpAddr| self.local.contains(pod) || self.remote.contains(pod);
        let is_loss = dead.iter().any(has_answered)
            || !has_spare && (self.has_worked || network.proxy_health() == Health::Stuck);
        if is_loss && proxy.is_stuck(network) {
            return Ok(Some(Finding::ProxyStuck(dead.first().copied())));
        }
        if all_left_for(queries, None) && failed.iter().all(|it| it.fate.reply.is_refusal()) {
            return Ok(Some(match self.last {
                // Its readiness probe has caught up. The cause is the same.
                Some((down @ Finding::Down { has_spare: false, .. }, since))
                    if now.duration_since(since) > LONGER_THAN_SHUTDOWN =>
                {
                    down
                }
                _ => Finding::NoBackend,
            }));
        }
        let mut hostless = failed.iter().filter(|it| matches!(it.fate.reply, Reply::NoHost(_)));
        if let Some(pod) = hostless.find_map(|query| query.fate.left_for.filter(is_dead)) {
            let is_known = matches!(self.last, Some((Finding::Vacant(known), _)) if known == pod);
            return Ok((is_known || network.is_vacant(pod)?).then_some(Finding::Vacant(pod)));
        }
        // No NetworkPolicy stands between a node and its own pods.
        Ok(dead.intersection(&self.local).next().map(|&pod| Finding::Down { pod, has_spare }))
    }

    fn test_upstream(
        &mut self,
        network: &impl Network,
        service: IpAddr,
        own_name: String,
        now: Timestamp,
    ) -> io::Result<Option<Finding>> {
        let Some(pod) = self.upstream.look(network, service, &self.local, now)? else {
            return Ok(None);
        };
        if matches!(self.last, Some((Finding::NoUpstream(known), _)) if known == pod) {
            return Ok(Some(Finding::NoUpstream(pod)));
        }
        // The answer for the cluster's own name may have come from another backend.
        Ok(Some(match network.ask(pod, &[own_name])?.iter().any(|it| it.answer.is_some()) {
            true => Finding::NoUpstream(pod),
            false => Finding::Down { pod, has_spare: true },
        }))
    }

    /// A finding about one backend outlasts one look that the rules sent only to others.
    fn keep(
        &mut self,
        found: Option<Finding>,
        queries: &[Query],
        now: Timestamp,
    ) -> Option<Finding> {
        let last = self.last.map(|(finding, _)| finding);
        let is_unmet = |pod| queries.iter().all(|query| query.fate.left_for != Some(pod));
        self.was_missed = !self.was_missed
            && found.is_none()
            && last.and_then(Finding::backend).is_some_and(is_unmet);
        if !self.was_missed && found != last {
            self.last = found.map(|finding| (finding, now));
        }
        self.last.map(|(finding, _)| finding)
    }
}

fn all_left_for(queries: &[Query], destination: Option<IpAddr>) -> bool {
    queries.iter().all(|query| query.fate.left_for == destination)
}

/// Whether `address` may be a Service beside `service`. With a wrong domain, some server on the
/// internet may answer for the name, and its answer must not be dialled.
fn is_near(address: IpAddr, service: IpAddr) -> bool {
    match address {
        IpAddr::V4(it) if it.is_private() => true,
        IpAddr::V6(it) if it.is_unique_local() => true,
        _ => {
            let length = if service.is_ipv4() { 12 } else { 64 };
            crate::netlink::Prefix { ip: service, length }.contains(address)
        }
    }
}
