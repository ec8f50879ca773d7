//! How one node differs from another, or from the rest.

use firstfault_model::{Comparison, Peers, Profile, attribute};
use jiff::{SignedDuration, Timestamp};

use super::{Refusal, Result, Service, quoted};
use crate::access::{Caller, Clusters, Role};

/// A node that has not been heard for this long may be gone, and is not one of the rest.
const RECENTLY: SignedDuration = SignedDuration::from_hours(1);

impl Service {
    /// Compares `node` with the node `other`, or else with the rest of its role.
    pub(crate) async fn compare_nodes(
        &self,
        caller: &Caller,
        cluster: Option<&str>,
        node: &str,
        other: Option<&str>,
    ) -> Result<Comparison> {
        let (cluster, profile) = self.profile(&caller.scope(Role::Reader, cluster)?, node).await?;
        let (mut peers, mut role) = (Peers::default(), None);
        if let Some(other) = other {
            peers.add(self.profile(&Clusters::Only(vec![cluster.clone()]), other).await?.1, 1);
        } else {
            let (store, since) = (&self.shared.store, Timestamp::now() - RECENTLY);
            role = profile.get(attribute::ROLE).cloned();
            peers = store.peers(&cluster, node, role.as_deref(), since).await?;
            if peers.is_empty() && role.take().is_some() {
                peers = store.peers(&cluster, node, None, since).await?;
            }
        }
        let (node, other) = (node.to_owned(), other.map(str::to_owned));
        Ok(Comparison { cluster, node, other, role, ..peers.compare(profile) })
    }

    /// The cluster and the profile of `node`.
    async fn profile(&self, clusters: &Clusters, node: &str) -> Result<(String, Profile)> {
        let mut found = self.shared.store.profiles_of(clusters, node).await?;
        let node = quoted(node);
        if found.len() > 1 {
            return Err(Refusal::Invalid(format!(
                "several clusters have a node {node}; name its cluster"
            )));
        }
        found.pop().ok_or_else(|| {
            Refusal::NotFound(format!(
                "no node {node} has sent a profile; `firstfault nodes` lists the nodes, and one \
                 with an old agent or with --no-state sends none"
            ))
        })
    }
}
