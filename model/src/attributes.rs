//! The typed parts of an event. Decisions read these; facts are only for templates.

use serde::{Deserialize, Serialize};

use crate::{Cut, Role, Severity};

/// What an event is about, and how much it is worth.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Attributes {
    /// What is broken.
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Entity,
    /// Whether it happened, or holds.
    #[serde(skip_serializing_if = "is_default")]
    pub form: Form,
    /// Who wrote or chose it.
    #[serde(skip_serializing_if = "is_default")]
    pub trust: Trust,
    /// How much it proves.
    #[serde(skip_serializing_if = "is_default")]
    pub strength: Strength,
    /// A severity that replaces its cause's.
    #[serde(skip_serializing_if = "is_default")]
    pub severity: Option<Severity>,
    /// The component exits after it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_fatal: bool,
    /// Other causes of its family produce the same words.
    #[serde(skip_serializing_if = "is_default")]
    pub is_vague: bool,
    /// It goes on for a while after a check no longer finds its cause.
    #[serde(skip_serializing_if = "is_default")]
    pub lingers: bool,
    /// The image that was being pulled.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<Image>,
    /// What a hint counts for in an excerpt that shows nothing else.
    #[serde(skip_serializing_if = "is_default")]
    pub last_resort: Option<LastResort>,
    /// Another name of a success's subject: an address's host name, or a registry's image.
    #[serde(skip_serializing_if = "is_default")]
    pub alias: Option<String>,
    /// The check that read this state. Its next report without the state ends it, and nothing else.
    #[serde(skip_serializing_if = "is_default")]
    pub check: Option<String>,
    /// The connections of the event's node that it breaks.
    #[serde(skip_serializing_if = "is_default")]
    pub cuts: Vec<Cut>,
    /// The template of a line that tells of a failure, and that proves no known cause.
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<LineTemplate>,
}

impl Attributes {
    /// These without the addresses, images and pods that they name, which come without end.
    /// What the event is worth stays as it is.
    pub fn without_names(&self) -> Self {
        let entity = match &self.entity {
            Entity::Resource(_) => self.entity.clone(),
            _ => Entity::Component,
        };
        Self {
            entity,
            image: None,
            alias: None,
            check: self.check.clone(),
            cuts: Vec::new(),
            ..*self
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What is broken.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Entity {
    /// The event's own component, on its own node.
    #[default]
    Component,
    /// The node with this name.
    Node(String),
    /// A resource of the event's node, such as its disk, whichever component runs out of it.
    Resource(String),
    /// A server: the error shows its own state, such as a closed port.
    Endpoint(Target),
    /// The way from the event's node to a server. Either end may be at fault.
    Path(Target),
    /// A client that a server complains of, by its address. Empty if the server does not say.
    Client(String),
    /// A pod that came from the API server, by its uid. Empty if that is not known.
    Workload(String),
}

impl Entity {
    /// What was dialled, if anything.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Endpoint(target) | Self::Path(target) => Some(target),
            _ => None,
        }
    }
}

/// What was dialled.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    /// What it is to the cluster.
    pub role: Role,
    /// Its `ip:port` or socket, or else its `host:port`.
    pub address: String,
}

/// Whether something happened, or holds.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub enum Form {
    /// It happened at a time. If it goes on, it is seen again.
    #[default]
    Sighting,
    /// It holds from a time until a success ends it. It needs no repeats, and quiet does not end it.
    State,
}

/// Who wrote or chose an event's words. Ordered from least to most trusted.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub enum Trust {
    /// Anyone who can make a pod. An image's name in the kubelet's line is still their choice.
    Tenant,
    /// A cluster add-on's pod, or another of root's daemons.
    System,
    /// The kernel, systemd, a vetted component, or the agent itself.
    #[default]
    Host,
}

/// How much an event proves. Ordered from least to most.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub enum Strength {
    /// Healthy clusters show it too. It supports an incident, and makes none alone.
    Hint,
    /// It repeats an earlier failure, so it adds nothing where that one was seen.
    Echo,
    /// A line or a connect that shows the fault.
    #[default]
    Evidence,
    /// A look at the thing itself.
    Proof,
}

/// An image that was being pulled.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Image {
    /// Its name and tag.
    pub reference: String,
    /// Who it is for.
    pub user: ImageUser,
}

/// Who an image is for. Where lines about one failure differ, the greatest holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ImageUser {
    /// The line does not say.
    Unstated,
    /// The line does not say, but the image has the name of a cluster component's.
    Lookalike,
    /// The line names a workload's pod.
    Workload,
    /// The line says that a sandbox, a system pod or an installer needs it.
    Cluster,
}

/// When hints alone show that something fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LastResort {
    /// How many different lines it takes.
    pub lines: u32,
    /// Whether they then show their own cause, and not just an unknown one.
    pub stands_alone: bool,
}

/// What lines share that differ only in their numbers, addresses and names.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct LineTemplate {
    /// A hash of the component and of the constant words. It is the same on every node.
    pub id: u64,
    /// How grave the line is.
    pub grade: Grade,
    /// How many errors it wraps, one inside the other.
    pub depth: u8,
}

/// How grave a line about a failure is. Ordered from least to most.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub enum Grade {
    /// A rule says that healthy clusters log it too.
    #[default]
    Routine,
    /// Its program calls it no error.
    Minor,
    /// It has no level.
    Unstated,
    /// Its program calls it an error.
    Error,
    /// Its program gives up.
    Fatal,
}
