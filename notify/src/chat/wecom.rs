//! WeCom's group robots. Their Markdown has no documented escape, so this is plain text.

use std::time::Duration;

use serde_json::json;

use super::{Chat, code};
use crate::Verdict;

pub(super) const CHAT: Chat = Chat {
    name: "wecom",
    template: |message| json!({ "msgtype": "text", "text": { "content": message.plain() } }),
    max_bytes: 2_048,
    // 20 a minute.
    pace: Duration::from_millis(3_100),
    sign: None,
    test,
};

fn test(body: &str) -> Verdict {
    match code(body, "errcode") {
        Some(0) => Verdict::Delivered,
        // Sent too fast.
        Some(45_009) => Verdict::retry_in(60),
        // Too large; a bad key.
        Some(40_058 | 93_000) => Verdict::GiveUp,
        _ => Verdict::RETRY,
    }
}
