//! The fleet view: one registry or proxy that fails in many clusters is one line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use firstfault_catalog::family;
use firstfault_model::{Incident, Severity};
use jiff::Timestamp;
use serde::Serialize;

use super::{Paging, Result, Service};
use crate::access::Caller;
use crate::filter::Filter;
use crate::limits;

/// The families whose subject is the same thing in every cluster. An etcd's address is not.
const OUTSIDE: [&str; 2] = ["registry", "proxy"];

/// One cause, in one cluster or in many.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Group {
    pub(crate) cause: String,
    pub(crate) subject: String,
    pub(crate) severity: Severity,
    pub(crate) title: String,
    pub(crate) clusters: Vec<String>,
    pub(crate) incident_ids: Vec<String>,
    pub(crate) node_count: u64,
    pub(crate) first_seen: Option<Timestamp>,
}

impl Service {
    /// Unresolved incidents, grouped: the most severe first, then the widest. At most a page.
    pub(crate) async fn groups(&self, caller: &Caller, filter: &Filter) -> Result<Vec<Group>> {
        let filter = Filter { states: Vec::new(), ..filter.clone() };
        let (mut fleet, mut token) = (Fleet::default(), Some(String::new()));
        while let Some(next) = token {
            let page =
                self.incidents(caller, &filter, &Paging { size: u32::MAX, token: next }).await?;
            page.items.into_iter().for_each(|incident| fleet.add(incident));
            token = page.next;
        }
        Ok(fleet.finish())
    }
}

/// Groups by cause, and by subject or else by id.
#[derive(Default)]
struct Fleet(BTreeMap<(String, String), Group>);

impl Fleet {
    fn add(&mut self, incident: Incident) {
        let key = if is_outside(&incident) { &incident.subject } else { &incident.id };
        let group = self.0.entry((incident.cause.clone(), key.clone())).or_insert(Group {
            cause: incident.cause,
            subject: incident.subject,
            severity: incident.severity,
            title: incident.title,
            clusters: Vec::new(),
            incident_ids: Vec::new(),
            node_count: 0,
            first_seen: None,
        });
        group.severity = group.severity.max(incident.severity);
        group.clusters.push(incident.cluster);
        group.incident_ids.push(incident.id);
        group.node_count += incident.nodes.len() as u64;
        group.first_seen = group.first_seen.into_iter().chain(incident.first_seen).min();
    }

    fn finish(self) -> Vec<Group> {
        let mut groups: Vec<_> = self.0.into_values().collect();
        for group in &mut groups {
            group.clusters.sort();
            group.clusters.dedup();
            if let Group { clusters, subject, cause, .. } = &*group
                && clusters.len() > 1
            {
                group.title = format!("{subject} fails in {} clusters ({cause})", clusters.len());
            }
        }
        groups
            .sort_by_key(|group| Reverse((group.severity, group.clusters.len(), group.node_count)));
        groups.truncate(limits::PAGE_LENGTH);
        groups
    }
}

fn is_outside(Incident { cause, subject, .. }: &Incident) -> bool {
    let is_local = ["localhost", "127.", "[::1]"].iter().any(|local| subject.starts_with(local));
    let is_in_cluster = subject
        .split(':')
        .next()
        .is_some_and(|host| host.ends_with(".svc") || host.contains(".svc."));
    OUTSIDE.contains(&family(cause)) && !subject.is_empty() && !is_local && !is_in_cluster
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_outside_the_clusters_is_grouped() {
        let mut fleet = Fleet::default();
        for cluster in ["b", "a"] {
            for (cause, subject) in [
                ("etcd.unreachable", "10.0.0.5:2379"),
                ("registry.unreachable", "localhost:5000"),
                ("registry.unreachable", "images.infra.svc:5000"),
                ("registry.unreachable", "registry.test"),
            ] {
                fleet.add(Incident {
                    id: format!("{cluster}{subject}"),
                    cluster: cluster.into(),
                    cause: cause.into(),
                    subject: subject.into(),
                    nodes: vec!["node-1".into()],
                    ..Incident::default()
                });
            }
        }
        let groups = fleet.finish();
        assert_eq!(groups.len(), 7);
        assert_eq!(groups[0].title, "registry.test fails in 2 clusters (registry.unreachable)");
        assert_eq!((groups[0].clusters.join(" "), groups[0].node_count), ("a b".into(), 2));
    }
}
