//! Microsoft Teams workflows. In an Adaptive Card a `TextBlock` is Markdown; a `TextRun` is not.

use std::time::Duration;

use firstfault_model::Severity;
use serde_json::{Value, json};

use super::{Chat, LINK_TEXT};
use crate::Verdict;
use crate::message::{Message, Piece};

pub(super) const CHAT: Chat = Chat {
    name: "teams",
    template,
    // Teams takes about 28 KB, counted in UTF-16.
    max_bytes: 14_000,
    pace: Duration::from_millis(250),
    sign: None,
    // The older connectors report throttling inside a 200.
    test: |body| if body.contains("HTTP error") { Verdict::RETRY } else { Verdict::Delivered },
};

fn template(message: &Message) -> Value {
    let colour = match message.severity {
        Some(Severity::Critical) => "Attention",
        Some(Severity::Warning) => "Warning",
        Some(Severity::Info) => "Accent",
        None => "Good",
    };
    let bold = json!({ "weight": "Bolder" });
    let monospace = json!({ "fontType": "Monospace" });
    let plain = json!({});
    let heading = json!({ "weight": "Bolder", "size": "Medium", "color": colour });

    let mut body = vec![line(&message.headline, &heading), line(&message.scope, &plain)];
    if !message.fix.is_empty() {
        body.push(line("Fix", &bold));
    }
    for (step, number) in message.fix.iter().zip(1..) {
        let pieces = step.0.iter().map(|piece| match piece {
            Piece::Prose(prose) => run(prose, &plain),
            Piece::Command(command) => run(command, &monospace),
        });
        body.push(block([run(&format!("{number}. "), &plain)].into_iter().chain(pieces)));
    }
    body.extend(message.notes.iter().map(|note| line(note, &plain)));
    body.extend(message.evidence.iter().map(|evidence| line(evidence, &monospace)));
    body.push(line(&message.footer, &json!({ "isSubtle": true, "size": "Small" })));

    let open = |url| json!({ "type": "Action.OpenUrl", "title": LINK_TEXT, "url": url });
    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.2",
                "msteams": { "width": "Full" },
                "body": body,
                "actions": message.url.iter().map(open).collect::<Value>(),
            },
        }],
    })
}

fn line(text: &str, style: &Value) -> Value {
    block([run(text, style)])
}

fn block(runs: impl IntoIterator<Item = Value>) -> Value {
    json!({ "type": "RichTextBlock", "inlines": Value::from_iter(runs) })
}

fn run(text: &str, style: &Value) -> Value {
    let mut run = style.clone();
    run["type"] = json!("TextRun");
    run["text"] = json!(text);
    run
}
