//! Where a node's components connect to, for one look at it.

use std::collections::BTreeSet;
use std::net::ToSocketAddrs;
use std::path::Path;

use firstfault_host::Files;
use firstfault_path::Hosts;
use firstfault_state::preflight::Plan;
use firstfault_state::{Destination, Machine};

use super::targets::Targets;
use crate::network::settings::Settings;

/// Tells `machine` of the destinations in the settings under `root`. It blocks.
///
/// Names get their addresses from `/etc/hosts` first, since the resolver may never answer, and
/// is not asked unless the machine may connect.
pub(crate) fn find_destinations(machine: &Machine, root: &Path, plan: Option<&Plan>) {
    let mut settings = Settings::default();
    settings.refresh(root);
    let configured: Vec<_> = settings.endpoints().cloned().collect();
    let needed = Targets::of(settings, root, plan).dependencies.into_iter();
    let needed = needed.filter(|it| !it.is_planned).flat_map(|it| it.endpoints);
    // A new node's settings are those of an earlier attempt.
    let endpoints = needed.chain(configured.into_iter().filter(|_| plan.is_none()));
    let hosts = Hosts::read(&Files::under(root));
    let known = endpoints.filter_map(|endpoint| {
        endpoint.destination(match endpoint.authority.ip() {
            Some(ip) => vec![ip],
            None => hosts.addresses(&endpoint.authority.host),
        })
    });
    let mut destinations = Vec::from_iter(known.collect::<BTreeSet<_>>());
    machine.set_destinations(destinations.as_slice().into());
    if !machine.may_connect {
        return;
    }
    for index in 0..destinations.len() {
        let Destination { host, port, addresses, .. } = &mut destinations[index];
        if addresses.is_empty() {
            let found = (host.as_str(), *port).to_socket_addrs().into_iter().flatten();
            addresses.extend(found.map(|address| address.ip()));
            machine.set_destinations(destinations.as_slice().into());
        }
    }
}
