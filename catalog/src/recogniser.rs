//! Turns records and dials into events.

use std::collections::BTreeMap;
use std::sync::Arc;

use firstfault_model::{
    Dial, Event, Facts, Kind, Level, PROBE_PORTS, Record, Severity, Signal, Source, printable,
    shorten,
};

use jiff::{SignedDuration, Timestamp};

use crate::catalog::Catalog;
use crate::chain::{Chain, add_registry_of_image, split_port};
use crate::component::{Speaker, component_of};
use crate::last_errors::LastErrors;
use crate::matcher::Hit;
use crate::plain::{Line, flatten};
use crate::rule::fill;
use crate::{UNKNOWN, fact, redact};

/// The most bytes of a line that are kept as evidence.
const LONGEST_EVIDENCE: usize = 700;
/// The most bytes of a subject or a fact.
const LONGEST_FACT: usize = 300;

/// Past this many registries, what their pulls were for is learnt again.
const MOST_REGISTRIES: usize = 256;

/// Reads the records of one agent or one diagnosis.
#[derive(Debug)]
pub struct Recogniser {
    catalog: Arc<Catalog>,
    line: Line,
    last_errors: LastErrors,
    last_fault: Option<Timestamp>,

    /// What the latest pull from each registry was for, which a connect cannot tell.
    pulls: BTreeMap<String, Facts>,
}

impl Recogniser {
    /// A recogniser that has read nothing yet.
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self {
            catalog,
            line: Line::default(),
            last_errors: LastErrors::default(),
            last_fault: None,
            pulls: BTreeMap::new(),
        }
    }

    /// The prefilter: whether a message, or a whole line that holds one, is worth [`Self::read`].
    pub fn wants(&mut self, raw: &[u8]) -> bool {
        let lower = &mut self.line.lower;
        flatten(raw, lower);
        lower.make_ascii_lowercase();
        self.catalog.matcher().could_match(&self.catalog, &self.line) || has_klog_error_header(raw)
    }

    /// Adds the events that `record` shows to `out`.
    pub fn read(&mut self, record: &Record<'_>, out: &mut Vec<Event>) {
        let message = redact(record.message);
        let speaker = Speaker::of(record.program);
        self.line.set(message.as_bytes());
        let matcher = self.catalog.matcher();
        let reading = matcher.read(&self.catalog, &self.line, speaker);
        let is_error = record.level >= Level::Error
            || (record.level == Level::Unstated && reading.has_error_word);
        let origin = Origin { record, speaker, message: &message };

        let fault = reading.fault.filter(|hit| !is_about_our_probe(&hit.facts));
        let mut fault = fault.and_then(|hit| origin.event(hit));
        let is_explained =
            fault.as_ref().is_some_and(|event| !event.signal.facts.contains_key(fact::WEAK));
        if record.level == Level::Fatal
            && !is_explained
            && speaker != Speaker::Other
            && matcher.noise(&self.catalog, &self.line, speaker).is_none()
        {
            out.extend(fault.replace(origin.unexplained_exit()));
        }
        if let Some(exit) = fault.as_mut().filter(|event| event.signal.name == UNKNOWN) {
            out.extend(self.last_errors.as_evidence_for(exit));
        } else if is_error && reading.noise.is_none() {
            self.last_errors.note(record, speaker, &message);
        }
        if fault.is_some() {
            self.last_fault = record.time;
        }
        out.extend(fault);
        for mut event in reading.signals.into_iter().filter_map(|hit| origin.event(hit)) {
            // Coarse stamps tie, and then only the order of the lines says which came last.
            if event.signal.kind == Kind::Success && event.last == self.last_fault {
                let after = event
                    .last
                    .and_then(|time| time.checked_add(SignedDuration::from_millis(1)).ok());
                (event.first, event.last) = (after, after);
            }
            if event.signal.kind == Kind::Activity {
                if self.pulls.len() >= MOST_REGISTRIES {
                    self.pulls.clear();
                }
                self.pulls.insert(event.signal.subject.clone(), event.signal.facts.clone());
            }
            out.push(event);
        }
    }

    /// The fault or success that `dial` is, if the catalog knows it.
    pub fn dial(&self, dial: &Dial) -> Option<Event> {
        let mut chain = Chain::of_dial(dial);
        let mut signal = if dial.failure.is_some() {
            let pull =
                chain.facts.get(fact::REGISTRY).and_then(|registry| self.pulls.get(registry));
            chain.facts = pull.cloned().into_iter().flatten().chain(chain.facts).collect();
            let speaker = Speaker::of(&dial.component);
            signal_of(self.catalog.matcher().dial(&self.catalog, chain, speaker)?)
        } else {
            let name = if dial.source == Source::Probe { "probe" } else { "connect" };
            let subject = dial.address.clone().or_else(|| dial.name.clone())?;
            Signal { kind: Kind::Success, name: name.to_owned(), subject, facts: chain.facts }
        };
        if dial.has_fallback {
            flag(&mut signal.facts, fact::FALLBACK);
        }
        let finding = dial.finding.as_deref().map(|finding| evidence(&redact(finding)));
        signal.facts.extend(finding.map(|finding| (fact::FINDING.to_owned(), finding)));
        Some(Event {
            node: dial.node.clone(),
            source: dial.source,
            component: dial.component.clone(),
            signal,
            first: Some(dial.first),
            last: Some(dial.last),
            monotonic: None,
            count: dial.count,
            text: evidence(&redact(&dial.text)),
        })
    }

    /// Why `record` is harmless, if it is known noise.
    pub fn harmless_because(&mut self, record: &Record<'_>) -> Option<&str> {
        self.line.set(record.message.as_bytes());
        let speaker = Speaker::of(record.program);
        self.catalog.matcher().noise(&self.catalog, &self.line, speaker).map(|rule| &*rule.reason)
    }
}

/// A record, as the origin of events.
struct Origin<'a> {
    record: &'a Record<'a>,
    speaker: Speaker,
    /// The record's message without its secrets.
    message: &'a str,
}

impl Origin<'_> {
    /// The event for `hit`; none if its rule is about a component and the line is about another program.
    fn event(&self, mut hit: Hit<'_>) -> Option<Event> {
        if !self.record.unit.is_empty() {
            hit.facts.insert("unit".to_owned(), self.record.unit.to_owned());
        }
        // A rule may capture an image where the chain saw no pull, as in a success.
        add_registry_of_image(&mut hit.facts);
        let component = match &hit.rule.component {
            Some(template) => component_of(&fill(template, &hit.facts)?)?,
            None => self.speaking_component(),
        };
        hit.facts.insert("component".to_owned(), component.to_owned());
        hit.facts.retain(|_, value| !value.is_empty());
        let says = hit.rule.says.as_ref().and_then(|says| fill(says, &hit.facts));
        let mut signal = signal_of(hit);
        signal.facts.remove("component");
        if signal.kind == Kind::Fault {
            self.qualify(&mut signal.facts);
        } else if quotes_workload(&signal.facts) {
            return None;
        }
        Some(self.with(component, signal, says.as_deref().unwrap_or(self.message)))
    }

    fn unexplained_exit(&self) -> Event {
        let component = self.speaking_component();
        let mut signal =
            Signal { name: UNKNOWN.to_owned(), subject: component.into(), ..Signal::default() };
        flag(&mut signal.facts, fact::FATAL);
        self.with(component, signal, self.message)
    }

    fn qualify(&self, facts: &mut Facts) {
        if self.record.level == Level::Fatal {
            flag(facts, fact::FATAL);
        }
        // Other daemons meet the same errnos and certificates, and that is no fault of the cluster.
        // Outside the journal an unknown name may be an add-on's pod, which shows by logging with
        // levels or by dialling the cluster's services.
        let is_journal = self.record.source == Source::Journal;
        let may_be_add_on = self.record.level != Level::Unstated || facts.contains_key(fact::ROLE);
        if self.speaker == Speaker::Other && (is_journal || !may_be_add_on) {
            flag(facts, fact::WEAK);
        }
        // A workload chooses these words, so they can tell of that workload and of nothing more.
        if quotes_workload(facts) {
            facts.insert(fact::SEVERITY.to_owned(), Severity::Info.to_string());
            facts.remove(fact::CLUSTER_NEEDS_IMAGE);
            if is_journal {
                flag(facts, fact::WEAK);
            }
        }
    }

    fn speaking_component(&self) -> &'static str {
        match self.speaker {
            Speaker::Component("systemd") => component_of(self.record.unit).unwrap_or("systemd"),
            Speaker::Component(component) => component,
            Speaker::Unnamed | Speaker::Other => "",
        }
    }

    fn with(&self, component: &str, signal: Signal, text: &str) -> Event {
        Event {
            node: self.record.node.to_owned(),
            source: self.record.source,
            component: component.to_owned(),
            signal,
            first: self.record.time,
            last: self.record.time,
            monotonic: None,
            count: 1,
            text: evidence(text),
        }
    }
}

fn signal_of(hit: Hit<'_>) -> Signal {
    let Hit { kind, name, rule, mut facts } = hit;
    for value in facts.values_mut().filter(|value| value.len() > LONGEST_FACT) {
        *value = shorten(value, LONGEST_FACT).into_owned();
    }
    let subject = rule.subject.iter().find_map(|subject| fill(subject, &facts)).unwrap_or_default();
    // A client's port differs on every line, and would keep repeats from being folded.
    if let Some(client) = facts.get_mut(fact::CLIENT) {
        *client = split_port(client).0.to_owned();
    }
    if rule.weak {
        flag(&mut facts, fact::WEAK);
    }
    if rule.priority < 0 {
        flag(&mut facts, fact::VAGUE);
    }
    facts.extend(rule.severity.map(|severity| (fact::SEVERITY.to_owned(), severity.to_string())));
    Signal { kind, name: name.to_owned(), subject, facts }
}

fn quotes_workload(facts: &Facts) -> bool {
    facts.contains_key(fact::QUOTES_POD) && !facts.contains_key(fact::SYSTEM_POD)
}

fn flag(facts: &mut Facts, name: &str) {
    facts.insert(name.to_owned(), "true".to_owned());
}

pub(crate) fn evidence(text: &str) -> String {
    printable(&shorten(text.trim(), LONGEST_EVIDENCE)).into_owned()
}

/// Whether a server is complaining of the agent's own probe, which must not count against it.
fn is_about_our_probe(facts: &Facts) -> bool {
    let port = facts.get(fact::CLIENT).and_then(|client| split_port(client).1);
    port.is_some_and(|port| PROBE_PORTS.contains(&port))
}

/// Whether a klog error or fatal header, such as `E0719 `, stands near the start of `raw`.
fn has_klog_error_header(raw: &[u8]) -> bool {
    const LONGEST_ENVELOPE: usize = 160;
    memchr::memchr2_iter(b'E', b'F', &raw[..raw.len().min(LONGEST_ENVELOPE)]).any(|at| {
        matches!(raw[at + 1..], [b'0' | b'1', b'0'..=b'9', b'0'..=b'3', b'0'..=b'9', b' ', ..])
    })
}
