//! One thing to tell one receiver.

use std::str::FromStr;

use firstfault_model::Incident;
use jiff::Timestamp;

/// What happened to an incident.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The receiver hears of it for the first time.
    Opened,
    /// It has a new root or a much wider scope.
    Updated,
    /// It is over.
    Resolved,
}

impl Kind {
    /// Every kind, in the order of an incident's life.
    pub const ALL: [Self; 3] = [Self::Opened, Self::Updated, Self::Resolved];

    /// Its spelling when stored or shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Opened => "opened",
            Self::Updated => "updated",
            Self::Resolved => "resolved",
        }
    }
}

/// The text is not the spelling of a [`Kind`].
#[derive(Debug, thiserror::Error)]
#[error("a notification is opened, updated or resolved")]
pub struct UnknownKind;

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(text: &str) -> Result<Self, UnknownKind> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == text).ok_or(UnknownKind)
    }
}

/// One thing to tell one receiver. Every attempt at it carries the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notification {
    /// Lets the receiver drop repeats. See [`Notification::id_for`].
    pub id: String,
    /// What happened.
    pub kind: Kind,
    /// When it became due.
    pub time: Timestamp,
    /// The incident at that time.
    pub incident: Incident,
    /// The incident as the receiver's last notification showed it.
    pub previous: Option<Incident>,
}

impl Notification {
    /// The id of a notification. Whoever works it out, and however often, it is the same.
    pub fn id_for(incident: &Incident, kind: Kind, receiver: &str) -> String {
        let Incident { id, revision, .. } = incident;
        format!("msg_{}", digest(&format!("{id} {revision} {} {receiver}", kind.as_str()), 10))
    }
}

/// The first `bytes` of the SHA-256 of `text`, in hexadecimal.
pub(crate) fn digest(text: &str, bytes: usize) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest.as_ref().iter().take(bytes).map(|byte| format!("{byte:02x}")).collect()
}
