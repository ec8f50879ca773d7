//! Prometheus Alertmanager, API v2.

use std::time::Duration;

use firstfault_model::Incident;
use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use crate::endpoint::Request;
use crate::message::{Detail, Message, list, name};
use crate::{Kind, Notification, inert};

const PATH: &str = "/api/v2/alerts";
/// How many resends an alert outlives, so that restarting a collector resolves nothing.
const LIFETIME_IN_RESENDS: u32 = 10;

pub(super) fn request(
    mut url: Url,
    resend: Duration,
    notification: &Notification,
    now: Timestamp,
) -> Request {
    let base = url.path().trim_end_matches('/').trim_end_matches(PATH);
    url.set_path(&format!("{base}{PATH}"));

    let Notification { kind, time, incident, previous, .. } = notification;
    let ends = match kind {
        Kind::Resolved => *time,
        _ => now.checked_add(resend * LIFETIME_IN_RESENDS).unwrap_or(Timestamp::MAX),
    };
    // Labels are an alert's identity, so a new cause or severity must end the old alert.
    let superseded = previous.iter().filter(|previous| labels(previous) != labels(incident));
    let mut alerts: Vec<_> = superseded.map(|previous| alert(previous, *time, *time)).collect();
    // Ending an alert that never fired would announce a recovery from nothing.
    if *kind != Kind::Resolved || alerts.is_empty() {
        alerts.push(alert(incident, *time, ends));
    }
    Request::json(url, &alerts.into())
}

fn labels(incident: &Incident) -> Value {
    json!({
        "alertname": "FirstfaultIncident",
        "incident": incident.id,
        "cluster": incident.cluster,
        "cause": incident.cause,
        "severity": incident.severity,
    })
}

fn alert(incident: &Incident, time: Timestamp, ends: Timestamp) -> Value {
    // An alert keeps its words when it ends: Alertmanager's templates tell the two apart.
    let opened = Notification {
        id: String::new(),
        kind: Kind::Opened,
        time,
        incident: incident.clone(),
        previous: None,
    };
    let mut alert = json!({
        "labels": labels(incident),
        "annotations": {
            "summary": inert::prose(&incident.title),
            "description": Message::new(&opened, Detail::FULL).paragraphs().join("\n\n"),
            "subject": name(&incident.subject),
            "nodes": list(&incident.nodes, 50),
            "remedy": incident.remedy.action,
        },
        // An end before the start is refused.
        "startsAt": incident.first_seen.unwrap_or(time).min(time).min(ends),
        "endsAt": ends,
    });
    if let Some(url) = &incident.url {
        alert["generatorURL"] = json!(url);
    }
    alert
}
