//! Tells a wrong `clusterDNS` from a fault of the Service, by the address that it had before.

use std::io;
use std::net::IpAddr;

use firstfault_model::Severity;
use firstfault_state::Condition;

use super::config::Config;
use super::network::Network;

const FORMER: &str = "former";

/// A `clusterDNS` that worked until the setting was changed.
#[derive(Debug, Clone, Copy)]
pub(super) struct FormerDns(pub(super) IpAddr);

impl FormerDns {
    pub(super) fn of(earlier: &Condition) -> Option<Self> {
        earlier.facts.get(FORMER)?.parse().ok().map(Self)
    }

    /// The fault, if this address still answers, and no rule knows the present one.
    pub(super) fn look(
        self,
        network: &impl Network,
        config: &Config,
    ) -> io::Result<Option<Condition>> {
        let (Self(former), Some(present)) = (self, config.dns) else { return Ok(None) };
        let name = [config.api_name()];
        let mut queries = network.ask(present, &name)?.into_iter();
        if !queries.all(|it| it.answer.is_none() && it.fate.left_for == Some(present))
            || network.ask(former, &name)?.iter().all(|it| it.answer.is_none())
        {
            return Ok(None);
        }
        let text = format!("DNS queries to {present} get no answer, and those to {former} do");
        let condition = Condition::new("kubelet.cluster-dns-wrong", present.to_string(), text);
        let severity = (!config.is_loaded).then_some(Severity::Warning);
        Ok(Some(Condition { severity, ..condition.with(FORMER, former) }))
    }
}
