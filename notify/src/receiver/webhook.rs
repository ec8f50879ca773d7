//! The generic webhook, as Standard Webhooks specifies it.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::json;
use url::Url;

use super::signature;
use crate::endpoint::{Reply, Request};
use crate::secret::Secret;
use crate::{Notification, Verdict};

/// A signing key.
#[derive(Debug, Clone)]
pub(crate) struct Key(Secret<Vec<u8>>);

impl Key {
    /// Reads `whsec_` and the base64 of 24 to 64 bytes.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text.strip_prefix("whsec_")?).ok()?;
        (24..=64).contains(&bytes.len()).then_some(Self(Secret(bytes)))
    }

    fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        format!("v1,{}", signature(&self.0.0, &format!("{id}.{timestamp}.{body}")))
    }
}

pub(super) fn request(
    url: Url,
    keys: &[Key],
    notification: &Notification,
    now: Timestamp,
) -> Request {
    let Notification { id, kind, time, incident, .. } = notification;
    let body = json!({
        "type": format!("incident.{}", kind.as_str()),
        "timestamp": time,
        "data": incident,
    });
    let mut request = Request::json(url, &body);
    request.headers.push(("webhook-id", id.clone()));
    request.headers.push(("webhook-timestamp", now.as_second().to_string()));
    if !keys.is_empty() {
        let signatures = keys.iter().map(|key| key.sign(id, now.as_second(), &request.body));
        request.headers.push(("webhook-signature", signatures.collect::<Vec<_>>().join(" ")));
    }
    request
}

/// Only 410 is final: a 404 or a 401 is often a deployment half done.
pub(super) fn judge(reply: &Reply) -> Verdict {
    match reply.status.as_u16() {
        200..300 => Verdict::Delivered,
        410 => Verdict::GiveUp,
        _ => Verdict::Retry { after: reply.retry_after },
    }
}
