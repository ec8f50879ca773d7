//! What is known of each agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::database::{Conditions, Sql, from_json, params, to_json};

use super::{Result, Store};
use crate::access::Clusters;
use crate::limits;
use crate::node::Node;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NodeRecord {
    pub(crate) node: Node,
    /// The agent's own counts of losses in its last report. The node's are totals over restarts.
    pub(crate) reported_losses: BTreeMap<String, u64>,
}

/// Where a stream left off.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Resumed {
    pub(crate) sequence: u64,
    pub(crate) checkpoint: Vec<u8>,
    pub(crate) record: NodeRecord,
}

impl Store {
    /// `None` if this is a new node or cluster, and there is no room for it.
    pub(crate) async fn resume(
        &self,
        cluster: &str,
        node: &str,
        epoch: &str,
    ) -> Result<Option<Resumed>> {
        let (cluster, node, epoch) = (cluster.to_owned(), node.to_owned(), epoch.to_owned());
        self.read(move |sql| {
            let query = "SELECT body FROM nodes WHERE cluster = $1 AND name = $2";
            let record = match sql.first::<(Vec<u8>,)>(query, params![&cluster, &node])? {
                Some((body,)) => from_json(&body)?,
                None if has_room(sql, &cluster)? => NodeRecord::default(),
                None => return Ok(None),
            };
            let query =
                "SELECT sequence FROM streams WHERE cluster = $1 AND node = $2 AND epoch = $3";
            let sequence = sql.number(query, params![&cluster, &node, &epoch])?;
            let query = "SELECT checkpoint FROM streams WHERE cluster = $1 AND node = $2
                         AND length(checkpoint) > 0 ORDER BY log_end DESC LIMIT 1";
            let (checkpoint,) = sql.first(query, params![&cluster, &node])?.unwrap_or_default();
            Ok(Some(Resumed { sequence, checkpoint, record }))
        })
        .await
    }

    /// Up to `limit` nodes, in order of cluster and name, after the pair `after`.
    pub(crate) async fn nodes(
        &self,
        clusters: &Clusters,
        after: (&str, &str),
        limit: usize,
    ) -> Result<Vec<Node>> {
        let mut only = Conditions::default();
        only.require("(cluster, name) > (?, ?)", params![after.0, after.1]);
        only.in_clusters(clusters);
        let (query, params) = only.query("SELECT body FROM nodes", "cluster, name", limit);
        self.read(move |sql| {
            let rows = sql.all::<(Vec<u8>,)>(&query, params)?;
            rows.iter().map(|(body,)| Ok(from_json::<NodeRecord>(body)?.node)).collect()
        })
        .await
    }

    /// Removes a node from the list. Its batch numbers stay, so nothing of its is counted twice.
    pub(crate) async fn delete_node(&self, cluster: &str, node: &str) -> Result<()> {
        let params = params![cluster, node];
        let delete = "DELETE FROM nodes WHERE cluster = $1 AND name = $2";
        self.write(move |sql| sql.execute(delete, params).map(drop)).await
    }

    pub(crate) async fn has_node(&self, cluster: &str, node: &str) -> Result<bool> {
        let params = params![cluster, node];
        let query = "SELECT count(*) FROM nodes WHERE cluster = $1 AND name = $2";
        self.read(move |sql| Ok(sql.number(query, params)? > 0)).await
    }
}

fn has_room(sql: &mut Sql, cluster: &str) -> Result<bool> {
    let nodes = sql.number("SELECT count(*) FROM nodes WHERE cluster = $1", params![cluster])?;
    let clusters = "SELECT count(*) FROM clusters
                  WHERE EXISTS (SELECT 1 FROM nodes WHERE cluster = clusters.name)";
    Ok(nodes < limits::NODES_PER_CLUSTER
        && (nodes > 0 || sql.number(clusters, params![])? < limits::CLUSTERS))
}

pub(super) fn save<'a>(sql: &mut Sql, records: impl Iterator<Item = &'a NodeRecord>) -> Result<()> {
    let rows = records.map(|record| {
        let Node { cluster, name, last_heard, .. } = &record.node;
        Ok(params![cluster, name, *last_heard, to_json(record)?])
    });
    let save = "INSERT INTO nodes VALUES ($1, $2, $3, $4)
                ON CONFLICT (cluster, name) DO UPDATE SET last_heard = $3, body = $4";
    sql.execute_each(save, &rows.collect::<Result<Vec<_>>>()?).map(drop)
}
