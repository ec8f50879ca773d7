use firstfault_model::Profile;

use super::at;
use super::log::batch;
use crate::access::Clusters;
use crate::node::Node;
use crate::store::{Append, DatedProfile, NodeRecord, Retention, Store};

fn profile(role: &str, kernel: &str) -> Profile {
    [("role".into(), role.into()), ("kernel".into(), kernel.into())].into()
}

async fn send(store: &Store, name: &str, sequence: u64, second: i64, profile: Profile) {
    let node =
        Node { cluster: "a".into(), name: name.into(), last_heard: at(second), ..Node::default() };
    let node = Some(NodeRecord { node, ..NodeRecord::default() });
    let mut append = Append { node, ..batch(name, "e", sequence, "x") };
    append.batch.as_mut().unwrap().profile = Some(DatedProfile { time: at(second), profile });
    store.append(vec![append], at(second)).await.unwrap();
}

pub(super) async fn the_latest_profile_is_kept_for_as_long_as_its_node(store: Store) {
    for (sequence, second, kernel) in [(1, 0, "first"), (2, 20, "latest"), (3, 10, "late")] {
        send(&store, "n1", sequence, second, profile("worker", kernel)).await;
    }
    send(&store, "n2", 1, 0, profile("worker", "other")).await;
    let stored = async |node| store.profiles_of(&Clusters::All, node).await.unwrap();
    assert_eq!(stored("n1").await, [("a".to_owned(), profile("worker", "latest"))]);
    assert_eq!(store.profiles("a", "n1", 10).await.unwrap()[0].0, "n2");

    store.delete_node("a", "n1").await.unwrap();
    assert_eq!((stored("n1").await.len(), stored("n2").await.len()), (0, 1));
    store.prune(Retention::default(), at(40 * 86_400)).await.unwrap();
    assert_eq!(stored("n2").await, []);
}

pub(super) async fn peers_are_the_other_nodes_of_a_role_that_are_still_heard(store: Store) {
    let nodes = [
        ("own", 100, "worker", "6.8"),
        ("w1", 100, "worker", "6.1"),
        ("w2", 100, "worker", "6.1"),
        ("w3", 100, "worker", "6.8"),
        ("gone", 0, "worker", "5.4"),
        ("cp", 100, "control-plane", "5.15"),
    ];
    for (name, second, role, kernel) in nodes {
        send(&store, name, 1, second, profile(role, kernel)).await;
    }
    let kernels = async |role| {
        let peers = store.peers("a", "own", role, at(50)).await.unwrap();
        let comparison = peers.compare(profile("worker", "6.8"));
        comparison.others_in(&comparison.differences[0])
    };
    assert_eq!(kernels(Some("worker")).await, "6.1 on 2, the same on 1");
    assert_eq!(kernels(None).await, "6.1 on 2, 5.15 on 1, the same on 1");
}
