//! Network and FUSE mounts that a component does not write to, but walks into.

use std::collections::BTreeSet;
use std::path::Path;

use firstfault_anatomy::anatomy;

use super::caller::{NoAnswer, TIMEOUT};
use super::mounts::Mounts;
use super::table::Mount;
use super::{Filesystem, hung};
use crate::resources::consumers::pod_name;
use crate::resources::text::is_plain;
use crate::{Condition, Machine, Mode};

/// They take turns, so the cost does not grow with the pods.
const MOUNTS_PER_LOOK: usize = 4;
/// One dead server can hang any number of mounts, and a few are enough to tell of it.
const MOST_STUCK_THREADS: usize = 8;

#[derive(Default)]
pub(super) struct RemoteMounts {
    /// One for each device, and whether it holds a component's settings and not a pod's volume.
    mounts: Vec<(Mount, bool)>,
    next: usize,
    hung: Vec<(Mount, Condition)>,
}

impl RemoteMounts {
    pub(super) fn select(&mut self, machine: &Machine, table: &[Mount], used: &[Filesystem]) {
        let folders = || used.iter().flat_map(|filesystem| &filesystem.folders);
        let settings = || anatomy().all(|it| &it.settings).chain(anatomy().all(|it| &it.manifests));
        let mut devices: BTreeSet<_> = used.iter().map(|it| &it.mount.device).collect();
        // A question to a network filesystem goes to its server.
        let may_ask = |it: &&Mount| it.can_hang() && (machine.may_connect || !it.is_network());
        let select = table.iter().filter(may_ask).filter_map(|mount| {
            let point = &mount.point;
            let is_volume = folders().any(|(folder, _)| point.starts_with(&folder.path));
            let has_settings =
                settings().any(|it| Path::new(it).starts_with(point) || point.starts_with(it));
            let is_used = is_volume || has_settings && !used.is_empty();
            (is_used && devices.insert(&mount.device)).then(|| (mount.clone(), has_settings))
        });
        self.mounts = select.collect();
        self.hung.retain(|(mount, _)| table.contains(mount));
    }

    /// Those that are hung.
    pub(super) fn look(&mut self, machine: &Machine, mounts: &mut Mounts) -> Vec<Condition> {
        self.hung.retain(|(mount, _)| is_hung(machine, mounts, mount));
        let turns = if machine.mode == Mode::Once { usize::MAX } else { MOUNTS_PER_LOOK };
        for _ in 0..turns.min(self.mounts.len()) {
            self.next = (self.next + 1) % self.mounts.len();
            let (mount, has_settings) = &self.mounts[self.next];
            let may_call = *has_settings || mounts.caller.stuck_threads() < MOST_STUCK_THREADS;
            let is_known = self.hung.iter().any(|(it, _)| mount.point.starts_with(&it.point));
            if may_call && !is_known && is_hung(machine, mounts, mount) {
                let condition =
                    if *has_settings { hung(mount) } else { hung_volume(machine, mount) };
                self.hung.push((mount.clone(), condition));
                // Each takes a whole timeout.
                break;
            }
        }
        self.hung.iter().map(|(_, condition)| condition.clone()).collect()
    }
}

/// An error is an answer. The kubelet deals with a volume that gives one.
fn is_hung(machine: &Machine, mounts: &mut Mounts, mount: &Mount) -> bool {
    let path = machine.files.outside(&mount.point);
    mounts.call(mount, move || drop(rustix::fs::statvfs(path))) == Err(NoAnswer::Hung)
}

fn hung_volume(machine: &Machine, mount: &Mount) -> Condition {
    let names = mount.point.iter().skip(1).map_while(|it| it.to_str().filter(|it| is_plain(it)));
    let names: Vec<_> = names.collect();
    let point = format!("/{}", names.join("/"));
    let kind = mount.kind.split('.').next().unwrap_or_default();
    let text = format!("statfs of {point} ({kind}) has not returned in {} s", TIMEOUT.as_secs());
    let condition = Condition::new("host.volume-hung", point, text).with("type", kind);
    let uid = names.iter().skip_while(|name| **name != "pods").nth(1);
    match uid.and_then(|uid| pod_name(machine, uid)) {
        Some(pod) => condition.with("pod", pod),
        None => condition,
    }
}
