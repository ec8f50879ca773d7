//! The path from a client to a server, with a mark where it breaks.

use std::cmp::Ordering;

use firstfault_model::{BrokenPath, Incident, Stage};
use maud::{Markup, html};

pub(super) fn section(incident: &Incident) -> Markup {
    let Some(path) = &incident.path else { return html! {} };
    html! {
        section data-key="path" {
            h2 {
                "Where the path breaks"
                @if incident.nodes.len() > 1 { small { "One of the paths that it breaks" } }
            }
            ol .card.path {
                @for (stage, name, detail) in stops(path) {
                    @let (class, note) = match stage.cmp(&path.breaks_at) {
                        Ordering::Less => ("before", None),
                        Ordering::Equal => ("broken", Some("It breaks here")),
                        Ordering::Greater => ("beyond", None),
                    };
                    li class=(class) aria-current=[note.map(|_| "step")] {
                        span .stop aria-hidden="true" { @if note.is_some() { "✕" } }
                        div {
                            b { (name) }
                            @for line in detail.iter().filter(|it| !it.is_empty()) { code { (line) } }
                            @if let Some(note) = note { strong { (note) } }
                        }
                    }
                }
            }
        }
    }
}

/// Each stage, what it is called, and what is known of it.
fn stops(path: &BrokenPath) -> [(Stage, &'static str, Vec<&str>); 5] {
    let BrokenPath { client, server, address, .. } = path;
    [
        (Stage::Client, if client.is_empty() { "Any client" } else { "Client" }, vec![client]),
        (Stage::ClientFirewall, "Its firewall and routes", vec![]),
        (Stage::Network, "The network", vec![]),
        (Stage::ServerFirewall, "The server's firewall", vec![]),
        (Stage::Server, "Server", vec![server, address]),
    ]
}
