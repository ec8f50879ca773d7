//! A node's share of a wide symptom is correlated with that node alone, and the result is the same.

use std::sync::Arc;

use firstfault_engine::Engine;
use firstfault_model::Incident;
use proptest::prelude::*;
use proptest::sample::select;

use crate::cluster::{CATALOG, Cluster, NODES};
use crate::lines::*;
use crate::properties::config;
use crate::steps::say;

const NO_PLUGIN: Line = ("containerd", r#"failed to find plugin "bridge" in path [/opt/cni/bin]"#);
const ROOTS: &[Line] = &[NO_PLUGIN, DISK_FULL, BAD_FLAG, OOM_KILL];
const OTHERS: &[Line] = &[
    NO_PLUGIN,
    DISK_FULL,
    OOM_KILL,
    RUNTIME_DOWN,
    RUNTIME_UP,
    POD_STARTED,
    NODE_READY,
    KUBELET_EXITED,
    KUBELET_STARTED,
    SANDBOX_PULL_TIMES_OUT,
    API_REFUSED,
];
const SECONDS: usize = 400;

/// A node, what it logs every ten seconds, and from when until when.
type Part = (&'static str, Line, usize, usize);

/// Every node shows the symptom, and has a root of its own that may end first.
fn any_script() -> impl Strategy<Value = Vec<Part>> {
    let of_node = |node| {
        (select(ROOTS), 0..30usize, 60..2 * SECONDS, 0..30usize).prop_map(
            move |(root, from, until, symptom_from)| {
                [(node, root, from, until), (node, NO_CNI, symptom_from, SECONDS)]
            },
        )
    };
    let other = (select(&NODES[..]), select(OTHERS), 0..SECONDS, 0..100usize)
        .prop_map(|(node, line, from, length)| (node, line, from, from + length));
    (NODES.map(of_node), prop::collection::vec(other, 0..4))
        .prop_map(|(own, others)| [own.concat(), others].concat())
}

/// The incidents after each second. An engine that `is_restored` works everything out afresh.
fn incidents(script: &[Part], is_restored: bool) -> impl Iterator<Item = Vec<Incident>> {
    let mut cluster = Cluster::new();
    (0..SECONDS).map(move |second| {
        for (node, (program, message), from, until) in script {
            if (*from..=*until).step_by(10).any(|at| at == second) {
                say(&mut cluster, node, program, message);
            }
        }
        if is_restored {
            let saved = cluster.engine.save();
            cluster.engine = Engine::restore(&saved, Arc::clone(&CATALOG)).expect("its own state");
        }
        cluster.wait(1);
        cluster.incidents.values().cloned().collect()
    })
}

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn every_incident_is_word_for_word_what_correlating_everything_gives(script in any_script()) {
        let pairs = incidents(&script, false).zip(incidents(&script, true));
        for (second, (incremental, afresh)) in pairs.enumerate() {
            prop_assert_eq!(incremental, afresh, "in second {}", second);
        }
    }
}
