//! A user's own template.

use firstfault_notify::{Kind, Verdict};
use serde_json::json;

use crate::server::{Fault, Server};
use crate::services::TEMPLATE;
use crate::{now, sample};

async fn render(keys: &str, title: &str) -> String {
    let server = Server::start(TEMPLATE).await;
    let mut notification = sample(Kind::Opened);
    notification.incident.title = title.to_owned();
    let attempt = server.receiver_with(keys).deliver(&notification, now()).await;
    assert_eq!(attempt.verdict, Verdict::Delivered, "{}", attempt.answer);
    server.last().body
}

#[tokio::test]
async fn a_value_cannot_break_out_of_its_place() {
    let title = r#"a", "b": 1 & c\"#;
    let body = r#"body = '{"t": "{{ incident.title }}", "n": {{ incident.nodes | tojson }}}'"#;
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&render(body, title).await).unwrap(),
        json!({ "t": title, "n": ["node-1", "node-2"] })
    );
    let typed = |kind| format!("body = 't={{{{ incident.title }}}}'\ncontent-type = '{kind}'");
    assert_eq!(render(&typed("application/x-www-form-urlencoded"), "a&b c").await, "t=a%26b+c");
    assert_eq!(render(&typed("text/xml"), "1 < 2 & 3").await, "t=1 &lt; 2 &amp; 3");
}

#[tokio::test]
async fn the_markdown_filter_escapes_markup() {
    let keys = "body = '{{ incident.title | markdown }}'\ncontent-type = 'text/plain'";
    assert_eq!(render(keys, "*a* `b`").await, r"\*a\* \`b\`");
}

#[tokio::test]
async fn a_reply_without_the_expected_text_is_a_failure() {
    let server = Server::start(TEMPLATE).await;
    let receiver = server.receiver_with("body = '{}'\nexpect = '\"ok\":true'");
    for (reply, verdict) in
        [("false", Verdict::Retry { after: None }), ("true", Verdict::Delivered)]
    {
        server.fail_once(Fault::Answer(200, format!("{{\"ok\":{reply}}}")));
        assert_eq!(receiver.deliver(&sample(Kind::Opened), now()).await.verdict, verdict);
    }
}
