//! Reads a node's logs once, as far back as it has kept them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use firstfault_catalog::Catalog;
use firstfault_logs::{Period, Skipped, Summary};
use firstfault_model::Event;
use jiff::Timestamp;

use crate::bundle::{Copier, Item};
use crate::files::{CompressedFiles, FileSource};
use crate::journal::{self, JournalSource};
use crate::options::{LookBack, SourceError, SourceOptions};
use crate::progress::Progress;
use crate::reader::NodeReader;
use crate::setup::SetupFilter;
use crate::source::{Health, Source};

/// What to [`scan`].
#[derive(Debug, Clone)]
pub struct Scan {
    /// The node's name.
    pub node: String,
    /// Where the node's own `/` is.
    pub root: PathBuf,
    /// Leave out what was logged before this.
    pub since: Option<Timestamp>,
    /// Leave out what was logged after this.
    pub until: Option<Timestamp>,
}

/// Reads what an agent would, by the same rules of trust, but sends and writes nothing.
///
/// `take` gets each batch of events, and the number of bytes read so far.
pub fn scan(
    scan: Scan,
    catalog: Arc<Catalog>,
    mut take: impl FnMut(&[Event], u64),
) -> Result<Summary, SourceError> {
    let look_back = LookBack::All { since: scan.since };
    read(scan, look_back, catalog, None, |events, _, bytes| take(events, bytes))
}

/// The same, where `take` also gets what `copier` has chosen for a bundle.
pub(crate) fn copy(
    scan: Scan,
    catalog: Arc<Catalog>,
    copier: Copier,
    take: impl FnMut(&[Event], Vec<Item>, u64),
) -> Result<Summary, SourceError> {
    let look_back = LookBack::All { since: scan.since };
    read(scan, look_back, catalog, Some(copier), take)
}

/// The same for what an agent reads when it starts, which is enough to find what is wrong now.
pub(crate) fn recent(
    node: String,
    root: PathBuf,
    catalog: Arc<Catalog>,
    mut take: impl FnMut(&[Event]),
) -> Result<Summary, SourceError> {
    let scan = Scan { node, root, since: None, until: None };
    read(scan, LookBack::Recent, catalog, None, |events, _, _| take(events))
}

fn read(
    Scan { node, root, since, until }: Scan,
    look_back: LookBack,
    catalog: Arc<Catalog>,
    copier: Option<Copier>,
    mut take: impl FnMut(&[Event], Vec<Item>, u64),
) -> Result<Summary, SourceError> {
    let options = SourceOptions::logs_only(node, root);
    let (node, mut summary) = (options.node.clone(), Summary::default());
    let logs = open_logs(&options, look_back, &catalog, &mut summary.skipped)?;
    let setup = SetupFilter::new(&options.root);
    let mut reader = NodeReader::offline(logs, options, catalog);
    reader.events.setup = setup;
    reader.events.coverage = Some(Coverage::of_period(since, until));
    reader.events.copier = copier;
    reader.expire_timers();
    let mut progress = Progress::default();
    while reader.has_more() {
        reader.read();
        let events = reader.flush(&mut progress);
        let items = reader.events.copier.as_mut().map(|it| std::mem::take(&mut it.items));
        let bytes = reader.events.coverage.as_ref().map_or(0, |coverage| coverage.bytes);
        take(&events, items.unwrap_or_default(), bytes);
    }

    for inputs in reader.logs.iter().map(|log| log.inputs()) {
        summary.files += (inputs.paths.len() + inputs.journal_files) as u64;
        summary.skipped.extend(inputs.unreadable);
    }
    let degraded = reader.health().into_iter().filter(|source| source.health == Health::Degraded);
    summary.warnings.extend(degraded.map(|source| source.detail));
    let losses = progress.losses.iter();
    summary
        .warnings
        .extend(losses.map(|(reason, count)| format!("records lost ({reason}): {count}")));
    let Coverage { records, period, components, .. } = reader.events.coverage.unwrap_or_default();
    (summary.lines, summary.log_lines) = (records, records);
    summary.components = components;
    summary.nodes.extend(period.map(|period| (node, period)));
    Ok(summary)
}

fn open_logs(
    options: &SourceOptions,
    look_back: LookBack,
    catalog: &Catalog,
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<Box<dyn Source>>, SourceError> {
    let mut files = FileSource::open(options, None, look_back)?;
    let mut logs: Vec<Box<dyn Source>> = Vec::new();
    match JournalSource::open(options, None, look_back) {
        Ok(journal) => {
            if journal.inputs().journal_files == 0 {
                files.include_syslog();
            }
            logs.push(Box::new(journal));
        }
        // A user who may not read the journal may still read some files.
        Err(SourceError::Journal(error)) => {
            skipped.push(journal::skipped(&error.path, &error.kind))
        }
        Err(error) => return Err(error),
    }
    if look_back != LookBack::Recent {
        logs.push(Box::new(CompressedFiles::beside(&mut files, catalog)));
    }
    logs.push(Box::new(files));
    Ok(logs)
}

/// The period that a scan asks for, and what it has found.
#[derive(Default)]
pub(crate) struct Coverage {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    records: u64,
    bytes: u64,
    /// Of the records that are in the period.
    period: Option<Period>,
    /// Those that logged a line which passed the prefilter. Others' senders are never looked up.
    pub(crate) components: BTreeSet<&'static str>,
}

impl Coverage {
    pub(crate) fn of_period(since: Option<Timestamp>, until: Option<Timestamp>) -> Self {
        Self { since, until, ..Self::default() }
    }

    pub(crate) fn includes(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time <= until)
    }

    /// Counts a record, wanted or not, and says whether it is in the period.
    pub(crate) fn count(&mut self, time: Timestamp, message: &[u8]) -> bool {
        self.records += 1;
        self.bytes += message.len() as u64;
        let is_included = self.includes(time);
        if is_included {
            self.period = Some(Period::extended(self.period, time));
        }
        is_included
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;
    use std::path::Path;

    use flate2::write::GzEncoder;
    use jiff::SignedDuration;

    use super::*;

    const ETCD: &str = "var/log/pods/kube-system_etcd-a_1/etcd";

    fn days_ago(days: i64) -> Timestamp {
        Timestamp::now() - SignedDuration::from_hours(24 * days)
    }

    fn bad_flag(flag: &str, days: i64) -> String {
        format!("{} stderr F Error: unknown flag: --{flag}\n", days_ago(days))
    }

    fn write(root: &Path, path: &str, bytes: impl AsRef<[u8]>) {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    /// The bad flags that are found. There is no tokio runtime, so no network source could start.
    fn flags(root: &Path, since: Option<i64>, until: Option<i64>) -> (Vec<String>, Summary) {
        let (since, until) = (since.map(days_ago), until.map(days_ago));
        let what = Scan { node: "a".into(), root: root.into(), since, until };
        let mut flags = Vec::new();
        let summary = scan(what, Catalog::with_files(&[]).unwrap().into(), |events, _| {
            let faults = events.iter().filter(|event| event.signal.name == "config.bad-flag");
            flags.extend(faults.map(|event| event.signal.subject.clone()));
        });
        flags.sort();
        (flags, summary.unwrap())
    }

    #[test]
    fn all_that_is_kept_is_read_unless_a_period_is_given() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        write(root, &format!("{ETCD}/0.log.20260101-000000.gz"), gzip(&bad_flag("first", 30)));
        write(root, &format!("{ETCD}/0.log.20260102-000000"), bad_flag("second", 20));
        write(root, &format!("{ETCD}/0.log"), bad_flag("third", 10));
        let (all, summary) = flags(root, None, None);
        assert_eq!(all, ["--first", "--second", "--third"]);
        assert_eq!((summary.files, summary.lines, summary.nodes["a"].records), (3, 3, 3));
        assert_eq!((summary.skipped, summary.warnings), (vec![], vec![]));

        let (some, summary) = flags(root, Some(25), Some(15));
        assert_eq!(some, ["--second"]);
        assert_eq!(summary.nodes["a"].records, 1);
    }

    #[test]
    fn workloads_and_ingresses_are_not_read() {
        let root = tempfile::tempdir().unwrap();
        for pod in ["shop_etcd-a_2/etcd", "kube-system_traefik-x_3/traefik"] {
            write(root.path(), &format!("var/log/pods/{pod}/0.log"), bad_flag("forged", 0));
            write(
                root.path(),
                &format!("var/log/pods/{pod}/0.log.1.gz"),
                gzip(&bad_flag("old", 0)),
            );
        }
        assert_eq!(flags(root.path(), None, None), (vec![], Summary::default()));
    }

    #[test]
    fn syslog_is_read_only_where_there_is_no_journal() {
        let root = tempfile::tempdir().unwrap();
        let line = format!("{} a kubelet[7]: Error: unknown flag: --logged\n", days_ago(1));
        write(root.path(), "var/log/messages", line);
        assert_eq!(flags(root.path(), None, None).0, ["--logged"]);
        let real = concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds/journal/regular.journal");
        write(root.path(), "var/log/journal/system.journal", fs::read(real).unwrap());
        let (found, summary) = flags(root.path(), None, None);
        assert_eq!((found, summary.files), (vec![], 1));
        assert!(summary.lines > 0);
    }

    #[test]
    fn a_damaged_file_gives_what_it_has_and_a_warning() {
        let root = tempfile::tempdir().unwrap();
        let whole = gzip(&bad_flag("early", 1));
        write(root.path(), &format!("{ETCD}/0.log.1.gz"), &whole[..whole.len() - 4]);
        let (found, summary) = flags(root.path(), None, None);
        assert_eq!(found, ["--early"]);
        assert!(summary.warnings[0].contains("0.log.1.gz"), "{summary:?}");
    }
}
