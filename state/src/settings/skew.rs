//! Releases of this node's components that Kubernetes does not support together.

use std::collections::BTreeMap;
use std::path::PathBuf;

use firstfault_anatomy::anatomy;

use super::cache::{Cached, Reader};
use super::kubelet::{KUBELET, Kubelet};
use super::release::Release;
use super::tracked::Seen;
use crate::{Condition, Inventory, Machine};

const CAUSE: &str = "config.version-skew-unsupported";
const APISERVER: &str = "kube-apiserver";

/// Where a component's release is written.
#[derive(Clone, PartialEq)]
enum Source {
    Manifest(PathBuf),
    Program(String),
}

/// Goes by what is installed, so it warns before the restart that would start a wrong release.
#[derive(Default)]
pub(super) struct Skew {
    /// Kept while a component is down, so that a restart does not end the warning.
    sources: BTreeMap<&'static str, Source>,
    found: Cached<Vec<Condition>, BTreeMap<&'static str, Source>>,
}

impl Skew {
    pub(super) fn look(&mut self, machine: &Machine) -> Vec<Condition> {
        let inventory = machine.inventory();
        let bound = anatomy().components.iter().filter(|(_, it)| it.may_lag.is_some());
        for name in bound.map(|(name, _)| *name).chain([APISERVER]) {
            self.sources.extend(source(&inventory, name).map(|source| (name, source)));
        }
        let sources = &self.sources;
        self.found.get(&machine.files, sources.clone(), |reader| compare(reader, sources)).clone()
    }
}

/// A condition if the kubelet's program was replaced with one so far from the running release that
/// no API server supports both. This needs no API server on the node.
pub(super) fn of_replaced(kubelet: &Seen<Kubelet>) -> Option<Condition> {
    let (running, installed) = (kubelet.current.as_ref()?.release?, kubelet.next.release?);
    let may_lag = anatomy().components.get(KUBELET)?.may_lag?;
    (running.0.abs_diff(installed.0) > may_lag).then(|| {
        let text = format!("kubelet {running} runs, and {installed} is installed");
        let found = Condition::new(CAUSE, "kubelet program", text).of(KUBELET);
        found.with("release", installed).with("running_release", running)
    })
}

fn source(inventory: &Inventory, name: &str) -> Option<Source> {
    let installed = inventory.installed.iter().filter(|it| it.program.component == name);
    let manifest = installed.filter_map(|it| it.manifest.clone()).next().map(Source::Manifest);
    manifest
        .or_else(|| Some(Source::Program(inventory.process_of(name)?.arguments.first()?.clone())))
}

fn compare(reader: &mut Reader<'_>, sources: &BTreeMap<&str, Source>) -> Vec<Condition> {
    let mut release = |source: &Source| match source {
        Source::Program(path) => Release::of_program(reader, path),
        Source::Manifest(path) => {
            reader.track(path);
            Release::of_image(reader.files.yaml(path)?["spec"]["containers"][0]["image"].as_str()?)
        }
    };
    let Some(server) = sources.get(APISERVER).and_then(&mut release) else { return Vec::new() };
    let skewed = |(name, source): (&&str, &Source)| {
        let may_lag = anatomy().components.get(name)?.may_lag?;
        let own = release(source)?;
        let relation = match server.0.checked_sub(own.0) {
            None => "newer than".to_owned(),
            Some(lag) if lag > may_lag => format!("{lag} releases older than"),
            Some(_) => return None,
        };
        let text = format!("{name} {own} is {relation} {APISERVER} {server}");
        let found = Condition::new(CAUSE, *name, text).of(name);
        Some(found.with("release", own).with("relation", relation).with("server_release", server))
    };
    sources.iter().filter_map(skewed).collect()
}
