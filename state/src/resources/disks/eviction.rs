//! The free space and inodes below which the kubelet evicts pods.

use std::collections::BTreeMap;
use std::path::Path;

use firstfault_host::Invocation;
use yaml_rust2::Yaml;

use super::mounts::Mounts;
use crate::Machine;

const DEFAULTS: [(&str, &str); 4] = [
    ("nodefs.available", "10%"),
    ("nodefs.inodesFree", "5%"),
    ("imagefs.available", "15%"),
    ("imagefs.inodesFree", "5%"),
];

/// The kubelet's hard thresholds, by signal.
#[derive(Debug, Clone)]
pub(super) struct Eviction(BTreeMap<String, String>);

impl Eviction {
    /// None if a file that holds them cannot be read, since the defaults may then be wrong.
    pub(super) fn read(
        machine: &Machine,
        mounts: &mut Mounts,
        kubelet: &Invocation,
    ) -> Option<Self> {
        if let Some(flag) = kubelet.flags("eviction-hard").last() {
            let pairs = flag.split(',').filter_map(|pair| pair.split_once('<'));
            return Some(Self(pairs.map(|(a, b)| (a.trim().into(), b.trim().into())).collect()));
        }
        let [file, folder] = ["config", "config-dir"].map(|it| kubelet.flag(it).map(str::to_owned));
        let at = Path::new(kubelet.flag("config").or(kubelet.flag("config-dir")).unwrap_or("/"));
        let files = machine.files.clone();
        mounts.call_at(at, move || {
            let drop_ins = folder.iter().flat_map(|folder| files.list_of(folder, "conf"));
            let paths = file.iter().map(Into::into).chain(drop_ins);
            Some(Self::of(&paths.map(|path| files.yaml(path)).collect::<Option<Vec<_>>>()?))
        })
    }

    /// Setting one threshold turns the others off, unless the kubelet is told to merge them.
    fn of(configs: &[Yaml]) -> Self {
        let set: Vec<_> = configs.iter().filter_map(|it| it["evictionHard"].as_hash()).collect();
        let merges =
            configs.iter().rev().find_map(|it| it["mergeDefaultEvictionSettings"].as_bool());
        let defaults = DEFAULTS.into_iter().filter(|_| set.is_empty() || merges == Some(true));
        let set = set.iter().copied().flatten();
        let set = set.filter_map(|(signal, value)| Some((signal.as_str()?, value.as_str()?)));
        Self(defaults.chain(set).map(|(signal, value)| (signal.into(), value.into())).collect())
    }

    /// The threshold of `signal` on a filesystem that has `total` of it. 0 if there is none.
    pub(super) fn threshold(&self, signal: &str, total: u64) -> u64 {
        // The kubelet takes 100% to mean that the signal is off.
        let value = self.0.get(signal).filter(|value| *value != "100%");
        value.and_then(|value| quantity(value, total)).unwrap_or(0)
    }
}

/// Such as `10%`, `500Mi` or `1G`.
fn quantity(text: &str, total: u64) -> Option<u64> {
    let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let power = |prefix: &str| ["", "K", "M", "G", "T"].iter().position(|it| *it == prefix);
    let unit = match &text[digits.len()..] {
        "%" => total as f64 / 100.0,
        unit => match unit.strip_suffix('i') {
            Some(prefix) => 1024_f64.powi(power(prefix)? as i32),
            None => 1000_f64.powi(power(&unit.to_uppercase())? as i32),
        },
    };
    Some((digits.parse::<f64>().ok()? * unit) as u64)
}

#[cfg(test)]
mod tests {
    use yaml_rust2::YamlLoader;

    use super::*;

    #[test]
    fn thresholds_are_read_as_the_kubelet_reads_them() {
        for (configs, expected) in [
            ("port: 1", 100),
            ("evictionHard: {memory.available: 100Mi}", 0),
            ("evictionHard: {memory.available: 100Mi}\nmergeDefaultEvictionSettings: true", 100),
            ("evictionHard: {nodefs.available: 100%}", 0),
            ("evictionHard: {nodefs.available: 2.5%}", 25),
            ("evictionHard: {nodefs.available: 1k}", 1000),
            (
                "evictionHard: {nodefs.available: 5%}\n---\nevictionHard: {nodefs.available: 2Mi}",
                2 << 20,
            ),
        ] {
            let eviction = Eviction::of(&YamlLoader::load_from_str(configs).unwrap());
            assert_eq!(eviction.threshold("nodefs.available", 1000), expected, "{configs}");
        }
    }
}
