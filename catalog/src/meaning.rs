//! What one record says, whatever came before it.

use std::borrow::Cow;

use firstfault_anatomy::{Kind as ComponentKind, anatomy, component_of};
use firstfault_model::{
    Event, Facts, Kind, LastResort, Level, PROBE_PORTS, Record, Severity, Signal, Source, Strength,
    printable, shorten,
};

use crate::catalog::Catalog;
use crate::chain::{add_registry_of_image, split_port};
use crate::decode::{may_be_registrys_words, quotes_workload};
use crate::matcher::{Hit, Scan};
use crate::redact::{Unfinished, redact_line};
use crate::rule::fill;
use crate::served::ServedRequest;
use crate::speaker::Speaker;
use crate::{UNKNOWN, fact, redact};

/// The most bytes of a line that are kept as evidence.
const LONGEST_EVIDENCE: usize = 700;
/// The most bytes of a subject or a fact.
const LONGEST_FACT: usize = 300;

#[derive(Debug, Default)]
pub(crate) struct Meaning {
    /// The faults come first.
    pub(crate) events: Vec<Event>,
    /// The component whose error this is, known or not.
    pub(crate) error_of: Option<&'static str>,
    /// The message without its secrets, if it had any.
    pub(crate) redacted: Option<String>,
    /// The secret that the next record may hold the rest of.
    pub(crate) unfinished: Option<Unfinished>,
    /// Whether a rule gave an event other words than the line's.
    is_reworded: bool,
}

impl Meaning {
    pub(crate) fn of(record: &Record<'_>, catalog: &Catalog, scan: &mut Scan) -> Self {
        let (message, unfinished) = redact_line(record.message);
        let speaker = Speaker::of(record.program);
        let matcher = catalog.matcher();
        let request = ServedRequest::parse(&message);
        matcher.scan(scan, request.as_ref().map_or(&message, |it| &it.servers_words).as_bytes());
        let reading = matcher.read(catalog, scan, speaker);
        let is_reworded =
            reading.fault.iter().chain(&reading.signals).any(|hit| hit.rule.says.is_some());
        let origin = Origin { catalog, record, speaker, message: &message };

        let fault = reading.fault.filter(|hit| !is_about_our_probe(&hit.facts));
        let mut events = Vec::from_iter(fault.and_then(|hit| origin.event(hit)));
        if record.level == Level::Fatal
            && events.iter().all(|fault| fault.signal.attributes.strength == Strength::Hint)
            && matcher.noise(catalog, scan, speaker).is_none()
        {
            events.extend(origin.unexplained_exit());
        }
        events.extend(reading.signals.into_iter().filter_map(|hit| origin.event(hit)));
        // Any daemon could log such a line, and so blame a client.
        let is_believed = matches!(speaker, Speaker::Component(_)) || !origin.is_journal();
        let load = request.and_then(|it| it.signal()).filter(|_| is_believed);
        events.extend(load.map(|signal| origin.with("", signal, "")));

        let is_error = record.level >= Level::Error
            || (record.level == Level::Unstated && reading.has_error_word);
        let error_of = match speaker {
            Speaker::Component(component) if is_error && reading.noise.is_none() => Some(component),
            _ => None,
        };
        let redacted = matches!(message, Cow::Owned(_)).then(|| message.into_owned());
        Self { events, error_of, redacted, unfinished, is_reworded }
    }

    /// Which of the events is an exit that no rule explains.
    pub(crate) fn unexplained_exit(&self) -> Option<usize> {
        let last_fault = self.events.iter().rposition(|event| event.signal.kind == Kind::Fault);
        last_fault.filter(|at| self.events[*at].signal.name == UNKNOWN)
    }

    /// Whether [`Self::repeat`] would give what reading a repeat afresh does.
    pub(crate) fn is_repeatable(&self) -> bool {
        self.redacted.is_none() && !self.is_reworded && self.unexplained_exit().is_none()
    }

    /// Makes it the meaning of `record`, which says the same at another time or on another node.
    pub(crate) fn repeat(&mut self, record: &Record<'_>) {
        for event in &mut self.events {
            record.node.clone_into(&mut event.node);
            (event.first, event.last) = (record.time, record.time);
            event.monotonic = record.monotonic;
            event.text = evidence(record.message);
        }
    }
}

/// A record, as the origin of events.
struct Origin<'a> {
    catalog: &'a Catalog,
    record: &'a Record<'a>,
    speaker: Speaker<'a>,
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
        // An operator's own daemon is started and stopped too, but its exit is not the cluster's.
        let own_program =
            |name: &str| self.catalog.program(name).filter(|_| hit.kind != Kind::Fault);
        let component = match &hit.rule.component {
            Some(template) => {
                let name = fill(template, &hit.facts)?;
                component_of(&name).or(own_program(&name))?
            }
            None => self.speaking_component(),
        };
        let is_stranger = self.is_stranger_to(&hit, component);
        let may_be_quoted = quotes_workload(&hit.facts)
            || !hit.rule.text.is_empty() && may_be_registrys_words(&hit.facts);
        hit.facts.insert("component".to_owned(), component.to_owned());
        hit.facts.retain(|_, value| !value.is_empty());
        let says = hit.rule.says.as_ref().and_then(|says| fill(says, &hit.facts));
        let mut signal = signal_of(hit);
        signal.facts.remove("component");
        if signal.kind == Kind::Fault {
            let distribution = self.speaker.distribution().filter(|name| *name != component);
            signal.facts.extend(distribution.map(|name| (fact::DISTRIBUTION.into(), name.into())));
            self.qualify(&mut signal, is_stranger);
        } else if may_be_quoted || is_stranger && self.is_journal() {
            return None;
        }
        Some(self.with(component, signal, says.as_deref().unwrap_or(self.message)))
    }

    /// A fatal line as the exit of a component, if it may be one's.
    fn unexplained_exit(&self) -> Option<Event> {
        let component = self.speaking_component();
        let signal =
            Signal { name: UNKNOWN.to_owned(), subject: component.into(), ..Signal::default() };
        let mut exit = self.with(component, signal, self.message);
        let attributes = &mut exit.signal.attributes;
        attributes.is_fatal = true;
        match self.speaker {
            Speaker::Component(_) => {}
            // The journal knows the unit of a component that a script wraps.
            _ if self.is_journal() => return None,
            Speaker::Other(_) => return None,
            Speaker::Unnamed => {}
            Speaker::Relay => {
                attributes.strength = Strength::Hint;
                attributes.last_resort = Some(LastResort { lines: 1, stands_alone: false });
            }
        }
        Some(exit)
    }

    /// Whether the rule was written for other programs than this one. Other daemons and scripts
    /// meet the same errnos and certificates, and that is no fault of the cluster.
    fn is_stranger_to(&self, hit: &Hit<'_>, component: &str) -> bool {
        // Outside the journal an unknown name may be an add-on's pod, which shows by logging with
        // levels or by dialling the cluster's services.
        let may_be_add_on =
            self.record.level != Level::Unstated || hit.facts.contains_key(fact::ROLE);
        match self.speaker {
            _ if self.catalog.is_added(hit.name) => false,
            Speaker::Component(_) => false,
            // Scripts do run installers. The journal knows the unit of any other component.
            Speaker::Unnamed | Speaker::Relay => {
                self.is_journal() && anatomy().kind_of(component) != Some(ComponentKind::Installer)
            }
            Speaker::Other(program) if hit.rule.programs().any(|named| named == program) => false,
            Speaker::Other(_) => self.is_journal() || !may_be_add_on,
        }
    }

    fn qualify(&self, fault: &mut Signal, is_stranger: bool) {
        if self.record.level == Level::Fatal {
            flag(&mut fault.facts, fact::FATAL);
        }
        // A workload chooses these words, so they can tell of that workload and of nothing more.
        let is_about_workload = || {
            self.catalog.cause(&fault.name).is_some_and(|cause| cause.severity == Severity::Info)
        };
        if is_stranger || self.is_journal() && quotes_workload(&fault.facts) && !is_about_workload()
        {
            flag(&mut fault.facts, fact::WEAK);
        }
    }

    fn is_journal(&self) -> bool {
        self.record.source == Source::Journal
    }

    fn speaking_component(&self) -> &str {
        match self.speaker {
            // Only systemd's lines are about a unit.
            Speaker::Component(component) => component_of(self.record.unit).unwrap_or(component),
            Speaker::Other(program) => self.catalog.speaking_program(program).unwrap_or_default(),
            Speaker::Unnamed | Speaker::Relay => "",
        }
    }

    fn with(&self, component: &str, signal: Signal, text: &str) -> Event {
        let mut event = Event {
            node: self.record.node.to_owned(),
            source: self.record.source,
            component: component.to_owned(),
            signal,
            first: self.record.time,
            last: self.record.time,
            monotonic: self.record.monotonic,
            count: 1,
            text: evidence(text),
        };
        self.catalog.decode_facts(&mut event);
        let trust = &mut event.signal.attributes.trust;
        *trust = self.speaker.trust().min(*trust);
        event
    }
}

pub(crate) fn signal_of(hit: Hit<'_>) -> Signal {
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
    Signal { kind, name: name.to_owned(), subject, facts, ..Signal::default() }
}

pub(crate) fn flag(facts: &mut Facts, name: &str) {
    facts.insert(name.to_owned(), "true".to_owned());
}

/// `text` as an event may carry it: with no secret, printable, and not too long.
pub fn safe_text(text: &str) -> String {
    evidence(&redact(text))
}

pub(crate) fn evidence(text: &str) -> String {
    printable(&shorten(text.trim(), LONGEST_EVIDENCE)).into_owned()
}

/// Whether a server is complaining of the agent's own probe, which must not count against it.
fn is_about_our_probe(facts: &Facts) -> bool {
    let port = facts.get(fact::CLIENT).and_then(|client| split_port(client).1);
    port.is_some_and(|port| PROBE_PORTS.contains(&port))
}
