//! What each service demands, written from its documents and not from our code.
//!
//! The robots' signatures were worked out with Python's `hmac`, for the tests' fixed time.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use ring::hmac;
use serde_json::{Value, json};

use crate::now;
use crate::server::Request;

#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub(crate) kind: &'static str,
    /// The keys that a receiver needs, besides its type and URL.
    pub(crate) keys: &'static str,
    pub(crate) answer: fn(&Request) -> (u16, String),
}

pub(crate) const WEBHOOK: Service = Service {
    kind: "webhook",
    keys: "secret = 'whsec_MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1u'",
    answer: webhook,
};
pub(crate) const ALERTMANAGER: Service =
    Service { kind: "alertmanager", keys: "", answer: alertmanager };
pub(crate) const PAGERDUTY: Service = Service {
    kind: "pagerduty",
    keys: "routing-key = '0123456789abcdef0123456789abcdef'",
    answer: pagerduty,
};
pub(crate) const SLACK: Service = Service { kind: "slack", keys: "", answer: slack };
pub(crate) const TEAMS: Service = Service { kind: "teams", keys: "", answer: teams };
pub(crate) const DINGTALK: Service =
    Service { kind: "dingtalk", keys: "secret = 'SECrobot'", answer: dingtalk };
pub(crate) const FEISHU: Service =
    Service { kind: "feishu", keys: "secret = 'SECrobot'", answer: feishu };
pub(crate) const WECOM: Service = Service { kind: "wecom", keys: "", answer: wecom };
pub(crate) const TEMPLATE: Service = Service {
    kind: "template",
    keys: "body = '{\"content\": \"{{ text }}\"}'\nmax-bytes = 2000",
    answer: |request| if request.body.len() <= 2000 { empty(204) } else { empty(413) },
};

pub(crate) const ALL: [Service; 9] =
    [WEBHOOK, ALERTMANAGER, PAGERDUTY, SLACK, TEAMS, DINGTALK, FEISHU, WECOM, TEMPLATE];

fn empty(status: u16) -> (u16, String) {
    (status, String::new())
}

fn has_length(text: &Value, most: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

fn webhook(request: &Request) -> (u16, String) {
    let (id, timestamp) = (request.header("webhook-id"), request.header("webhook-timestamp"));
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"0123456789abcdefghijklmn");
    let signed = format!("{id}.{timestamp}.{}", request.body);
    let is_signed = request.header("webhook-signature").split(' ').any(|signature| {
        let tag = signature.strip_prefix("v1,").map(|tag| BASE64_STANDARD.decode(tag).unwrap());
        tag.is_some_and(|tag| hmac::verify(&key, signed.as_bytes(), &tag).is_ok())
    });
    let is_fresh = (timestamp.parse::<i64>().unwrap() - now().as_second()).abs() <= 300;
    empty(if is_signed && is_fresh && !id.is_empty() && !id.contains('.') { 204 } else { 401 })
}

fn alertmanager(request: &Request) -> (u16, String) {
    let is_valid = |alert: &Value| {
        let time = |key: &str| alert[key].as_str().unwrap().parse::<Timestamp>().unwrap();
        let mut pairs =
            ["labels", "annotations"].iter().flat_map(|k| alert[k].as_object().unwrap());
        time("startsAt") <= time("endsAt")
            && pairs.all(|(name, value)| {
                value.is_string() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
            })
    };
    if !request.uri.path().ends_with("/api/v2/alerts") {
        return empty(404);
    }
    empty(if request.json().as_array().unwrap().iter().all(is_valid) { 200 } else { 400 })
}

fn pagerduty(request: &Request) -> (u16, String) {
    let event = request.json();
    let payload = &event["payload"];
    let is_trigger = event["event_action"] == "trigger"
        && has_length(&payload["summary"], 1024)
        && has_length(&payload["source"], usize::MAX)
        && ["critical", "error", "warning", "info"].iter().any(|s| payload["severity"] == *s);
    let is_valid = (is_trigger || event["event_action"] == "resolve")
        && event["routing_key"].as_str().is_some_and(|key| key.len() == 32)
        && has_length(&event["dedup_key"], 255)
        && request.body.len() <= 512_000;
    match is_valid {
        true => (202, json!({ "status": "success" }).to_string()),
        false => (400, json!({ "status": "invalid event" }).to_string()),
    }
}

fn slack(request: &Request) -> (u16, String) {
    fn is_valid(value: &Value) -> bool {
        match value["type"].as_str() {
            Some("text" | "link") => has_length(&value["text"], 4000),
            Some("plain_text") => has_length(&value["text"], 3000),
            _ => value["elements"]
                .as_array()
                .is_some_and(|elements| !elements.is_empty() && elements.iter().all(is_valid)),
        }
    }
    let message = request.json();
    let blocks = message["blocks"].as_array().unwrap();
    match has_length(&message["text"], 40_000) && blocks.len() <= 50 && blocks.iter().all(is_valid)
    {
        true => (200, "ok".to_owned()),
        false => (400, "invalid_payload".to_owned()),
    }
}

fn teams(request: &Request) -> (u16, String) {
    let message = request.json();
    let attachment = &message["attachments"][0];
    if request.body.encode_utf16().count() * 2 > 28 * 1024 {
        return empty(413);
    }
    let is_card = message["type"] == "message"
        && attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        && attachment["content"]["type"] == "AdaptiveCard";
    empty(if is_card { 202 } else { 400 })
}

fn dingtalk(request: &Request) -> (u16, String) {
    let code = if request.uri.query()
        != Some("timestamp=1767323045000&sign=PrKGGoo4OkzXJEvC56hg64%2BIQycAU7p6D66wzdDPsyo%3D")
    {
        310_000
    } else if request.body.len() > 20_000 {
        460_101
    } else if !has_length(&request.json()["text"]["content"], usize::MAX) {
        40_035
    } else {
        0
    };
    (200, json!({ "errcode": code }).to_string())
}

fn feishu(request: &Request) -> (u16, String) {
    let message = request.json();
    let code = if message["timestamp"] != "1767323045"
        || message["sign"] != "zu+dMJc/8Hb7WcDpQhhM8DalNIYBDMFaehHUb35rwQI="
    {
        19_021
    } else if request.body.len() > 20_000 || !message["card"]["elements"].is_array() {
        9_499
    } else {
        0
    };
    (200, json!({ "code": code }).to_string())
}

fn wecom(request: &Request) -> (u16, String) {
    let fits = request.json()["text"]["content"].as_str().is_some_and(|text| text.len() <= 2048);
    (200, json!({ "errcode": if fits { 0 } else { 40_058 } }).to_string())
}
