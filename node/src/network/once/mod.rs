//! Probes all that a node depends on, once, and side by side.

mod destinations;
mod targets;

use std::path::Path;

use firstfault_host::Files;
use firstfault_model::{Dial, Role, Terminal};
use firstfault_state::Purpose;
use firstfault_state::preflight::Plan;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::destinations::find_destinations;
use self::targets::{Dependency, Targets};
use super::outcomes::Outcomes;
use super::own_addresses;
use super::probe::{self, Probed};
use crate::background::on_own_thread;

/// How each dependency's probes went. One that could not tell is `None`.
pub(crate) struct Probes {
    node: String,
    purpose: Option<Purpose>,
    results: Vec<(Dependency, Vec<Option<Probed>>)>,
    unknown: Vec<String>,
}

/// What the probes mean.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) dials: Vec<Dial>,
    pub(crate) checked: Vec<String>,
    pub(crate) unchecked: Vec<String>,
}

impl Probes {
    /// Probes the endpoints of the node whose files are under `root`, until `deadline` at most.
    pub(crate) async fn run(
        node: &str,
        root: &Path,
        plan: Option<&Plan>,
        deadline: Instant,
    ) -> Self {
        let (folder, planned) = (root.to_owned(), plan.cloned());
        let read = on_own_thread(move || Targets::read(&folder, planned.as_ref()));
        let Targets { dependencies, unknown } = match timeout_at(deadline, read).await {
            Ok(Ok(targets)) => targets,
            _ => {
                let late = "endpoints: the settings were not read in time; is a mount hung?";
                Targets { unknown: vec![late.into()], ..Targets::default() }
            }
        };
        let probe_all = async |dependency: Dependency| {
            let image = dependency.images.first().map(String::as_str);
            let probes = dependency.endpoints.iter().map(|endpoint| {
                probe::probe_once(endpoint.clone(), image, Files::under(root), deadline)
            });
            let results = join_all(probes).await;
            (dependency, results)
        };
        let results = join_all(dependencies.into_iter().map(probe_all)).await;
        Self { node: node.to_owned(), purpose: plan.map(|plan| plan.purpose), results, unknown }
    }

    /// `present` names the images that the runtime already has, if that is known.
    pub(crate) fn judge(self, present: Option<&[String]>) -> Outcome {
        let mut outcome = Outcome { unchecked: self.unknown, ..Outcome::default() };
        let mut outcomes = Outcomes::new(self.node);
        let is_new_node = matches!(self.purpose, Some(Purpose::Init | Purpose::Join));
        for (dependency, results) in self.results {
            let Dependency { name, images, is_planned, .. } = dependency;
            let is_known = results.iter().all(Option::is_some);
            let mut results: Vec<_> = results.into_iter().flatten().collect();
            if results.iter().any(|result| result.failure.is_none()) {
                // A registry that only its mirror can reach is how a closed network is meant to be.
                results.retain(|result| result.failure.is_none() || result.endpoint.is_mirror);
            } else if !is_known || results.is_empty() {
                outcome.unchecked.push(format!("{name}: its probe gave no clear answer"));
                continue;
            }
            if let [Probed { failure: Some(failure), text, .. }] = &results[..]
                && (is_planned && !is_about_name(*failure) || is_new_node && is_idle(&results[0]))
            {
                outcome.unchecked.push(format!("{name}, which need not run yet: {text}"));
                continue;
            }
            let is_spare = match (self.purpose, present) {
                _ if images.is_empty() => false,
                (Some(Purpose::Upgrade), _) => false,
                (_, Some(present)) => images.iter().all(|image| is_among(image, present)),
                // A node that runs pods has its sandbox image.
                (purpose, None) => purpose.is_none(),
            };
            for result in results {
                let mut dial = outcomes.probed(explained(result), false, Instant::now());
                if is_spare && dial.failure.is_some() {
                    dial.has_fallback = true;
                    dial.finding.get_or_insert_with(|| "The next pull from it will fail.".into());
                }
                outcome.dials.push(dial);
            }
            if !outcome.checked.contains(&name) {
                outcome.checked.push(name);
            }
        }
        outcome.unchecked.dedup();
        outcome
    }
}

fn is_about_name(failure: Terminal) -> bool {
    matches!(failure, Terminal::NoSuchHost | Terminal::DnsFailure)
}

/// Whether it is a server of this machine's own that has not been started.
fn is_idle(result: &Probed) -> bool {
    let is_own = |ip: std::net::IpAddr| ip.is_loopback() || own_addresses().contains(&ip);
    result.failure == Some(Terminal::Refused)
        && result.endpoint.role == Role::Etcd
        && result.address.is_some_and(|address| is_own(address.ip()))
}

fn explained(result: Probed) -> Probed {
    let host = &result.endpoint.authority.host;
    let unresolved = result.failure.filter(|failure| is_about_name(*failure));
    let unresolved = unresolved.map(|_| format!("The name {host} does not resolve on this node."));
    let failure = match (result.failure, result.endpoint.role) {
        // Only a registry has a cause for this. Any other's would be taken for the cluster's DNS.
        (Some(Terminal::DnsFailure), Role::Apiserver | Role::Etcd) => Some(Terminal::NoSuchHost),
        (failure, _) => failure,
    };
    Probed { failure, finding: result.finding.clone().or(unresolved), ..result }
}

/// An `image` with no tag stands for any of its tags.
fn is_among(image: &str, present: &[String]) -> bool {
    let mut endings = present.iter().filter_map(|name| name.strip_prefix(image));
    endings.any(|ending| ending.is_empty() || ending.starts_with(':'))
}
