//! Tells a quiet journal from a dead one: after a long silence, logs a line and looks for it.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

const SILENCE: Duration = Duration::from_mins(5);
const PATIENCE: Duration = Duration::from_secs(30);
const LINE: &str =
    "PRIORITY=6\nSYSLOG_IDENTIFIER=firstfault\nMESSAGE=Checking that the journal still works.\n";

pub(super) struct Canary {
    /// journald's socket.
    socket: PathBuf,
    /// The last entry, or the last try.
    quiet_since: Instant,
    sent: Option<Instant>,
}

impl Canary {
    pub(super) fn new(socket: PathBuf, now: Instant) -> Self {
        Self { socket, quiet_since: now, sent: None }
    }

    pub(super) fn note_entries(&mut self, now: Instant) {
        (self.quiet_since, self.sent) = (now, None);
    }

    pub(super) fn note_silence(&mut self, now: Instant) {
        use std::io::ErrorKind::{ConnectionRefused, WouldBlock};
        if now - self.quiet_since < if self.sent.is_some() { PATIENCE } else { SILENCE } {
            return;
        }
        self.quiet_since = now;
        // Any other error says that we may not ask, and nothing about journald.
        let sent = self.send();
        if sent.err().is_none_or(|error| matches!(error.kind(), ConnectionRefused | WouldBlock)) {
            self.sent.get_or_insert(now);
        }
    }

    fn send(&self) -> io::Result<()> {
        let sender = UnixDatagram::unbound()?;
        sender.set_nonblocking(true)?;
        sender.send_to(LINE.as_bytes(), &self.socket).map(drop)
    }

    pub(super) fn is_stalled(&self, now: Instant) -> bool {
        self.sent.is_some_and(|sent| now - sent >= PATIENCE)
    }
}

#[cfg(test)]
mod tests {
    use firstfault_catalog::Catalog;

    use super::*;
    use crate::{NodeReader, Progress, SourceOptions};

    #[test]
    fn a_journal_that_swallows_our_line_is_stalled_until_it_shows_any() {
        let folder = tempfile::tempdir().unwrap();
        let (path, start) = (folder.path().join("socket"), Instant::now());
        let journald = UnixDatagram::bind(&path).unwrap();
        journald.set_nonblocking(true).unwrap();
        let mut canary = Canary::new(path, start);

        canary.note_silence(start + SILENCE / 2);
        assert!(journald.recv(&mut [0; 256]).is_err());
        canary.note_silence(start + SILENCE);
        assert_eq!(journald.recv(&mut [0; 256]).unwrap(), LINE.len());
        assert!(!canary.is_stalled(start + SILENCE + PATIENCE / 2));
        assert!(canary.is_stalled(start + SILENCE + PATIENCE));
        canary.note_entries(start + SILENCE + PATIENCE);
        assert!(!canary.is_stalled(start + SILENCE + PATIENCE));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_journal_makes_the_node_blind() {
        let root = tempfile::tempdir().unwrap();
        let [files, sockets] = ["var/log", "run/systemd"].map(|parent| {
            let folder = root.path().join(parent).join("journal");
            std::fs::create_dir_all(&folder).unwrap();
            folder
        });
        let real = concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds/journal/regular.journal");
        std::fs::copy(real, files.join("system.journal")).unwrap();
        let _journald = UnixDatagram::bind(sockets.join("socket")).unwrap();
        let options = SourceOptions::logs_only("node".into(), root.path().into());
        let catalog = Catalog::with_files(&[]).unwrap().into();
        let mut sources = NodeReader::open(options, catalog, &Progress::default()).unwrap();
        for wait in [SILENCE, PATIENCE] {
            sources.read();
            assert!(!sources.is_blind(), "{:?}", sources.health());
            tokio::time::advance(wait).await;
        }
        assert!(sources.is_blind());
        assert!(sources.health()[0].detail.contains("journald writes nothing"));
    }

    #[test]
    fn without_the_socket_silence_proves_nothing() {
        let (folder, start) = (tempfile::tempdir().unwrap(), Instant::now());
        let mut canary = Canary::new(folder.path().join("socket"), start);
        canary.note_silence(start + SILENCE);
        assert!(!canary.is_stalled(start + SILENCE * 2));
    }
}
