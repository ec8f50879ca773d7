//! The words of a notification, the same for every receiver: the cause, then the fix.

use firstfault_model::{Incident, RemedyAction, ResolutionReason, Severity, shorten};

use crate::{Kind, Notification, inert};

/// A longer step is left out, since half a command is worse than none.
const MAX_STEP: usize = 1000;
const MAX_NAME: usize = 100;

/// How much a message says.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Detail {
    /// Bytes in a sentence or a line of evidence.
    line: usize,
    nodes: usize,
    steps: usize,
    notes: usize,
    evidence: usize,
}

impl Detail {
    pub(crate) const FULL: Self = Self { line: 500, nodes: 10, steps: 8, notes: 5, evidence: 3 };
    const BRIEFER: [Self; 7] = [
        Self { line: 400, nodes: 5, steps: 8, notes: 2, evidence: 1 },
        Self { line: 250, nodes: 3, steps: 8, notes: 0, evidence: 1 },
        Self { line: 250, nodes: 3, steps: 4, notes: 0, evidence: 0 },
        Self { line: 200, nodes: 3, steps: 2, notes: 0, evidence: 0 },
        Self { line: 200, nodes: 1, steps: 1, notes: 0, evidence: 0 },
        Self { line: 200, nodes: 1, steps: 0, notes: 0, evidence: 0 },
        Self { line: 80, nodes: 0, steps: 0, notes: 0, evidence: 0 },
    ];
}

/// The fullest rendering of `notification` that `fits`, or else the briefest.
pub(crate) fn fit<T>(
    notification: &Notification,
    render: impl Fn(&Message) -> T,
    fits: impl Fn(&T) -> bool,
) -> T {
    let mut rendered = render(&Message::new(notification, Detail::FULL));
    for detail in Detail::BRIEFER {
        if fits(&rendered) {
            break;
        }
        rendered = render(&Message::new(notification, detail));
    }
    rendered
}

/// A stretch of a step.
#[derive(Debug)]
pub(crate) enum Piece {
    Prose(String),
    Command(String),
}

/// One step of a fix.
#[derive(Debug)]
pub(crate) struct Step(pub(crate) Vec<Piece>);

impl Step {
    fn new(text: &str) -> Self {
        let pieces = text.split('`').enumerate().filter(|(_, piece)| !piece.is_empty());
        let piece = |(index, text)| match index % 2 {
            0 => Piece::Prose(inert::prose(text)),
            _ => Piece::Command(inert::code(text)),
        };
        Self(pieces.map(piece).collect())
    }

    /// For a receiver that has no way to mark code.
    pub(crate) fn plain(&self) -> String {
        let plain = |piece: &Piece| match piece {
            Piece::Prose(text) => text.clone(),
            Piece::Command(command) => format!("`{}`", inert::unlinked(command)),
        };
        self.0.iter().map(plain).collect()
    }
}

/// What a notification says. All of its text is [`inert`], and none of it is empty.
#[derive(Debug)]
pub(crate) struct Message {
    /// `None` once it is resolved.
    pub(crate) severity: Option<Severity>,
    /// The state and the cause.
    pub(crate) headline: String,
    /// The cluster, the nodes and the time.
    pub(crate) scope: String,
    pub(crate) fix: Vec<Step>,
    /// Findings, the remedy, the explanation and the symptoms; or how it ended.
    pub(crate) notes: Vec<String>,
    pub(crate) evidence: Vec<String>,
    /// The incident's page.
    pub(crate) url: Option<String>,
    /// The cause's id, and the command that shows the whole incident.
    pub(crate) footer: String,
}

impl Message {
    pub(crate) fn new(notification: &Notification, detail: Detail) -> Self {
        let incident = &notification.incident;
        let line = |text: &str| inert::prose(&shorten(text, detail.line));
        let severity = incident.severity.as_str().to_uppercase();
        let state = match notification.kind {
            Kind::Opened => severity,
            Kind::Updated => format!("{severity}, updated"),
            Kind::Resolved => "RESOLVED".to_owned(),
        };
        let mut message = Self {
            severity: None,
            headline: format!("[{state}] {}", line(&incident.title)),
            scope: scope(incident, detail.nodes),
            fix: Vec::new(),
            notes: Vec::new(),
            evidence: Vec::new(),
            url: incident.url.clone(),
            footer: format!("{} · firstfault incidents {}", name(&incident.cause), incident.id),
        };
        if notification.kind == Kind::Resolved {
            message.notes.extend(ending(incident));
            return message;
        }
        message.severity = Some(incident.severity);
        message.fix = fix(incident, detail.steps);
        message.notes = notes(notification).take(detail.notes).map(|note| line(&note)).collect();
        for evidence in incident.evidence.iter().take(detail.evidence) {
            let (node, text) = (name(&evidence.node), line(&evidence.text));
            message.evidence.push(format!("{node} ({}): {text}", evidence.source));
        }
        message
    }

    /// The steps of the fix, numbered, a line each.
    pub(crate) fn plain_fix(&self) -> String {
        let steps = self.fix.iter().zip(1..);
        let lines: Vec<_> = steps.map(|(step, n)| format!("{n}. {}", step.plain())).collect();
        lines.join("\n")
    }

    /// The paragraphs between the headline and the footer.
    pub(crate) fn paragraphs(&self) -> Vec<String> {
        let paragraphs = [
            ("", self.scope.clone()),
            ("Fix:\n", self.plain_fix()),
            ("", self.notes.join("\n")),
            ("Evidence:\n", self.evidence.join("\n")),
        ];
        let paragraphs = paragraphs.into_iter().filter(|(_, text)| !text.is_empty());
        paragraphs.map(|(heading, text)| format!("{heading}{text}")).collect()
    }

    /// All of it, as plain text.
    pub(crate) fn plain(&self) -> String {
        let link = self.url.as_ref().map(|url| format!("{url}\n")).unwrap_or_default();
        format!("{}\n{}\n\n{link}{}", self.headline, self.paragraphs().join("\n\n"), self.footer)
    }
}

/// A node's, a cluster's or a cause's name.
pub(crate) fn name(text: &str) -> String {
    inert::prose(&shorten(text, MAX_NAME))
}

/// The first `limit` of `names`, and how many more there are.
pub(crate) fn list(names: &[String], limit: usize) -> String {
    let shown: Vec<_> = names.iter().take(limit).map(|text| name(text)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn scope(incident: &Incident, nodes: usize) -> String {
    let mut parts = vec![format!("Cluster {}", name(&incident.cluster))];
    if nodes > 0 && !incident.nodes.is_empty() {
        parts.push(list(&incident.nodes, nodes));
    }
    let since = incident.first_seen.map(|time| time.strftime("since %F %T UTC").to_string());
    parts.extend(since);
    parts.join(" · ")
}

fn fix(incident: &Incident, limit: usize) -> Vec<Step> {
    let shown = incident.fix.iter().take(limit).take_while(|step| step.len() <= MAX_STEP);
    let mut steps: Vec<_> = shown.map(|step| Step::new(step)).collect();
    if steps.len() < incident.fix.len() {
        steps.push(Step::new(&format!("See every step: `firstfault incidents {}`", incident.id)));
    }
    steps.retain(|step| !step.0.is_empty());
    steps
}

fn notes(notification: &Notification) -> impl Iterator<Item = String> {
    let incident = &notification.incident;
    let former = notification
        .previous
        .iter()
        .filter(|previous| notification.kind == Kind::Updated && previous.cause != incident.cause);
    let symptoms: Vec<_> = incident.symptoms.iter().map(|symptom| symptom.cause.clone()).collect();
    let remedy = Some(&incident.remedy).filter(|remedy| remedy.action != RemedyAction::Unknown);
    former
        .map(|previous| format!("This is the deeper cause of: {}", previous.title))
        .chain(incident.findings.iter().take(2).cloned())
        .chain(remedy.map(ToString::to_string))
        .chain([incident.explanation.clone()])
        .chain((!symptoms.is_empty()).then(|| format!("It also explains {}.", list(&symptoms, 5))))
        .filter(|note| !note.is_empty())
}

fn ending(incident: &Incident) -> Option<String> {
    let resolution = incident.resolution.as_ref()?;
    Some(match resolution.reason {
        ResolutionReason::Recovered => "What failed was seen to work again.".to_owned(),
        ResolutionReason::Quiet => "It is no longer logged. No recovery was seen.".to_owned(),
        ResolutionReason::Forgotten => "Its nodes were forgotten. No recovery was seen.".to_owned(),
        ResolutionReason::Manual => "Someone marked it as resolved.".to_owned(),
        ResolutionReason::Merged => format!(
            "It has not recovered: it is now part of incident {}, which explains it.",
            resolution.merged_into.as_deref().unwrap_or_default()
        ),
    })
}
