//! Many incidents at once.

use std::io::{self, Write};

use firstfault_catalog::list;
use firstfault_model::{Incident, Severity, State};
use firstfault_proto::from_wire_time;
use firstfault_proto::v1::IncidentGroup;
use serde_json::{Value, json};

use super::table::{self, Table};

/// More than this in full would scroll the first, and most important, off the screen.
const IN_FULL: usize = 3;
const CLUSTERS_NAMED: usize = 4;

/// The first few unresolved incidents in full, and a line for each of the rest.
pub(crate) fn incidents(out: &mut impl Write, incidents: &[Incident]) -> io::Result<()> {
    let unresolved = incidents.iter().take_while(|incident| incident.state != State::Resolved);
    let (full, brief) = incidents.split_at(unresolved.take(IN_FULL).count());
    super::incidents(out, full)?;
    if brief.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(["ID", "STATE", "SEVERITY", "CLUSTER", "BEGAN", "TITLE"]);
    for incident in brief {
        let Incident { id, state, severity, cluster, first_seen, title, .. } = incident;
        let (state, severity, began) =
            (state.to_string(), severity.to_string(), table::time(*first_seen));
        table.row([id.clone(), state, severity, cluster.clone(), began, title.clone()]);
    }
    table.write(out, "")?;
    writeln!(out, "\n`firstfault incidents ID` shows one in full.")
}

pub(crate) fn groups(out: &mut impl Write, groups: &[IncidentGroup]) -> io::Result<()> {
    let mut table = Table::new(["SEVERITY", "BEGAN", "NODES", "CLUSTERS", "TITLE"]);
    for group in groups {
        table.row([
            Severity::from(group.severity()).to_string(),
            table::time(from_wire_time(group.first_seen)),
            group.node_count.to_string(),
            list(&group.clusters, CLUSTERS_NAMED),
            group.title.clone(),
        ]);
    }
    table.write(out, "No incidents.")
}

pub(crate) fn groups_json(groups: &[IncidentGroup]) -> Value {
    let groups = groups.iter().map(|group| {
        json!({
            "cause": group.cause,
            "subject": group.subject,
            "severity": Severity::from(group.severity()),
            "title": group.title,
            "clusters": group.clusters,
            "incident_ids": group.incident_ids,
            "node_count": group.node_count,
            "first_seen": from_wire_time(group.first_seen),
        })
    });
    json!({ "groups": groups.collect::<Vec<_>>() })
}
