//! One way of packaging Kubernetes, as its file in `distributions/` describes it.

use serde::Deserialize;

use crate::{Anatomy, Commands, Installer, Layout};

/// A distribution of Kubernetes.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Distribution {
    /// The names of its own programs and units, which run components inside themselves.
    pub names: Vec<String>,
    /// Text that only its lines hold, such as the folders of its settings and data.
    pub signs: Vec<String>,
    /// Its commands, where they differ from the defaults. The first that is for a component counts.
    pub commands: Vec<Commands>,
    /// Where it is found on a node.
    pub layout: Layout,
    /// What its installer needs of a machine.
    pub installer: Installer,
}

impl Anatomy {
    /// The distribution whose signs are in the most `lines`, unless another's are in as many.
    pub fn distribution_in(&self, lines: &[&str]) -> Option<&Distribution> {
        let count = |distribution: &Distribution| {
            let has_sign = |line: &&&str| distribution.signs.iter().any(|it| line.contains(it));
            lines.iter().filter(has_sign).count()
        };
        let mut counts: Vec<_> = self.distributions.values().map(|it| (count(it), it)).collect();
        counts.sort_by_key(|(count, _)| *count);
        match counts[..] {
            [.., (next, _), (most, distribution)] if most > next => Some(distribution),
            _ => None,
        }
    }
}
