//! What goes into a node's profile, as `profile.toml` lists it.

use serde::Deserialize;

/// The lists that a profile is made from.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileLists {
    /// The sysctls whose values it has.
    pub sysctls: Vec<String>,
    /// The kernel modules of which it says whether they are loaded.
    pub modules: Vec<String>,
    /// The files and folders that it has digests of.
    pub settings: Vec<String>,
    /// The extensions of the files that count in those folders.
    pub extensions: Vec<String>,
    /// Words that show that a line may hold a secret, in lower case.
    pub secret_words: Vec<String>,
    /// Words that show that a line differs on every node, in lower case.
    pub per_node_words: Vec<String>,
    /// Where a program is looked for, if it was started by its bare name.
    pub program_folders: Vec<String>,
}
