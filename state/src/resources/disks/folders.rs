//! Finds the folders that components write to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use firstfault_anatomy::{DataFolder, anatomy};
use firstfault_host::{Files, Invocation};
use jiff::{SignedDuration, Timestamp};

use super::eviction::Eviction;
use super::mounts::Mounts;
use crate::Machine;

/// A full disk may be why a component is gone, so its folders are watched for this long after.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(1);

/// A folder that a component writes to.
#[derive(Debug, Clone)]
pub(in crate::resources) struct Folder {
    pub(in crate::resources) component: &'static str,
    pub(in crate::resources) data: &'static DataFolder,
    /// On the host, and without links.
    pub(in crate::resources) path: PathBuf,
    /// The most bytes that its database may have, if it has one.
    pub(in crate::resources) quota: Option<u64>,
}

struct Known {
    /// The process whose settings were read. It does not read them again, so nor do we.
    process: Option<(u32, u64)>,
    last_seen: Timestamp,
    folders: Vec<Folder>,
    eviction: Option<Eviction>,
}

/// Every component's folders.
#[derive(Default)]
pub(super) struct Folders(BTreeMap<&'static str, Known>);

impl Folders {
    /// Says whether they have changed.
    pub(super) fn refresh(
        &mut self,
        machine: &Machine,
        mounts: &mut Mounts,
        now: Timestamp,
    ) -> bool {
        let (inventory, mut has_changed) = (machine.inventory(), false);
        let is_node = inventory.all().next().is_some();
        for (component, layout) in anatomy().layouts().filter(|(_, it)| !it.data.is_empty()) {
            let invocation = inventory.get(component);
            let is_used =
                |data: &&DataFolder| invocation.is_some() || is_node && data.on_every_node;
            let mut used = layout.data.iter().filter(is_used).peekable();
            let process = invocation.and_then(|it| it.process.as_ref());
            let process = process.map(|it| (it.pid, it.started));
            match self.0.get_mut(component) {
                _ if used.peek().is_none() => {}
                Some(known) if process.is_none() || process == known.process => {
                    known.last_seen = now
                }
                _ => {
                    let find = |data| find(machine, mounts, component, data, invocation);
                    let folders: Vec<_> = used.filter_map(find).collect();
                    let evicts = process.is_some() && folders.iter().any(|it| it.data.holds_pods);
                    let evicter = invocation.filter(|_| evicts);
                    let eviction = evicter.and_then(|it| Eviction::read(machine, mounts, it));
                    self.0.insert(component, Known { process, last_seen: now, folders, eviction });
                    has_changed = true;
                }
            }
        }
        let gone = self.0.extract_if(.., |_, it| now.duration_since(it.last_seen) > REMEMBERED);
        gone.count() > 0 || has_changed
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Folder> {
        self.0.values().flat_map(|known| &known.folders)
    }

    /// The kubelet's thresholds, if it was seen running and its settings could be read.
    pub(super) fn eviction(&self) -> Option<&Eviction> {
        self.0.values().find_map(|known| known.eviction.as_ref())
    }
}

fn find(
    machine: &Machine,
    mounts: &mut Mounts,
    component: &'static str,
    data: &'static DataFolder,
    invocation: Option<&Invocation>,
) -> Option<Folder> {
    let mut setting = |name: &'static str| setting(machine, mounts, invocation?, data, name);
    let quota = data.database.as_ref().and_then(|database| {
        // Zero stands for the default, and a negative number for no quota.
        match setting(&database.quota_flag).map_or(Ok(0), |bytes| bytes.parse()).ok()? {
            0 => Some(database.quota),
            bytes => Some(bytes),
        }
    });
    let path = data.flag.as_deref().and_then(setting).or_else(|| data.folder.clone());
    let mut path = PathBuf::from(path.filter(|path| path.starts_with('/'))?);
    let inventory = machine.inventory();
    let mut installed = inventory.installed.iter().filter(|it| it.program.component == component);
    if let Some(manifest) = installed.find_map(|it| it.manifest.clone()) {
        let (files, at, inside) = (machine.files.clone(), manifest.clone(), path.clone());
        path = mounts.call_at(&at, move || host_path(&files, &manifest, &inside)).unwrap_or(path);
    }
    Some(Folder { component, data, path: mounts.resolve(machine, &path), quota })
}

/// The value of the flag `name`, or else of that key in the component's settings file.
fn setting(
    machine: &Machine,
    mounts: &mut Mounts,
    invocation: &Invocation,
    data: &'static DataFolder,
    name: &'static str,
) -> Option<String> {
    if let Some(value) = invocation.flag(name) {
        return Some(value.to_owned());
    }
    let flag = data.file_flag.as_deref()?;
    let on_host = Invocation { files: machine.files.clone(), ..invocation.clone() };
    mounts.call_at(Path::new(invocation.flag(flag).unwrap_or("/etc")), move || {
        let (files, path) = (&on_host.files, on_host.file(flag)?);
        if path.ends_with(".toml") {
            return Some(files.toml(path)?.get(name)?.as_str()?.to_owned());
        }
        let value = &files.yaml(path)?[name];
        value.as_str().map(str::to_owned).or_else(|| Some(value.as_i64()?.to_string()))
    })
}

/// Where a static pod's `path` is on the host. After a restore of etcd, the two often differ.
fn host_path(files: &Files, manifest: &Path, path: &Path) -> Option<PathBuf> {
    let spec = &files.yaml(manifest)?["spec"];
    let mounts = spec["containers"][0]["volumeMounts"].as_vec()?.iter().filter_map(|mount| {
        Some((&mount["name"], path.strip_prefix(mount["mountPath"].as_str()?).ok()?))
    });
    let (name, rest) = mounts.min_by_key(|(_, rest)| rest.as_os_str().len())?;
    let volume = spec["volumes"].as_vec()?.iter().find(|volume| volume["name"] == *name)?;
    Some(Path::new(volume["hostPath"]["path"].as_str()?).join(rest))
}
