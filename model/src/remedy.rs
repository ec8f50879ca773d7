//! Whether a new node would help.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What doing something to an incident's node would achieve.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remedy {
    /// The least that would cure it.
    pub action: RemedyAction,
    /// Why, in a sentence or two. It may be empty if the action is not known.
    pub reason: String,
}

/// The least that would cure an incident, of what can be done to its node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RemedyAction {
    /// Restarting the failed component.
    Restart,
    /// Rebooting the node.
    Reboot,
    /// Replacing the node.
    Replace,
    /// None of them: a new node would fail too.
    None,
    /// It is not known.
    #[default]
    Unknown,
}

impl Remedy {
    /// The question that its text answers.
    pub const QUESTION: &str = "Would a new node help?";

    /// The answer alone, without the reason.
    pub fn answer(&self) -> &'static str {
        match self.action {
            RemedyAction::Restart => "It is not needed: restarting the component would cure this.",
            RemedyAction::Reboot => "It is not needed: a reboot would cure this.",
            RemedyAction::Replace => "Yes: replacing the node would cure this.",
            RemedyAction::None => "No: this would go on with a new node too.",
            RemedyAction::Unknown => "Not known.",
        }
    }
}

/// The question, the answer and the reason, on one line.
impl fmt::Display for Remedy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = format!("{} {} {}", Self::QUESTION, self.answer(), self.reason);
        formatter.write_str(line.trim_end())
    }
}
