//! All of a node's sources, as one stream of folded events.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use firstfault_catalog::Catalog;
use firstfault_model::Event;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::background::TaskError;
use crate::buffer::EventBuffer;
use crate::changes::ChangeSource;
use crate::clock;
use crate::excerpts::SharedExcerpts;
use crate::files::FileSource;
use crate::journal::JournalSource;
use crate::network::{self, NetworkSource};
use crate::options::{LookBack, SourceError, SourceOptions};
use crate::output::CommandOutput;
use crate::progress::Progress;
use crate::recording::{Reading, Recorder};
use crate::setup::SetupFilter;
use crate::source::{Health, Source, SourceHealth};
use crate::state::StateSource;
use crate::threaded::ThreadedLog;

/// After this long without reaching the end of the logs, we are behind.
const LONGEST_LAG: Duration = Duration::from_secs(5);

/// How a node stands, and so what its silence about faults means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// It has reported all that it has read.
    Current,
    /// It is still reading or sending history.
    CatchingUp,
    /// A log cannot be read.
    Blind,
    /// It is stopping on purpose.
    Goodbye,
}

/// Follows a node. Wait until it is [`ready`](Self::ready), [`read`](Self::read), and
/// [`flush`](Self::flush) when it [should](Self::should_flush).
pub struct NodeReader {
    options: SourceOptions,
    /// These are polled and have cursors. The node is blind if one of them fails.
    pub(crate) logs: Vec<Box<dyn Source>>,
    /// These are asked at every read, and keep their own time.
    others: Vec<Box<dyn Source>>,
    pub(crate) events: EventBuffer,
    next_poll: Instant,
    has_more: bool,
    /// When the end of every log was last reached.
    drained: Option<Instant>,
    /// Each log's health as last told, so that a change is said once.
    told: BTreeMap<&'static str, Health>,
}

impl NodeReader {
    /// Goes on from `saved`. It must be called inside a tokio runtime.
    pub fn open(
        options: SourceOptions,
        catalog: Arc<Catalog>,
        saved: &Progress,
    ) -> Result<Self, SourceError> {
        if !options.root.is_dir() {
            return Err(SourceError::Root { path: options.root });
        }
        let mut reader = Self::offline(open_logs(&options, saved)?, options, catalog);
        if let Some(path) = &reader.options.record {
            reader.events.recorder = Recorder::open(path)
                .map_err(|reason| SourceError::Record { path: path.clone(), reason })?;
        }
        if reader.options.state {
            reader.events.setup = SetupFilter::new(&reader.options.root);
        }
        let network = NetworkSource::start(&reader.options);
        reader.events.network = Some(network.watcher());
        reader.others.insert(0, Box::new(network));
        reader.others.push(Box::new(StateSource::start(&reader.options)));
        Ok(reader)
    }

    /// A reader of `logs` and of changes. It has no network source, so it sends nothing.
    pub(crate) fn offline(
        logs: Vec<Box<dyn Source>>,
        options: SourceOptions,
        catalog: Arc<Catalog>,
    ) -> Self {
        Self {
            logs,
            others: vec![Box::new(ChangeSource::new(&options.root))],
            events: EventBuffer::new(options.node.clone(), catalog),
            options,
            next_poll: Instant::now(),
            has_more: true,
            drained: None,
            told: BTreeMap::new(),
        }
    }

    /// Reads the logs again from `saved`. All that was read must have been flushed.
    pub fn rewind(&mut self, saved: &Progress) -> Result<(), SourceError> {
        self.logs = open_logs(&self.options, saved)?;
        (self.has_more, self.drained) = (true, None);
        Ok(())
    }

    /// Sets whether it adds an event with the lines around each first sighting, for the postmortem.
    pub fn with_excerpts(mut self, is_on: bool) -> Self {
        self.events.excerpts = is_on.then(SharedExcerpts::new);
        self
    }

    /// Recognises what is read from now on by these rules.
    pub fn use_catalog(&mut self, catalog: Arc<Catalog>) {
        self.events.use_catalog(catalog);
    }

    /// Waits until there may be something to [`read`](Self::read). It may be cancelled.
    pub async fn ready(&mut self) {
        if self.has_more {
            return tokio::task::yield_now().await;
        }
        let any_ready = poll_fn(|context| {
            let is_ready = self.others.iter_mut().any(|it| it.poll_ready(context).is_ready());
            if is_ready { Poll::Ready(()) } else { Poll::Pending }
        });
        _ = timeout_at(self.next_poll, any_ready).await;
    }

    /// Reads what has come, for a few milliseconds at most.
    pub fn read(&mut self) {
        let mut has_more = read_all(&mut self.others, &mut self.events);
        if self.has_more || Instant::now() >= self.next_poll {
            has_more |= read_all(&mut self.logs, &mut self.events);
            // The checks must hear how a unit ended before they report that it does not run.
            if self.events.has_changes() {
                has_more |= read_all(&mut self.others, &mut self.events);
            }
            if !has_more {
                self.drained = Some(Instant::now());
                // Waking for each of a busy node's lines would cost more than polling.
                self.next_poll = clock::next_second();
            }
        }
        self.has_more = has_more;
        self.events.recorder.end_turn();
    }

    /// Takes a line that a watched command has just printed.
    pub fn read_output(&mut self, output: &mut CommandOutput, is_stderr: bool, line: &[u8]) {
        output.read(is_stderr, line, Timestamp::now(), &mut self.events);
        self.events.recorder.end_turn();
    }

    /// Makes the next [`read`](Self::read) look everywhere, as a last one must.
    pub fn expire_timers(&mut self) {
        self.logs.iter_mut().chain(&mut self.others).for_each(|source| source.expire_timers());
        self.has_more = true;
    }

    /// Whether the last read stopped short of the end.
    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// Whether the events so far should go now: a first sighting at once, and repeats each second.
    pub fn should_flush(&self) -> bool {
        self.events.should_flush(Instant::now().into_std())
    }

    /// Takes the events so far, and moves `progress` to just past them.
    pub fn flush(&mut self, progress: &mut Progress) -> Vec<Event> {
        let (events, losses) = self.events.flush(Instant::now().into_std());
        losses.into_iter().for_each(|(loss, count)| progress.lose(loss, count));
        self.logs.iter_mut().chain(&mut self.others).for_each(|source| source.save(progress));
        events
    }

    /// Whether all that was logged until a moment ago has been read.
    pub fn is_current(&self) -> bool {
        self.drained.is_some_and(|drained| !self.has_more || drained.elapsed() < LONGEST_LAG)
    }

    /// Whether a log that should be read is not, so that quiet means nothing.
    pub fn is_blind(&self) -> bool {
        self.log_health().iter().any(|log| log.health == Health::Failed)
    }

    /// How each source is doing: the journal, the files, and then the rest.
    pub fn health(&self) -> Vec<SourceHealth> {
        let others = self.others.iter().map(|source| source.health(false));
        self.log_health().into_iter().chain(others).collect()
    }

    /// The logs that have gained, changed or lost a problem since the last call.
    pub fn health_changes(&mut self) -> Vec<SourceHealth> {
        let mut logs = self.log_health();
        logs.retain(|&SourceHealth { name, health, .. }| {
            let before = self.told.insert(name, health).unwrap_or(Health::Ok);
            health != before && (health.is_problem() || before.is_problem())
        });
        logs
    }

    pub(crate) fn log_health(&self) -> Vec<SourceHealth> {
        let with_logs = self.logs.iter().filter(|log| log.has_logs()).count();
        self.logs.iter().map(|log| log.health(with_logs == usize::from(log.has_logs()))).collect()
    }

    /// Fails if a source's task has stopped.
    pub fn check(&self) -> Result<(), TaskError> {
        self.logs.iter().chain(&self.others).try_for_each(|source| source.check())
    }

    /// The log files that it follows, other than the journal's.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.logs.iter().flat_map(|log| log.inputs().paths).collect()
    }

    /// Adds this node's addresses to the recording, if there is one.
    pub fn record_addresses(&mut self) {
        let addresses = || network::own_addresses().iter().map(ToString::to_string).collect();
        self.events.recorder.record(|| Reading::Addresses(addresses()));
        self.events.recorder.end_turn();
    }

    /// The same for a report that is being sent.
    pub fn record_report(&mut self, presence: Presence, losses: &BTreeMap<String, u64>) {
        self.events.recorder.record(|| Reading::Report { presence, losses: losses.clone() });
        self.events.recorder.end_turn();
    }
}

fn open_logs(
    options: &SourceOptions,
    saved: &Progress,
) -> Result<Vec<Box<dyn Source>>, SourceError> {
    let (given, cursors) = (options.clone(), saved.files.clone());
    let files = move || FileSource::open(&given, cursors.as_ref(), LookBack::Recent);
    let files = ThreadedLog::open("files", files)?;
    let (given, cursor) = (options.clone(), saved.journal.clone());
    let journal = move || JournalSource::open(&given, cursor.as_ref(), LookBack::Recent);
    Ok(vec![Box::new(ThreadedLog::open("journal", journal)?), Box::new(files)])
}

/// Gives each source one turn, and returns whether any has more.
fn read_all(sources: &mut [Box<dyn Source>], events: &mut EventBuffer) -> bool {
    sources.iter_mut().fold(false, |has_more, source| source.read(events) | has_more)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::changes::Change;

    struct Scripted<F>(F);

    impl<F: FnMut(&mut EventBuffer) + Send> Source for Scripted<F> {
        fn read(&mut self, events: &mut EventBuffer) -> bool {
            self.0(events);
            false
        }

        fn health(&self, _: bool) -> SourceHealth {
            SourceHealth::new("scripted", Health::Ok, "")
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_in_a_log_reaches_the_checks_in_the_same_turn() {
        let stop = Change {
            name: firstfault_catalog::signal::STOPPED.into(),
            subject: "kubelet".into(),
            time: Timestamp::UNIX_EPOCH,
            text: "kubelet was stopped".into(),
        };
        let log = Scripted(move |events: &mut EventBuffer| events.change(&stop));
        let (sender, heard) = mpsc::channel();
        let checks = Scripted(move |events: &mut EventBuffer| {
            events.take_changes().into_iter().for_each(|it| sender.send(it.text).unwrap());
        });
        let root = tempfile::tempdir().unwrap();
        let options = SourceOptions::logs_only("node".into(), root.path().into());
        let mut reader =
            NodeReader::offline(vec![Box::new(log)], options, Catalog::builtin().into());
        reader.others = vec![Box::new(checks)];

        reader.read();
        assert_eq!(Vec::from_iter(heard.try_iter()), ["kubelet was stopped"]);
    }
}
