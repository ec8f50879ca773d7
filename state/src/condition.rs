//! Something that is wrong on a node, for as long as it holds.

use firstfault_model::{Cut, Entity, Facts, Severity, Target};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Something that is wrong now, or is about to be.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    /// The id of its cause in the catalog.
    pub cause: String,
    /// What it is about: a component, a mount point, a setting, a file.
    pub subject: String,
    /// The component that it happens to, if it is only one.
    pub component: String,
    /// A severity that replaces its cause's.
    pub severity: Option<Severity>,
    /// Healthy nodes show it too, so it only supports what else is seen. One with `cuts` becomes
    /// a fault once it is confirmed as its cause says.
    pub is_hint: bool,
    /// When it began, if that is known.
    pub since: Option<Timestamp>,
    /// What was read, as one line of evidence. It may change while the condition holds.
    pub text: String,
    /// Values for the cause's title, findings and fix. Those of its first sighting are kept.
    pub facts: Facts,
    /// The connections of this node that it breaks. It explains the failures that lie on them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<Cut>,
    /// What is broken, if that is not this node: a server, or the way to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<Box<Entity>>,
}

impl Condition {
    /// A condition of `cause` about `subject`, which `text` shows.
    pub fn new(cause: &str, subject: impl Into<String>, text: impl Into<String>) -> Self {
        let (subject, text) = (subject.into(), text.into());
        Self { cause: cause.to_owned(), subject, text, ..Self::default() }
    }

    /// The same, as it happens to `component`.
    #[must_use]
    pub fn of(self, component: &str) -> Self {
        Self { component: component.to_owned(), ..self }
    }

    /// The same, with this severity in place of its cause's.
    #[must_use]
    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }

    /// The same, as it also breaks the connections in `cut`.
    #[must_use]
    pub fn cutting(mut self, cut: Cut) -> Self {
        self.cuts.push(cut);
        self
    }

    /// The same, as it lies somewhere on the way to `target`. Comparing nodes then shows where.
    #[must_use]
    pub fn on_path_to(self, target: Target) -> Self {
        Self { entity: Some(Entity::Path(target).into()), ..self }
    }

    /// The same, as it is known to lie at the far end of the way to `target`.
    #[must_use]
    pub fn at_server(self, target: Target) -> Self {
        Self { entity: Some(Entity::Endpoint(target).into()), ..self }
    }

    /// The same, with a fact that its cause lists in `state_facts`.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.facts.insert(name.to_owned(), value.to_string());
        self
    }

    /// The same, with that fact if it has a value.
    #[must_use]
    pub fn with_some(self, name: &str, value: Option<impl ToString>) -> Self {
        value.into_iter().fold(self, |condition, value| condition.with(name, value))
    }

    /// Whether `other` is this one, seen at another time.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.cause, &self.subject, &self.component, self.severity, self.is_hint)
            == (&other.cause, &other.subject, &other.component, other.severity, other.is_hint)
            && (&self.cuts, &self.entity) == (&other.cuts, &other.entity)
    }
}
