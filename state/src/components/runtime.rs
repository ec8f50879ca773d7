//! Which container runtime the kubelet uses.

use std::path::Path;

use firstfault_anatomy::anatomy;
use firstfault_host::Invocation;

use super::kubelet_setting;
use crate::Machine;

const FLAG: &str = "container-runtime-endpoint";
const KEY: &str = "containerRuntimeEndpoint";

/// The endpoint that a running kubelet was given, if any.
pub(super) fn endpoint_of(kubelet: &Invocation) -> Option<String> {
    kubelet_setting(kubelet, FLAG, KEY)
}

/// The endpoint in the usual files of flags or settings, for when no kubelet runs.
pub(super) fn configured_endpoint(machine: &Machine) -> Option<String> {
    let in_file = |path: &String| match Path::new(path).extension()?.to_str()? {
        "env" => {
            let text = machine.files.text(path)?;
            let mut lines = text.lines().filter(|line| !line.starts_with('#'));
            let (_, rest) = lines.find_map(|line| line.split_once(&format!("--{FLAG}=")))?;
            Some(rest.split([' ', '"', '\'']).next()?.to_owned())
        }
        "yaml" => Some(machine.files.yaml(path)?[KEY].as_str()?.to_owned()),
        _ => None,
    };
    anatomy().all(|layout| &layout.settings).filter_map(in_file).find(|it| !it.is_empty())
}
