//! DingTalk's custom robots. Their Markdown has no documented escape, so this is plain text.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use super::{Chat, code};
use crate::Verdict;
use crate::receiver::signature;

pub(super) const CHAT: Chat = Chat {
    name: "dingtalk",
    template: |message| json!({ "msgtype": "text", "text": { "content": message.plain() } }),
    max_bytes: 20_000,
    // Past 20 a minute, the robot is blocked for ten minutes.
    pace: Duration::from_millis(3_100),
    sign: Some(sign),
    test,
};

fn sign(url: &mut Url, _: &mut Value, secret: &str, now: Timestamp) {
    let timestamp = now.as_millisecond().to_string();
    let sign = signature(secret.as_bytes(), &format!("{timestamp}\n{secret}"));
    url.query_pairs_mut().append_pair("timestamp", &timestamp).append_pair("sign", &sign);
}

fn test(body: &str) -> Verdict {
    match code(body, "errcode") {
        Some(0) => Verdict::Delivered,
        // Sent too fast.
        Some(130_101 | 410_100) => Verdict::retry_in(60),
        // A bad token; a failed keyword, signature or address check; too large.
        Some(300_001 | 300_005 | 310_000 | 460_101) => Verdict::GiveUp,
        _ => Verdict::RETRY,
    }
}
