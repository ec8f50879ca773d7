//! The cluster's DNS Service, as the kubelet gives it to pods.

use std::net::IpAddr;
use std::path::PathBuf;

use firstfault_anatomy::anatomy;
use firstfault_host::{Invocation, Kind, strings, uptime};
use firstfault_state::Machine;
use jiff::{SignedDuration, Timestamp};

const USUAL_DOMAIN: &str = "cluster.local";
/// A node that booted or joined this recently may still wait for its images.
const STARTING: SignedDuration = SignedDuration::from_mins(5);
/// How well the start of a process is known.
const START_PRECISION: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Config {
    pub(super) dns: Option<IpAddr>,
    pub(super) domain: String,
    /// Whether the kubelet has started since its files were written.
    pub(super) is_loaded: bool,
    /// Until then, what has never worked is no fault.
    pub(super) starting_until: Timestamp,
}

impl Config {
    /// A flag beats the files, and a later file an earlier one.
    pub(super) fn read(machine: &Machine, now: Timestamp) -> Self {
        let (inventory, files) = (machine.inventory(), &machine.files);
        let kubelet = inventory.running.iter().find(|it| it.program.kind == Kind::Kubelet);
        let flag = |name| kubelet.and_then(|it| it.flag(name));
        let paths = paths(machine, kubelet);
        let documents: Vec<_> = paths.iter().rev().filter_map(|path| files.yaml(path)).collect();

        let listed = || documents.iter().find_map(|it| strings(&it["clusterDNS"]).next());
        let dns = flag("cluster-dns").and_then(|all| all.split(',').next()).or_else(listed);
        let named = || documents.iter().find_map(|it| it["clusterDomain"].as_str());
        let domain = flag("cluster-domain").or_else(named).filter(|it| !it.is_empty());

        let written = paths.iter().filter_map(|path| files.metadata(path).ok()?.modified().ok());
        let written = written.filter_map(|time| Timestamp::try_from(time).ok()).max();
        let age = kubelet.and_then(|it| it.process.as_ref()?.age(&machine.kernel));
        let booted = now - uptime(&machine.kernel).unwrap_or_default();
        Self {
            dns: dns.and_then(|address| address.trim().parse().ok()),
            domain: domain.unwrap_or(USUAL_DOMAIN).to_owned(),
            is_loaded: age.is_some_and(|age| written <= Some(now - age + START_PRECISION)),
            starting_until: written.into_iter().fold(booted, Ord::max).min(now) + STARTING,
        }
    }

    /// A name that the cluster's DNS always has.
    pub(super) fn api_name(&self) -> String {
        format!("kubernetes.default.svc.{}", self.domain)
    }
}

fn paths(machine: &Machine, kubelet: Option<&Invocation>) -> Vec<PathBuf> {
    if let Some(kubelet) = kubelet {
        return kubelet.config_files().collect();
    }
    let with_drop_ins =
        |place| [place].map(PathBuf::from).into_iter().chain(machine.files.list_of(place, "conf"));
    anatomy().all(|layout| &layout.kubelet_configs).flat_map(with_drop_ins).collect()
}
