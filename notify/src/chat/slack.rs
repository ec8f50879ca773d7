//! Slack's incoming webhooks. Rich text is shown literally; `mrkdwn` has no way to escape `*`.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Chat, LINK_TEXT};
use crate::Verdict;
use crate::message::{Message, Piece, Step};

pub(super) const CHAT: Chat = Chat {
    name: "slack",
    template,
    // Slack states no limit for rich text, but refuses very long blocks. This is well short of it.
    max_bytes: 8_000,
    pace: Duration::from_secs(1),
    sign: None,
    test: |body| if body.trim() == "ok" { Verdict::Delivered } else { Verdict::RETRY },
};

fn template(message: &Message) -> Value {
    let mut blocks = vec![block([section([
        styled(&message.headline, "bold"),
        text(&format!("\n{}", message.scope)),
    ])])];
    if !message.fix.is_empty() {
        let steps: Value = message.fix.iter().map(step).collect();
        let list = json!({ "type": "rich_text_list", "style": "ordered", "elements": steps });
        blocks.push(block([section([styled("Fix", "bold")]), list]));
    }
    if !message.notes.is_empty() {
        blocks.push(block([section([text(&message.notes.join("\n"))])]));
    }
    if !message.evidence.is_empty() {
        let lines = text(&message.evidence.join("\n"));
        blocks.push(block([json!({ "type": "rich_text_preformatted", "elements": [lines] })]));
    }
    if let Some(url) = &message.url {
        blocks.push(block([section([json!({ "type": "link", "url": url, "text": LINK_TEXT })])]));
    }
    let footer = json!({ "type": "plain_text", "text": message.footer, "emoji": false });
    blocks.push(json!({ "type": "context", "elements": [footer] }));
    json!({
        // What a phone's notification shows.
        "text": message.headline.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": blocks,
    })
}

fn step(step: &Step) -> Value {
    section(step.0.iter().map(|piece| match piece {
        Piece::Prose(prose) => text(prose),
        Piece::Command(command) => styled(command, "code"),
    }))
}

fn block(elements: impl IntoIterator<Item = Value>) -> Value {
    json!({ "type": "rich_text", "elements": Value::from_iter(elements) })
}

fn section(elements: impl IntoIterator<Item = Value>) -> Value {
    json!({ "type": "rich_text_section", "elements": Value::from_iter(elements) })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn styled(text: &str, style: &str) -> Value {
    json!({ "type": "text", "text": text, "style": { style: true } })
}
