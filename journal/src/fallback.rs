//! Reads a file of an unknown format through `journalctl -o export`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use crate::ProblemKind;
use crate::cursor::Place;
use crate::export::{self, Parser};
use crate::header::Header;
use crate::problem::Problems;
use crate::stamp::Stamp;

const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// journalctl runs to the end of the file, and runs again when the file has changed.
pub(crate) struct Fallback {
    file: File,
    pub header: Header,
    pub place: Place,
    run: Option<Run>,
    head: Option<Stamp>,
    /// What the file looked like at the last refresh, and before the last run.
    version: Version,
    version_read: Option<Version>,
    retry_at: Option<Instant>,
}

type Version = (Header, Option<(u64, SystemTime)>);

struct Run {
    child: Child,
    parser: Parser<BufReader<ChildStdout>>,
    /// Entries to pass over, for a place that journalctl cannot seek to.
    to_skip: u64,
}

impl Drop for Run {
    fn drop(&mut self) {
        // Either fails only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Fallback {
    pub(crate) fn new(file: File, header: Header, place: Place) -> Self {
        let version = version(&file, header);
        Self {
            file,
            header,
            place,
            run: None,
            head: None,
            version,
            version_read: None,
            retry_at: None,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.run.is_some()
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.run.is_none() && self.version_read == Some(self.version)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.retry_at.is_some()
    }

    pub(crate) fn is_due(&self) -> bool {
        !self.is_drained() && self.retry_at.is_none_or(|at| Instant::now() >= at)
    }

    pub(crate) fn refresh(&mut self) {
        self.header = Header::read(&self.file).unwrap_or(self.header);
        self.version = version(&self.file, self.header);
    }

    pub(crate) fn start(&mut self, program: &Path, path: &Path, problems: &mut Problems) {
        self.version_read = Some(self.version);
        match self.spawn(program) {
            Ok(run) => self.run = Some(run),
            Err(error) => self.fail(&error, path, problems),
        }
    }

    fn spawn(&self, program: &Path) -> io::Result<Run> {
        let mut command = Command::new(program);
        // The open file is passed, as journald may rename it at any moment.
        command.args(["--file=/proc/self/fd/0", "--output=export", "--all", "--quiet"]);
        command.stdin(self.file.try_clone()?).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut to_skip = 0;
        match self.place {
            Place::Entries(count) => to_skip = count,
            Place::Since(time) => {
                command.arg(format!("--since=@{}", time / 1_000_000));
            }
            Place::AfterSeqnum(last) => {
                command.arg(format!("--cursor=s={};i={last:x}", self.header.seqnum_id));
            }
        }
        let mut child = command.spawn()?;
        let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Run { child, parser: Parser::new(BufReader::new(output)), to_skip })
    }

    pub(crate) fn peek(&mut self, path: &Path, problems: &mut Problems) -> Option<&Stamp> {
        if self.head.is_none()
            && let Some(run) = &mut self.run
        {
            let skipped = run.parser.skipped();
            let next = run.next_unread(self.place);
            if let count @ 1.. = run.parser.skipped() - skipped {
                problems.add(path, ProblemKind::OversizedField, count);
            }
            match next {
                Ok(Some(stamp)) => self.head = Some(stamp),
                Ok(None) => (self.run, self.retry_at) = (None, None),
                Err(error) => self.fail(&error, path, problems),
            }
        }
        self.head.as_ref()
    }

    /// Moves past the entry that [`Self::peek`] gave.
    pub(crate) fn take(&mut self) {
        if let Some(stamp) = self.head.take() {
            self.place = Place::AfterSeqnum(stamp.seqnum);
        }
    }

    /// The entry last taken, until the next [`Self::peek`].
    pub(crate) fn taken(&self) -> Option<&export::Entry> {
        self.run.as_ref().map(|run| run.parser.entry())
    }

    fn fail(&mut self, error: &io::Error, path: &Path, problems: &mut Problems) {
        if !self.has_failed() {
            problems.add(path, ProblemKind::JournalctlFailed(error.to_string()), 1);
        }
        (self.run, self.version_read) = (None, None);
        self.retry_at = Some(Instant::now() + RETRY_AFTER_FAILURE);
    }
}

impl Run {
    fn next_unread(&mut self, place: Place) -> io::Result<Option<Stamp>> {
        while let Some(entry) = self.parser.next_entry()?.filter(|entry| entry.is_complete()) {
            let stamp = entry.text("__CURSOR").and_then(Stamp::from_journalctl_cursor);
            let stamp = stamp.ok_or_else(|| io::Error::other("it gave an entry with no cursor"))?;
            match place {
                Place::Entries(_) if self.to_skip > 0 => self.to_skip -= 1,
                Place::Since(time) if stamp.realtime < time => {}
                Place::AfterSeqnum(last) if stamp.seqnum <= last => {}
                _ => return Ok(Some(stamp)),
            }
        }
        let status = self.child.wait()?;
        if status.success() { Ok(None) } else { Err(io::Error::other(status.to_string())) }
    }
}

fn version(file: &File, header: Header) -> Version {
    (header, file.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok())
}
