//! What the catalog knows of one cause.

use std::collections::BTreeMap;

use firstfault_anatomy::anatomy;
use firstfault_model::Severity;
use serde::Deserialize;

use crate::family::{Traits, family};
use crate::remedy::RemedyRule;
use crate::rule::{Rule, one_or_many};
use crate::template::Template;
use crate::{UNKNOWN, signal};

/// One cause: how it shows, what it explains, how it ends, and what to tell a person.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cause {
    /// `family.name`, from the file's name.
    #[serde(skip)]
    pub id: String,
    /// What it has in common with its family.
    #[serde(skip)]
    pub traits: Traits,
    /// Whether its file is the product's, and no operator's.
    #[serde(skip)]
    pub(crate) is_builtin: bool,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) title: Vec<Template>,
    /// What it means.
    pub(crate) explanation: String,
    /// The distribution or runtime that alone can have it.
    pub(crate) platform: Option<String>,
    pub(crate) fix: Vec<Template>,
    /// The fixes that stand in for `fix`, by distribution or runtime.
    pub(crate) fix_on: BTreeMap<String, Vec<Template>>,
    /// Other words for the lines that give the fact `variant`, by its value.
    #[serde(rename = "variant")]
    pub(crate) variants: BTreeMap<String, Variant>,
    pub(crate) findings: Vec<Template>,
    /// Whether a new node would help.
    pub remedy: RemedyRule,
    /// How near to the root it usually is.
    pub depth: Depth,
    /// Who should hear of it, unless its sightings say otherwise.
    pub severity: Severity,
    /// The seconds that it must last before it opens.
    pub hold: u32,
    /// How its length is measured.
    pub lasts: Lasts,
    /// The seconds of silence that end it.
    pub quiet: u32,
    /// The names of the successes that end it.
    pub recovers: Vec<String>,
    /// Whether it keeps the component that it happens to from working.
    pub stops: bool,
    /// Whether it says that a component fails, and not why. Whatever strikes that component, or
    /// takes away what it needs, explains it.
    pub generic: bool,
    /// Whether it is only a node's own stop or silence, which is expected of one that Kubernetes
    /// says is drained or deleted.
    pub excused_by_drain: bool,
    /// Whether an ordinary restart of a server of the control plane shows it for a while.
    pub excused_by_restart: bool,
    /// Whether load can cause it, so that its incident names the client behind most slow requests.
    pub names_clients: bool,
    /// The facts that checks of a node's state give it.
    pub state_facts: Vec<String>,
    /// The services that it breaks.
    pub breaks: Vec<String>,
    /// The service whose loss it shows.
    pub missing: Option<String>,
    /// The causes that it produces on the same node, where the anatomy does not say so.
    pub explains: Vec<String>,
    /// The causes that it produces on any node, likewise.
    pub explains_everywhere: Vec<String>,
    /// What makes a fault of it where a check gives only a hint, with the connections that it cuts.
    pub confirmed_by: Vec<Confirmation>,
    /// The check that would have found something, had the fault been at either end.
    pub ruled_out_by: Option<String>,
    /// Where on a path it lies, if it is a fault of the network.
    pub lies_in: Option<Place>,
    /// How other nodes can show that a check's hint of it is a fault.
    pub compare: Option<Comparison>,
    /// What makes separate incidents of it.
    pub one_per: OnePer,
    #[serde(rename = "rule")]
    pub(crate) rules: Vec<Rule>,
    /// The lines that end it. Loading makes them a success with the cause's own id.
    #[serde(rename = "recovery")]
    pub(crate) recovery_rules: Vec<Rule>,
}

/// A narrower form of a cause, with words of its own. It keeps the cause's id, so that a route or a
/// silence for that cause still holds.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Variant {
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) title: Vec<Template>,
    pub(crate) explanation: String,
    pub(crate) fix: Vec<Template>,
}

/// What ends a cause: one name in its `recovers`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery<'a> {
    /// A connect or a probe reached the same endpoint.
    Reachable,
    /// The component started again and stayed up.
    ComponentUp,
    /// The very image that failed was pulled.
    SameImagePulled,
    /// Any image was pulled from the same registry.
    RegistryPulledFrom,
    /// The success with this name was seen.
    Success(&'a str),
}

impl<'a> Recovery<'a> {
    pub(crate) fn named(name: &'a str) -> Self {
        match name {
            "reachable" => Self::Reachable,
            "component-up" => Self::ComponentUp,
            "same-image-pulled" => Self::SameImagePulled,
            signal::IMAGE_PULLED => Self::RegistryPulledFrom,
            _ => Self::Success(name),
        }
    }
}

/// How near to the root a cause usually is. Ordered from shallowest to deepest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Depth {
    /// Usually the effect of something else.
    Symptom,
    /// A real failure that often has a deeper one.
    Middle,
    /// The line names the cause.
    Root,
}

/// How the length of a fault is measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lasts {
    /// From its first sighting to its last.
    WhileLogged,
    /// From its first sighting until it is seen to recover.
    UntilRecovery,
}

/// What shows that connections which are cut are the cluster's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confirmation {
    /// A component fails on them.
    Symptom,
    /// Their other end is a node that is up.
    Peer,
}

/// Where on a path a cause lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// In the node that shows it, at whichever end that is.
    Node,
    /// In that node's firewall or routes.
    Firewall,
    /// Between the two ends.
    Network,
    /// At the end that is dialled.
    Server,
}

/// What is compared between nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Comparison {
    /// Who holds the address in the subject. It is a fault if several do.
    Holders,
    /// Where the name in the subject leads. It is a fault if others reach it at another address.
    Addresses,
}

/// What makes separate incidents of one cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnePer {
    /// Each subject.
    Subject,
    /// Sightings that share neither a node nor a subject.
    Place,
    /// Nothing.
    Cluster,
}

impl Default for Cause {
    fn default() -> Self {
        Self {
            id: String::new(),
            traits: Traits::default(),
            is_builtin: false,
            title: Vec::new(),
            explanation: String::new(),
            platform: None,
            fix: Vec::new(),
            fix_on: BTreeMap::new(),
            variants: BTreeMap::new(),
            findings: Vec::new(),
            remedy: RemedyRule::default(),
            depth: Depth::Root,
            severity: Severity::Critical,
            hold: 20,
            lasts: Lasts::WhileLogged,
            quiet: 360,
            recovers: Vec::new(),
            stops: false,
            generic: false,
            excused_by_drain: false,
            excused_by_restart: false,
            names_clients: false,
            state_facts: Vec::new(),
            breaks: Vec::new(),
            missing: None,
            explains: Vec::new(),
            explains_everywhere: Vec::new(),
            confirmed_by: Vec::new(),
            ruled_out_by: None,
            lies_in: None,
            compare: None,
            one_per: OnePer::Place,
            rules: Vec::new(),
            recovery_rules: Vec::new(),
        }
    }
}

impl Cause {
    /// A stand-in for a cause that an agent knows and this catalog does not.
    pub fn unlisted(id: &str) -> Self {
        let template = |text: &str| Template::from(text.to_owned());
        Self {
            id: id.to_owned(),
            title: vec![template("{cause} on {nodes}: {subject}"), template("{cause} on {nodes}")],
            explanation: "An agent reported a cause that the collector's catalog lacks.".to_owned(),
            fix: vec![
                template("On {node}, read about it: `firstfault explain {cause}`"),
                template("Upgrade the collector, or give it the agents' `--rules` folder."),
            ],
            ..Self::default()
        }
    }

    /// The [`family`] of its id.
    pub fn family(&self) -> &str {
        family(&self.id)
    }

    /// Whether it stands for a clear failure that nothing explains.
    pub fn is_unknown(&self) -> bool {
        self.id == UNKNOWN
    }

    /// Whether it is the verdict of Kubernetes on a node, which no agent reports.
    pub fn is_verdict(&self) -> bool {
        self.id == signal::NOT_READY.cause
    }

    /// Whether it says that a component fails, and not why.
    pub fn is_generic(&self) -> bool {
        self.generic || self.is_unknown()
    }

    /// What ends it.
    pub fn recoveries(&self) -> impl Iterator<Item = Recovery<'_>> {
        self.recovers.iter().map(|name| Recovery::named(name))
    }

    /// Whether `recovery` ends it.
    pub fn is_ended_by(&self, recovery: Recovery<'_>) -> bool {
        self.recoveries().any(|own| own == recovery)
    }

    /// The node's resource that it is about, if any.
    pub fn resource(&self) -> Option<&str> {
        let is_resource = |name: &&str| anatomy().services.get(*name).is_some_and(|s| s.resource);
        self.breaks.iter().map(String::as_str).find(is_resource)
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = &String> {
        self.explains.iter().chain(&self.explains_everywhere)
    }

    /// A line that shows it.
    pub fn example(&self) -> Option<&str> {
        let rule = self.rules.iter().find(|rule| !rule.weak).or(self.rules.first())?;
        rule.examples.first().map(String::as_str)
    }
}
