//! A static pod whose liveness probe can never pass, because the kubelet sends no credentials.

use yaml_rust2::Yaml;

use super::condition;
use super::endpoint::Endpoint;
use crate::{Condition, Inventory};

/// The fault, if `component`'s manifest probes this `endpoint`, which has asked for credentials.
pub(super) fn refused(
    inventory: &Inventory,
    component: &str,
    endpoint: &Endpoint,
) -> Option<Condition> {
    let pod = inventory.installed.iter().find(|it| it.program.component == component)?;
    let path = pod.manifest.as_ref()?;
    let manifest = pod.files.yaml(path)?;
    let is_endpoint = |container| probed_port(container) == Some(endpoint.address.port().into());
    manifest["spec"]["containers"].as_vec()?.iter().any(is_endpoint).then(|| {
        let text = format!("{endpoint} answers 401, and {} probes it", path.display());
        condition("component.probe-refused", component, text).with("path", path.display())
    })
}

/// The port of a liveness probe that asks with no header.
fn probed_port(container: &Yaml) -> Option<i64> {
    let probe = &container["livenessProbe"]["httpGet"];
    let named = || {
        let port = container["ports"].as_vec()?.iter().find(|it| it["name"] == probe["port"])?;
        port["containerPort"].as_i64()
    };
    let is_anonymous = probe["port"] != Yaml::BadValue && probe["httpHeaders"].is_badvalue();
    probe["port"].as_i64().or_else(named).filter(|_| is_anonymous)
}
