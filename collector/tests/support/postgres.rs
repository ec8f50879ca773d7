//! A real PostgreSQL server on loopback, in a temporary folder.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub(crate) struct Postgres {
    dir: TempDir,
    port: u16,
    server: Option<Child>,
}

impl Postgres {
    /// Makes a database cluster, and does not start it.
    pub(crate) fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        if geteuid().is_root() {
            chown(dir.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        fs::write(dir.path().join("password"), "hunter2").unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let postgres = Self { dir, port, server: None };
        let options = "-D data -U ff -A password --pwfile password --no-sync -E UTF8 --no-locale";
        let made = postgres.command("initdb").args(options.split(' ')).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        postgres
    }

    pub(crate) fn started() -> Self {
        let mut postgres = Self::new();
        postgres.start(&[]);
        postgres
    }

    pub(crate) fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub(crate) fn start(&mut self, settings: &[String]) {
        let mut command = self.command("postgres");
        command.args([
            "-D",
            "data",
            "-F",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &self.port.to_string(),
        ]);
        self.server = Some(command.args(settings).stderr(Stdio::null()).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.psql("SELECT 1").is_err() {
            assert!(Instant::now() < deadline, "PostgreSQL did not start");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// As in a crash: it must recover from its log.
    pub(crate) fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            server.wait().unwrap();
        }
    }

    pub(crate) fn url(&self, database: &str) -> String {
        format!("postgres://ff:hunter2@127.0.0.1:{}/{database}", self.port)
    }

    /// Makes an empty database, and returns its URL.
    pub(crate) fn create(&self, database: &str) -> String {
        self.psql(&format!("CREATE DATABASE {database}")).unwrap();
        self.url(database)
    }

    /// Runs `sql` in the database `postgres`.
    pub(crate) fn psql(&self, sql: &str) -> Result<String, String> {
        let ran =
            self.command("psql").args(["-XAtc", sql, &self.url("postgres")]).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
    }

    fn command(&self, program: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let bin: Option<PathBuf> = versions.map(|version| version.path().join("bin")).max();
        let mut command = Command::new(bin.expect("install Debian's postgresql").join(program));
        command.current_dir(self.dir());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
