//! Chat services. Each is a template, a size limit, a rate, a signature and a test of the reply.
//!
//! Every template uses only elements that its service shows literally, so text adds no markup.

mod dingtalk;
mod feishu;
mod slack;
mod teams;
mod wecom;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use url::Url;

use crate::endpoint::{Reply, Request};
use crate::message::{Message, fit};
use crate::secret::Secret;
use crate::{Notification, Verdict};

pub(crate) static CHATS: [Chat; 5] =
    [slack::CHAT, teams::CHAT, dingtalk::CHAT, feishu::CHAT, wecom::CHAT];

const LINK_TEXT: &str = "Open the incident";

/// Puts a signature in the URL or the body.
type Sign = fn(&mut Url, &mut Value, secret: &str, now: Timestamp);

#[derive(Debug)]
pub(crate) struct Chat {
    /// Its `type` in the configuration.
    pub(crate) name: &'static str,
    template: fn(&Message) -> Value,
    /// The most bytes in a body, before it is signed.
    max_bytes: usize,
    pub(crate) pace: Duration,
    sign: Option<Sign>,
    /// Judges the body of a reply whose status says success.
    test: fn(&str) -> Verdict,
}

impl Chat {
    pub(crate) fn request(
        &self,
        mut url: Url,
        secret: Option<&Secret>,
        notification: &Notification,
        now: Timestamp,
    ) -> Request {
        let fits = |body: &Value| body.to_string().len() <= self.max_bytes;
        let mut body = fit(notification, self.template, fits);
        if let (Some(sign), Some(secret)) = (self.sign, secret) {
            sign(&mut url, &mut body, &secret.0, now);
        }
        Request::json(url, &body)
    }

    pub(crate) fn judge(&self, reply: &Reply) -> Verdict {
        match reply.by_status() {
            Verdict::Delivered => (self.test)(&reply.body),
            verdict => verdict,
        }
    }
}

/// The number that a robot's reply has under `key`.
fn code(body: &str, key: &str) -> Option<i64> {
    serde_json::from_str::<Value>(body).ok()?[key].as_i64()
}
