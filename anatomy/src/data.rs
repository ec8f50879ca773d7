//! Where a component keeps its data.

use serde::Deserialize;

/// A folder that a component writes to.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataFolder {
    /// Where it is, unless `flag` says otherwise.
    pub folder: Option<String>,
    /// The flag that names it.
    pub flag: Option<String>,
    /// The flag that names a settings file, in which the other flags may be keys.
    pub file_flag: Option<String>,
    /// Whether it is used wherever any component is, even if its owner is not seen.
    pub on_every_node: bool,
    /// Whether its filesystem is the one that the kubelet calls `nodefs`.
    pub holds_pods: bool,
    /// If it holds images, the folder in it that changes when a layer is pulled.
    pub pulls: Option<String>,
    /// A file in it that has a quota.
    pub database: Option<Database>,
}

/// A file that may grow only to a quota.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    /// Its path in the folder.
    pub file: String,
    /// The flag that sets the quota.
    pub quota_flag: String,
    /// The default quota, in bytes.
    pub quota: u64,
}
