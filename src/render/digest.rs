//! Orders a long list of incidents for a reader: what is still broken, then past outages, and
//! then a line for each thing that recurs or that troubles only a workload.

use std::cmp::Reverse;
use std::collections::HashMap;

use firstfault_catalog::list;
use firstfault_model::{Incident, Severity, State};

use super::counted;
use super::incident::{moment, times};

/// Of those that are over, and of workloads' when there is nothing else.
const MOST_IN_FULL: usize = 3;
const MOST_LINES: usize = 20;

/// Incidents in the order to show them.
pub(crate) struct Digest<'a> {
    pub(crate) in_full: Vec<&'a Incident>,
    /// Headings, each with a line for every fault under it.
    pub(crate) folded: Vec<(&'static str, Vec<String>)>,
}

/// The incidents of one fault, the latest first.
type Recurrence<'a> = Vec<&'a Incident>;

impl<'a> Digest<'a> {
    /// `incidents` come with the most important first.
    pub(crate) fn of(incidents: &'a [Incident]) -> Self {
        let (workloads, cluster): (Vec<_>, Vec<_>) =
            incidents.iter().partition(|incident| incident.severity == Severity::Info);
        let (mut in_full, past): (Vec<_>, Vec<_>) = cluster.into_iter().partition(|it| is_open(it));
        let (mut past, mut workloads) = (recurrences(past), recurrences(workloads));
        past.sort_by_key(|all| Reverse((all[0].severity, all[0].last_seen)));

        let featured =
            if in_full.is_empty() && past.is_empty() { &mut workloads } else { &mut past };
        let is_known = |one: &Incident| in_full.iter().any(|open| fault(open) == fault(one));
        let is_new = featured.iter().map(|all| all[0]).filter(|latest| !is_known(latest));
        let latest: Vec<_> = is_new.take(MOST_IN_FULL).collect();
        featured.retain(|all| all.len() > 1 || latest.iter().all(|it| it.id != all[0].id));
        in_full.extend(latest);

        let folded = [("Past and recurring faults", past), ("Workloads' own trouble", workloads)];
        let folded = folded.into_iter().filter(|(_, faults)| !faults.is_empty());
        Self {
            in_full,
            folded: folded.map(|(heading, faults)| (heading, lines(&faults))).collect(),
        }
    }
}

fn is_open(incident: &Incident) -> bool {
    incident.state != State::Resolved
}

fn fault(incident: &Incident) -> (&str, &str, &[String]) {
    (&incident.cause, &incident.subject, &incident.nodes)
}

fn recurrences(incidents: Vec<&Incident>) -> Vec<Recurrence<'_>> {
    let (mut places, mut all) = (HashMap::new(), Vec::<Recurrence<'_>>::new());
    for incident in incidents {
        let place = *places.entry(fault(incident)).or_insert(all.len());
        all.resize_with(all.len().max(place + 1), Vec::new);
        all[place].push(incident);
    }
    all.iter_mut().for_each(|of_fault| of_fault.sort_by_key(|it| Reverse(it.last_seen)));
    all
}

fn lines(faults: &[Recurrence<'_>]) -> Vec<String> {
    let (shown, rest) = faults.split_at(faults.len().min(MOST_LINES));
    let mut causes: Vec<_> = rest.iter().map(|all| all[0].cause.clone()).collect();
    causes.sort();
    causes.dedup();
    let more = (!rest.is_empty()).then(|| {
        let count = counted(rest.iter().map(Vec::len).sum::<usize>(), "more incident");
        format!("{count} of {}; `--format json` lists them all", list(&causes, 4))
    });
    shown.iter().map(|all| line(all)).chain(more).collect()
}

fn line(all: &[&Incident]) -> String {
    let latest = all[0];
    let mut facts = vec![latest.cause.clone(), times(all.len() as u64)];
    let first = all.iter().filter_map(|it| it.first_seen).min().filter(|_| all.len() > 1);
    facts.extend(first.map(|first| format!("first {}", moment(first))));
    facts.extend(latest.last_seen.map(|last| format!("last {}", moment(last))));
    facts.extend(is_open(latest).then(|| "not over".to_owned()));
    format!("{} ({})", latest.title, facts.join(", "))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn incident(title: &str, severity: Severity, state: State, hour: i64) -> Incident {
        let time = Timestamp::from_second(hour * 3600).ok();
        Incident {
            id: format!("{title}{hour}"),
            cause: "a.b".into(),
            title: title.into(),
            subject: title.into(),
            severity,
            state,
            first_seen: time,
            last_seen: time,
            ..Incident::default()
        }
    }

    fn ids<'a>(digest: &Digest<'a>) -> Vec<&'a str> {
        digest.in_full.iter().map(|incident| incident.id.as_str()).collect()
    }

    #[test]
    fn what_is_broken_leads_and_what_recurs_takes_a_line() {
        let mut all = vec![
            incident("pod", Severity::Info, State::Open, 99),
            incident("disk", Severity::Warning, State::Open, 98),
            incident("disk", Severity::Warning, State::Resolved, 50),
            incident("etcd", Severity::Critical, State::Resolved, 7),
        ];
        all.extend((0..90).map(|hour| incident("pod", Severity::Info, State::Resolved, hour)));
        let digest = Digest::of(&all);
        assert_eq!(ids(&digest), ["disk98", "etcd7"]);
        let [(_, past), (_, workloads)] = &digest.folded[..] else { panic!() };
        assert_eq!(past, &["disk (a.b, once, last 1970-01-03 02:00:00 UTC)"]);
        let expected = "pod (a.b, 91 times, first 1970-01-01 00:00:00 UTC, last 1970-01-05 03:00:00 UTC, not over)";
        assert_eq!(workloads, &[expected]);
    }

    #[test]
    fn workloads_alone_are_shown_in_full_and_the_rest_is_counted() {
        let pod = |hour: i64| incident(&format!("pod{hour}-"), Severity::Info, State::Open, hour);
        let all: Vec<_> = (0..100).map(pod).collect();
        let digest = Digest::of(&all);
        assert_eq!(ids(&digest), ["pod0-0", "pod1-1", "pod2-2"]);
        let lines = &digest.folded[0].1;
        assert_eq!(lines.len(), MOST_LINES + 1);
        assert!(lines[MOST_LINES].starts_with("77 more incidents of a.b"));
    }
}
