//! What an installer needs of a machine, as the `[installer]` of its distribution describes it.

use serde::Deserialize;

/// What an installer uses unless it is told otherwise. `docs/anatomy.md` describes each key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Installer {
    /// Where it pulls the cluster's images from.
    pub image_repository: String,
    /// The sandbox image of a runtime whose settings name none.
    pub sandbox_image: String,
    /// Where it looks for a container runtime.
    pub runtime_sockets: Vec<String>,
    /// The API server's port.
    pub api_port: u16,
    /// The folder of a local etcd's data.
    pub etcd_data: String,
    /// What every node needs.
    pub node: Needs,
    /// What a node that joins needs too.
    pub join: Needs,
    /// What a control-plane node needs too.
    pub control_plane: Needs,
    /// What a node with its own etcd needs too.
    pub etcd: Needs,
}

/// What one part of a node needs.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    /// Images in the repository, which are tagged with the version of Kubernetes.
    pub images: Vec<String>,
    /// TCP ports that must be free.
    pub ports: Vec<u16>,
    /// Files that must not exist yet.
    pub files: Vec<String>,
}
