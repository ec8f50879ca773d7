//! What an operator can do about an incident.

use firstfault_model::{Incident, State};
use maud::{Markup, html};

use crate::Visit;
use crate::controls::{confirm, dialog};

impl Visit {
    pub(super) fn actions(&self, incident: &Incident) -> Markup {
        let id = [("id", incident.id.as_str())];
        let acknowledge = html! {
            .fields {
                p .aside { "Tells the others that you are dealing with it." }
                label { span { "Note" } input name="note" placeholder="optional" autofocus; }
                (self.author_field())
                (confirm("acknowledge", "Acknowledge"))
            }
        };
        let resolve = html! {
            .fields {
                p .aside {
                    "An incident resolves by itself once what failed works again. If the fault "
                    "goes on after you resolve it, it is reported again."
                }
                (confirm("resolve", "Resolve"))
            }
        };
        let acknowledge = self.action("acknowledge", &id, &acknowledge);
        let resolve = self.action("resolve", &id, &resolve);
        html! {
            .buttons {
                @if incident.state != State::Resolved && incident.acknowledged.is_none() {
                    (dialog("acknowledge", "Acknowledge", "Take this on", &acknowledge))
                }
                (self.silence_dialog("Silence", &incident.cluster, &incident.cause))
                @if incident.state != State::Resolved {
                    (dialog("resolve", "Resolve", "Resolve by hand", &resolve))
                }
            }
        }
    }
}
