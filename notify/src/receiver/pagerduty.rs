//! PagerDuty, Events API v2.

use firstfault_model::shorten;
use serde_json::{Value, json};
use url::Url;

use crate::endpoint::{Reply, Request};
use crate::message::{Detail, Message, name};
use crate::secret::Secret;
use crate::{Kind, Notification, Verdict};

pub(crate) const URL: &str = "https://events.pagerduty.com/v2/enqueue";
const MAX_SUMMARY: usize = 1024;

pub(super) fn request(url: Url, routing_key: &Secret, notification: &Notification) -> Request {
    let mut event = match notification.kind {
        Kind::Resolved => json!({ "event_action": "resolve" }),
        Kind::Opened | Kind::Updated => trigger(notification),
    };
    event["routing_key"] = json!(routing_key.0);
    event["dedup_key"] = json!(notification.incident.id);
    Request::json(url, &event)
}

fn trigger(notification: &Notification) -> Value {
    let incident = &notification.incident;
    let message = Message::new(notification, Detail::FULL);
    let links = message.url.iter().map(|url| json!({ "href": url, "text": "Open the incident" }));
    json!({
        "event_action": "trigger",
        "payload": {
            "summary": shorten(&message.headline, MAX_SUMMARY),
            "source": name(&incident.cluster),
            "severity": incident.severity,
            "timestamp": incident.first_seen.unwrap_or(notification.time),
            "component": name(&incident.subject),
            "class": name(&incident.cause),
            "custom_details": {
                "fix": message.plain_fix(),
                "remedy": incident.remedy.action,
                "where": message.scope,
                "notes": message.notes.join("\n"),
                "evidence": message.evidence.join("\n"),
                "more": message.footer,
            },
        },
        "client": "firstfault",
        "links": links.collect::<Value>(),
    })
}

/// PagerDuty throttles by the minute, and does not say for how long.
pub(super) fn judge(reply: &Reply) -> Verdict {
    match (reply.status.as_u16(), reply.retry_after) {
        (429, None) => Verdict::retry_in(60),
        _ => reply.by_status(),
    }
}
