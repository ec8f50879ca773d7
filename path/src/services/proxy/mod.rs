//! Tests the two Services that every cluster has: its DNS and its API.

mod api;
mod config;
mod dns;
mod finding;
mod former;
mod health;
mod network;
#[cfg(test)]
mod tests;
mod upstream;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{env, io};

use firstfault_model::Cut;
use firstfault_state::{CannotTell, Check, Condition, Inventory, Machine};
use jiff::Timestamp;

use self::api::ApiService;
use self::config::Config;
use self::dns::DnsService;
use self::finding::DnsFinding;
use self::former::FormerDns;
use self::health::Proxy;
use self::network::Network;
use super::{PERIOD, SUSPICIOUS_PERIOD, is_in_cluster};

const API_PORT: u16 = 443;

#[derive(Default)]
pub(super) struct Services {
    /// The settings are read again with the inventory, which follows the node's changes.
    inventory: Weak<Inventory>,
    /// `None` on a machine that is no node.
    config: Option<Config>,
    tests: Tests,
    is_suspicious: bool,
    /// It has faults from before a restart, and has not seen the DNS Service work or fail since.
    is_resuming: bool,
}

impl Check for Services {
    fn name(&self) -> &'static str {
        "services"
    }

    fn period(&self) -> Duration {
        if self.is_suspicious { SUSPICIOUS_PERIOD } else { PERIOD }
    }

    fn resume(&mut self, earlier: &[Condition]) {
        self.tests.resume(earlier);
        self.is_resuming = !earlier.is_empty();
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        if !machine.may_connect {
            return Ok(Vec::new());
        }
        let inventory = Arc::downgrade(&machine.inventory());
        if self.is_suspicious || self.config.is_none() || !self.inventory.ptr_eq(&inventory) {
            self.inventory = inventory;
            self.configure(is_in_cluster(machine).then(|| Config::read(machine, now)));
        }
        let found = self
            .config
            .as_ref()
            .map(|config| self.tests.run(machine, config, api_service_of_pod(machine), now));
        let found = found.transpose().map_err(|error| {
            CannotTell::Blind(format!("cannot send a probe to a Service: {error}"))
        })?;
        let found = found.unwrap_or_default();
        self.is_suspicious = !found.is_empty();
        let is_starting = self.config.as_ref().is_some_and(|it| now < it.starting_until);
        self.is_resuming &= is_starting && found.is_empty() && !self.tests.dns.has_worked;
        if self.is_resuming {
            return Err(CannotTell::Yet);
        }
        Ok(found.into_iter().map(|it| Condition { since: Some(now), ..it }).collect())
    }
}

impl Services {
    fn configure(&mut self, config: Option<Config>) {
        let dns = config.as_ref().map(|it| it.dns);
        if let Some(before) = self.config.as_ref().filter(|before| Some(before.dns) != dns) {
            let former = self.tests.former_after(before).filter(|_| config.is_some());
            self.tests = Tests { former, ..Tests::default() };
        }
        self.config = config;
    }
}

#[derive(Debug, Default)]
struct Tests {
    proxy: Proxy,
    dns: DnsService,
    api: ApiService,
    former: Option<FormerDns>,
}

impl Tests {
    /// The last `clusterDNS` that worked, once the one in `config` is replaced.
    fn former_after(&self, config: &Config) -> Option<FormerDns> {
        config.dns.filter(|_| self.dns.has_worked).map(FormerDns).or(self.former)
    }

    fn resume(&mut self, earlier: &[Condition]) {
        self.former = earlier.iter().find_map(FormerDns::of);
        for condition in earlier {
            // Only the API's Service is named with its port.
            if condition.subject.parse::<SocketAddr>().is_ok() {
                self.api.has_worked = true;
            } else if let Some(finding) = DnsFinding::of(condition) {
                self.dns.resume(finding, &mut self.proxy);
            }
        }
    }

    fn run(
        &mut self,
        network: &impl Network,
        config: &Config,
        api: Option<SocketAddr>,
        now: Timestamp,
    ) -> io::Result<Vec<Condition>> {
        if let Some(former) = self.former.filter(|_| !self.dns.has_worked)
            && let Some(wrong) = former.look(network, config)?
        {
            return Ok(vec![wrong]);
        }
        let dns = match config.dns {
            Some(service) => {
                self.dns.look(network, &mut self.proxy, (service, config), now)?.zip(config.dns)
            }
            None => None,
        };
        let mut found = Vec::from_iter(dns.map(|(finding, service)| finding.condition(service)));
        let Some(api) = api.or(self.dns.api.map(|ip| (ip, API_PORT).into())) else {
            return Ok(found);
        };
        // CNI agents dial that address.
        let cutting_api = |it: Condition| it.cutting(Cut::to(api.ip()));
        if dns.is_some_and(|(finding, _)| finding.is_in_rules()) {
            return Ok(found.into_iter().map(cutting_api).collect());
        }
        let should_work = self.dns.has_worked && now >= config.starting_until;
        let finding = self.api.look(network, &mut self.proxy, (api, should_work), now)?;
        found.extend(finding.map(|it| cutting_api(it.condition(api))));
        Ok(found)
    }
}

/// The API's Service, which the kubelet names to every pod, if this is a pod that watches its node.
pub(super) fn api_service_of_pod(machine: &Machine) -> Option<SocketAddr> {
    let variable = |name| env::var(name).ok();
    let ip = variable("KUBERNETES_SERVICE_HOST")?.parse().ok()?;
    let port = variable("KUBERNETES_SERVICE_PORT")?.parse().ok()?;
    (machine.files.outside("/") != Path::new("/")).then_some(SocketAddr::new(ip, port))
}
