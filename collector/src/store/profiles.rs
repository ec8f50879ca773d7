//! Each node's latest profile.

use std::hash::Hasher;

use firstfault_model::{Peers, Profile, attribute};
use jiff::Timestamp;

use super::database::{Conditions, Sql, compress, decompress, from_json, params, to_json};
use super::{Result, Store};
use crate::access::Clusters;

/// A profile, and when its node had it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DatedProfile {
    pub(crate) time: Timestamp,
    pub(crate) profile: Profile,
}

impl Store {
    /// The profiles of the nodes called `node`, with their clusters. Two at most.
    pub(crate) async fn profiles_of(
        &self,
        clusters: &Clusters,
        node: &str,
    ) -> Result<Vec<(String, Profile)>> {
        let mut only = Conditions::default();
        only.require("node = ?", params![node]);
        only.in_clusters(clusters);
        let (query, params) = only.query("SELECT cluster, body FROM profiles", "cluster", 2);
        self.read(move |sql| {
            let rows = sql.all::<(String, Vec<u8>)>(&query, params)?;
            rows.into_iter().map(|(cluster, body)| Ok((cluster, decode(&body)?))).collect()
        })
        .await
    }

    /// The nodes other than `node` that were heard `since` then, of this `role` if one is given.
    pub(crate) async fn peers(
        &self,
        cluster: &str,
        node: &str,
        role: Option<&str>,
        since: Timestamp,
    ) -> Result<Peers> {
        let params = params![cluster, node, role.unwrap_or_default(), since];
        // Most nodes are alike, so each different profile is read once.
        let query = "SELECT body, alike.nodes FROM profiles JOIN (
                SELECT min(node) AS node, count(*) AS nodes FROM profiles
                JOIN nodes ON nodes.cluster = profiles.cluster AND nodes.name = profiles.node
                WHERE profiles.cluster = $1 AND node <> $2 AND $3 IN ('', role) AND last_heard >= $4
                GROUP BY digest
            ) AS alike ON profiles.cluster = $1 AND profiles.node = alike.node";
        self.read(move |sql| {
            let mut peers = Peers::default();
            for (body, nodes) in sql.all::<(Vec<u8>, u64)>(query, params)? {
                peers.add(decode(&body)?, nodes);
            }
            Ok(peers)
        })
        .await
    }

    /// Up to `limit` of a cluster's profiles, by their nodes' names, after the node `after`.
    pub(crate) async fn profiles(
        &self,
        cluster: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, DatedProfile)>> {
        let params = params![cluster, after, limit];
        let query = "SELECT node, seen, body FROM profiles
                     WHERE cluster = $1 AND node > $2 ORDER BY node LIMIT $3";
        self.read(move |sql| {
            let rows = sql.all::<(String, Timestamp, Vec<u8>)>(query, params)?.into_iter();
            rows.map(|(node, time, body)| {
                Ok((node, DatedProfile { time, profile: decode(&body)? }))
            })
            .collect()
        })
        .await
    }
}

/// Saves each node's profile, unless a later one is stored.
pub(super) fn save<'a>(
    sql: &mut Sql,
    cluster: &str,
    profiles: impl Iterator<Item = (&'a String, &'a DatedProfile)>,
) -> Result<()> {
    let rows = profiles.map(|(node, DatedProfile { time, profile })| {
        let (json, mut digest) = (to_json(profile)?, fnv::FnvHasher::default());
        digest.write(&json);
        let role = profile.get(attribute::ROLE).map_or("", String::as_str);
        Ok(params![cluster, node, *time, role, digest.finish() >> 1, compress(&json)])
    });
    let save = "INSERT INTO profiles VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (cluster, node) DO UPDATE SET seen = $3, role = $4, digest = $5, body = $6
        WHERE profiles.seen <= $3";
    sql.execute_each(save, &rows.collect::<Result<Vec<_>>>()?).map(drop)
}

fn decode(body: &[u8]) -> Result<Profile> {
    from_json(&decompress(body)?)
}
