//! Chooses the peers that a node watches.
//!
//! All nodes put all nodes in the same order, on a ring, and each watches the next few. So each is
//! also watched by as many, whatever the cluster's size, and no node need ask another.

use std::collections::BTreeMap;

use crate::netlink::Mac;

pub(super) const WATCHED: usize = 3;

/// Of `peers`, which are known by the addresses of their tunnels, those that `own` watches.
pub(super) fn watched(own: Mac, peers: impl Iterator<Item = Mac>) -> Vec<Mac> {
    let (start, mut nearest) = (position(own), BTreeMap::new());
    let mut limit = u64::MAX;
    for peer in peers {
        let distance = position(peer).wrapping_sub(start);
        if distance != 0 && distance < limit {
            nearest.insert(distance, peer);
            if nearest.len() > WATCHED {
                limit = nearest.pop_last().map_or(limit, |(furthest, _)| furthest);
            }
        }
    }
    nearest.into_values().collect()
}

/// Scatters addresses that were given out in order, so that neighbours on the ring are seldom in
/// one rack. Agents of different releases must agree on it.
fn position(Mac([a, b, c, d, e, f]): Mac) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    u64::from_be_bytes([0, 0, a, b, c, d, e, f]).wrapping_mul(GOLDEN_RATIO)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each node, how many watch it.
    fn watchers(nodes: &[Mac], mut check: impl FnMut(Mac, &[Mac])) -> BTreeMap<Mac, usize> {
        let mut counts = BTreeMap::new();
        for node in nodes {
            let peers = watched(*node, nodes.iter().copied());
            check(*node, &peers);
            peers.iter().for_each(|peer| *counts.entry(*peer).or_default() += 1);
        }
        counts
    }

    #[test]
    fn each_node_watches_three_and_is_watched_by_three_in_a_cluster_of_any_size() {
        for size in [2, 3, 4, 50, 5000] {
            let mut random = fastrand::Rng::with_seed(size as u64);
            let mac = |_| Mac(std::array::from_fn(|_| random.u8(..)));
            let (nodes, expected) = (Vec::from_iter((0..size).map(mac)), WATCHED.min(size - 1));
            let counts = watchers(&nodes, |_, peers| assert_eq!(peers.len(), expected));
            assert_eq!(counts.len(), size);
            assert!(counts.values().all(|count| *count == expected), "{size}");
        }
    }

    #[test]
    fn every_rack_is_tested_against_others_though_its_addresses_are_in_order() {
        let mac = |number: u8| Mac([2, 0, 10, 0, number / 20, number % 20]);
        let nodes: Vec<_> = (0..200).map(mac).collect();
        watchers(&nodes, |node, peers| assert!(peers.iter().any(|peer| peer.0[4] != node.0[4])));
    }
}
