//! What the catalog knows of one cause.

use firstfault_model::Severity;
use serde::Deserialize;

use crate::rule::{Rule, one_or_many};
use crate::template::{Names, Template};

/// One cause: how it shows, what it explains, how it ends, and what to tell a person.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cause {
    /// `family.name`, from the file's name.
    #[serde(skip)]
    pub id: String,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) title: Vec<Template>,
    /// What it means.
    pub explanation: String,
    pub(crate) fix: Vec<Template>,
    pub(crate) findings: Vec<Template>,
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
    /// The causes that it produces on the same node.
    pub explains: Vec<String>,
    /// The causes that it produces on any node.
    pub explains_everywhere: Vec<String>,
    /// What makes separate incidents of it.
    pub one_per: OnePer,
    #[serde(rename = "rule")]
    pub(crate) rules: Vec<Rule>,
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

/// What to tell a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advice {
    /// The cause in one sentence.
    pub title: String,
    /// What else the facts show.
    pub findings: Vec<String>,
    /// The steps to take.
    pub fix: Vec<String>,
}

impl Default for Cause {
    fn default() -> Self {
        Self {
            id: String::new(),
            title: Vec::new(),
            explanation: String::new(),
            fix: Vec::new(),
            findings: Vec::new(),
            depth: Depth::Root,
            severity: Severity::Critical,
            hold: 20,
            lasts: Lasts::WhileLogged,
            quiet: 360,
            recovers: Vec::new(),
            stops: false,
            explains: Vec::new(),
            explains_everywhere: Vec::new(),
            one_per: OnePer::Place,
            rules: Vec::new(),
        }
    }
}

/// `registry`, of `registry.dns`.
pub fn family(cause: &str) -> &str {
    cause.split_once('.').map_or(cause, |(family, _)| family)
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

    /// The title, findings and fix, filled in with an incident's `names`.
    pub fn advise(&self, names: &Names) -> Advice {
        let fill =
            |template: &Template| template.fill(|name| names.get(name).map_or(&[], Vec::as_slice));
        Advice {
            title: self.title.iter().find_map(fill).unwrap_or_else(|| self.id.clone()),
            findings: self.findings.iter().filter_map(fill).collect(),
            fix: self.fix.iter().filter_map(fill).collect(),
        }
    }

    /// The plainest title and the whole fix, with placeholders in capitals.
    pub fn advise_in_general(&self) -> Advice {
        Advice {
            title: self.title.last().map(Template::generic).unwrap_or_default(),
            findings: Vec::new(),
            fix: self.fix.iter().map(Template::generic).collect(),
        }
    }

    /// A line that shows it.
    pub fn example(&self) -> Option<&str> {
        let rule = self.rules.iter().find(|rule| !rule.weak).or(self.rules.first())?;
        rule.examples.first().map(String::as_str)
    }
}
