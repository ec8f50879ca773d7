//! How to tell that a component should run on a node, and that it works.

use serde::Deserialize;

/// The `[layout.daemon]` of a file. `docs/anatomy.md` describes each key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Daemon {
    /// The systemd services that may run it, without `.service`.
    pub units: Vec<String>,
    /// Sets of files. A machine that has all the files of one set was set up to run it.
    pub proofs: Vec<Vec<String>>,
    /// For a runtime, how the kubelet's runtime endpoint ends when it needs this one.
    pub sockets: Vec<String>,
    /// Where it says whether it is healthy.
    pub health: Option<HealthEndpoint>,
}

/// A component's own health endpoint.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HealthEndpoint {
    /// Its default URL. With `url_flags`, only its path.
    pub url: String,
    /// Flags that list the URLs on which it listens. The first plain HTTP one is asked.
    pub url_flags: Vec<String>,
    /// What changes the URL's address.
    pub address: Setting,
    /// What changes its port. Port 0 turns it off.
    pub port: Setting,
}

/// One setting of a component.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setting {
    /// Its flag, which wins.
    pub flag: String,
    /// Its key in the YAML file that `--config` names.
    pub key: Option<String>,
}
