//! A real `systemd-journald`, in namespaces of its own and with a temporary `/run` and `/var/log`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, Uid, kill_process};
use tempfile::TempDir;

use crate::support::{PATIENCE, fields};

const SETTINGS: &str = "[Journal]
ReadKMsg=no
Audit=
ForwardToWall=no
RateLimitBurst=0
SystemMaxFileSize=1M
RuntimeMaxFileSize=1M
SystemMaxFiles=1000
SystemMaxUse=2G
SystemKeepFree=1M
";

const START: &str = "
mount --bind run /run
mount --bind var/log /var/log
mount --bind etc /etc/systemd
mount --bind boot_id /proc/sys/kernel/random/boot_id
exec /lib/systemd/systemd-journald";

pub(crate) struct Journald {
    root: TempDir,
    environment: Vec<(&'static str, &'static str)>,
    process: Option<Child>,
}

impl Journald {
    /// One that writes under `/run`, as early in a boot.
    pub(crate) fn volatile(settings: &str, environment: &[(&'static str, &'static str)]) -> Self {
        // In memory, as journald syncs several times for each rotation.
        let root = TempDir::new_in("/dev/shm").unwrap();
        for directory in ["run", "var/log", "etc"] {
            fs::create_dir_all(root.path().join(directory)).unwrap();
        }
        let settings = format!("{SETTINGS}Storage=persistent\n{settings}\n");
        fs::write(root.path().join("etc/journald.conf"), settings).unwrap();
        let mut journald = Self { root, environment: environment.into(), process: None };
        journald.boot();
        journald
    }

    pub(crate) fn persistent(settings: &str, environment: &[(&'static str, &'static str)]) -> Self {
        let journald = Self::volatile(settings, environment);
        journald.call("FlushToVar");
        journald
    }

    pub(crate) fn var(&self) -> PathBuf {
        self.root.path().join("var/log/journal")
    }

    pub(crate) fn directories(&self) -> [PathBuf; 2] {
        [self.root.path().join("run/log/journal"), self.var()]
    }

    /// Starts with a new boot id and an empty `/run`.
    pub(crate) fn boot(&mut self) {
        let run = self.root.path().join("run");
        fs::remove_dir_all(&run).unwrap();
        fs::create_dir(&run).unwrap();
        let boot_id = fs::read("/proc/sys/kernel/random/uuid").unwrap();
        fs::write(self.root.path().join("boot_id"), boot_id).unwrap();
        self.start();
    }

    pub(crate) fn start(&mut self) {
        let mut command = Command::new("unshare");
        command.args(["--net", "--mount", "sh", "-ec", START]).current_dir(self.root.path());
        command.envs(self.environment.iter().copied()).env("SYSTEMD_LOG_TARGET", "null");
        let mut process = command.stdin(Stdio::null()).spawn().unwrap();
        let deadline = Instant::now() + PATIENCE;
        while UnixStream::connect(self.socket("io.systemd.journal")).is_err() {
            assert!(process.try_wait().unwrap().is_none(), "journald did not start; it needs root");
            assert!(Instant::now() < deadline, "journald did not listen");
            thread::sleep(Duration::from_millis(10));
        }
        self.process = Some(process);
        self.call("Synchronize");
    }

    pub(crate) fn stop(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), signal).unwrap();
            process.wait().unwrap();
        }
    }

    /// Calls a varlink method, as `journalctl --rotate`, `--flush` and `--sync` do.
    pub(crate) fn call(&self, method: &str) {
        let mut stream = UnixStream::connect(self.socket("io.systemd.journal")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "{{\"method\":\"io.systemd.Journal.{method}\"}}\0").unwrap();
        let mut reply = Vec::new();
        BufReader::new(stream).read_until(0, &mut reply).unwrap();
        let reply = String::from_utf8(reply).unwrap();
        assert!(reply.starts_with('{') && !reply.contains("error"), "{method}: {reply}");
    }

    /// Logs numbered entries as this user, whose own file they go to under `/var`.
    pub(crate) fn send(&self, uid: u32, numbers: Range<u64>) {
        let socket = UnixDatagram::unbound().unwrap();
        socket.connect(self.socket("socket")).unwrap();
        let sender = thread::spawn(move || {
            rustix::thread::set_thread_uid(Uid::from_raw(uid)).unwrap();
            for number in numbers {
                socket.send(&fields(number)).unwrap();
            }
        });
        sender.join().unwrap();
    }

    /// Logs as root, and waits until it is written.
    pub(crate) fn log(&self, numbers: Range<u64>) {
        self.send(0, numbers);
        self.call("Synchronize");
    }

    /// Logs lines as a service's output does. Those read together get the same time.
    pub(crate) fn print(&self, lines: &str) {
        let mut stream = UnixStream::connect(self.socket("stdout")).unwrap();
        stream.write_all(format!("printer\n\n6\n0\n0\n0\n0\n{lines}").as_bytes()).unwrap();
    }

    fn socket(&self, name: &str) -> PathBuf {
        self.root.path().join("run/systemd/journal").join(name)
    }
}

impl Drop for Journald {
    fn drop(&mut self) {
        self.stop(Signal::KILL);
    }
}
