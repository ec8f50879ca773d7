//! Reads a log on a thread of its own, so that a hung mount under it stops no other source.
//!
//! The caller lends the log to that thread for each turn, and waits. So events and cursors move
//! together, as if there were one thread, unless the turn is late.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{mem, thread};

use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::buffer::EventBuffer;
use crate::options::SourceError;
use crate::progress::Progress;
use crate::source::{Health, Inputs, Source, SourceHealth};

/// How long a read waits for the turn that it began, and for one that is late already.
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LATER_WAIT: Duration = Duration::from_millis(100);
/// A turn takes milliseconds. One that has not ended after this long is stuck.
const LONGEST_TURN: Duration = Duration::from_secs(10);

type Turn = Box<dyn FnOnce() -> Result<Outcome, SourceError> + Send>;

struct Outcome {
    log: Box<dyn Source>,
    /// Opening it gives none.
    events: Option<EventBuffer>,
    has_more: bool,
}

pub(crate) struct ThreadedLog {
    name: &'static str,
    turns: Sender<Turn>,
    outcomes: Receiver<Result<Outcome, SourceError>>,
    state: State,
}

enum State {
    Idle(Box<dyn Source>),
    /// A turn is under way. `health` is from before it.
    Busy {
        since: Instant,
        health: SourceHealth,
    },
    /// It was slow to open, and then failed to.
    Failed(String),
}

impl ThreadedLog {
    /// It must be called inside a tokio runtime, whose clock the log then uses.
    pub(crate) fn open<S: Source + 'static>(
        name: &'static str,
        open: impl FnOnce() -> Result<S, SourceError> + Send + 'static,
    ) -> Result<Self, SourceError> {
        let ((turns, queue), (sender, outcomes)) = (mpsc::channel::<Turn>(), mpsc::channel());
        let runtime = Handle::current();
        let work = move || {
            let _clock = runtime.enter();
            queue.into_iter().try_for_each(|turn| sender.send(turn()).ok())
        };
        thread::Builder::new().name(name.to_owned()).spawn(work).map_err(SourceError::Thread)?;

        let state = State::busy(SourceHealth::new(name, Health::Ok, ""));
        let mut log = Self { name, turns, outcomes, state };
        log.begin(|| Ok(Outcome { log: Box::new(open()?), events: None, has_more: true }));
        if let Some(opened) = log.outcome(LONGEST_TURN) {
            log.state = State::Idle(opened?.log);
        }
        Ok(log)
    }

    fn begin(&self, turn: impl FnOnce() -> Result<Outcome, SourceError> + Send + 'static) {
        // The thread ends only by a panic, which `outcome` passes on.
        _ = self.turns.send(Box::new(turn));
    }

    fn outcome(&self, wait: Duration) -> Option<Result<Outcome, SourceError>> {
        match self.outcomes.recv_timeout(wait) {
            Err(RecvTimeoutError::Disconnected) => panic!("the source `{}` panicked", self.name),
            outcome => outcome.ok(),
        }
    }

    fn begin_reading(&mut self, health: SourceHealth, events: &mut EventBuffer) {
        if let State::Idle(mut log) = mem::replace(&mut self.state, State::busy(health)) {
            let mut events = events.lend();
            self.begin(move || {
                let has_more = log.read(&mut events);
                Ok(Outcome { log, events: Some(events), has_more })
            });
        }
    }
}

impl State {
    fn busy(health: SourceHealth) -> Self {
        Self::Busy { since: Instant::now(), health }
    }

    fn is_stuck(&self) -> bool {
        matches!(self, Self::Busy { since, .. } if since.elapsed() >= LONGEST_TURN)
    }
}

impl Source for ThreadedLog {
    fn read(&mut self, events: &mut EventBuffer) -> bool {
        let wait = match &self.state {
            State::Failed(_) => return false,
            _ if events.is_full() => return true,
            State::Idle(log) => {
                self.begin_reading(log.health(false), events);
                FIRST_WAIT
            }
            state if state.is_stuck() => Duration::ZERO,
            State::Busy { .. } => LATER_WAIT,
        };
        match self.outcome(wait) {
            None => !self.state.is_stuck(),
            Some(Ok(Outcome { log, events: read, has_more })) => {
                read.into_iter().for_each(|read| events.take_back(read));
                self.state = State::Idle(log);
                // What was logged during a late turn is still to be read.
                has_more || wait != FIRST_WAIT
            }
            Some(Err(error)) => {
                self.state = State::Failed(error.to_string());
                false
            }
        }
    }

    fn health(&self, is_only_log: bool) -> SourceHealth {
        let failed = |detail| SourceHealth::new(self.name, Health::Failed, detail);
        match &self.state {
            State::Idle(log) => log.health(is_only_log),
            state if state.is_stuck() => failed("a read does not return; is a mount hung?"),
            State::Busy { health, .. } => health.clone(),
            State::Failed(error) => failed(error),
        }
    }

    fn has_logs(&self) -> bool {
        if let State::Idle(log) = &self.state { log.has_logs() } else { true }
    }

    fn expire_timers(&mut self) {
        if let State::Idle(log) = &mut self.state {
            log.expire_timers();
        }
    }

    fn save(&mut self, progress: &mut Progress) {
        if let State::Idle(log) = &mut self.state {
            log.save(progress);
        }
    }

    fn inputs(&self) -> Inputs {
        if let State::Idle(log) = &self.state { log.inputs() } else { Inputs::default() }
    }
}

#[cfg(test)]
mod tests {
    use firstfault_catalog::Catalog;
    use jiff::Timestamp;

    use super::*;

    /// Each turn waits for the name of a pod, and reports it.
    struct Waiting(Receiver<&'static str>);

    impl Source for Waiting {
        fn read(&mut self, events: &mut EventBuffer) -> bool {
            self.0.recv().into_iter().for_each(|pod| events.cluster_pod(pod, Timestamp::now()));
            false
        }

        fn health(&self, _: bool) -> SourceHealth {
            SourceHealth::new("files", Health::Ok, "")
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_turn_that_hangs_holds_back_no_other_event_and_loses_none_of_its_own() {
        let (pods, waiting) = mpsc::channel();
        let mut log = ThreadedLog::open("files", || Ok(Waiting(waiting))).unwrap();
        let mut events = EventBuffer::new("node".into(), Catalog::builtin().into());
        let flush = |events: &mut EventBuffer| {
            let flushed = events.flush(std::time::Instant::now()).0;
            Vec::from_iter(flushed.into_iter().map(|event| event.signal.subject))
        };

        events.cluster_pod("before", Timestamp::now());
        assert!(log.read(&mut events), "a late log must not pass for one that is read to its end");
        assert_eq!(log.health(false).health, Health::Ok);
        tokio::time::advance(LONGEST_TURN).await;
        assert!(!log.read(&mut events));
        assert_eq!(log.health(false).health, Health::Failed);
        assert_eq!(flush(&mut events), ["before"]);

        pods.send("late").unwrap();
        while !log.read(&mut events) {
            thread::yield_now();
        }
        assert_eq!(log.health(false).health, Health::Ok);
        assert_eq!(flush(&mut events), ["late"]);
    }
}
