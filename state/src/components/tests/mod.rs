//! A node made of files, with a clock of its own.

mod health;
mod pods;
mod stalls;
mod units;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use firstfault_catalog::{Catalog, Recogniser};
use firstfault_host::{Invocation, Process, Program};
use firstfault_model::{Kind, Record, Source};
use jiff::Timestamp;

use super::presence::Presence;
use crate::testing::{TestMachine, advice};
use crate::{CannotTell, Check, Condition, Inventory, Mode};

const NOTHING: [&str; 0] = [];
const BOOTED: i64 = 1_800_000_000;

struct Node {
    host: TestMachine,
    check: Box<dyn Check>,
    uptime: i64,
    last_pid: u32,
}

impl Node {
    /// A machine that has run systemd for `uptime` seconds, and nothing else.
    fn bare(mode: Mode, uptime: i64) -> Self {
        let check = Box::<Presence>::default();
        let mut node = Self { host: TestMachine::new(mode), check, uptime: 0, last_pid: 0 };
        node.spawn("systemd", "0::/init.scope");
        node.host.write("/run/systemd/units/invocation:cron.service", "");
        node.pass(uptime);
        node
    }

    /// A healthy worker, which the check has seen if it watches.
    fn worker(mode: Mode) -> Self {
        let mut node = Self::bare(mode, 1000);
        node.host.write("/etc/kubernetes/kubelet.conf", "");
        for unit in ["containerd", "kubelet"] {
            node.install(unit, "Restart=always");
            node.start(unit);
        }
        node.pass(1000);
        if mode == Mode::Watch {
            assert_eq!(node.titles(), NOTHING);
        }
        node
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(BOOTED + self.uptime).unwrap()
    }

    fn pass(&mut self, seconds: i64) {
        self.uptime += seconds;
        self.host.write("/proc/uptime", format!("{}.00 0.00\n", self.uptime));
    }

    /// Dates a file or a folder by the node's clock.
    fn touch(&self, path: &str, seconds_ago: i64) {
        let seconds = u64::try_from(self.now().as_second() - seconds_ago).unwrap();
        let file = File::open(self.host.machine.files.outside(path)).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }

    fn install(&self, unit: &str, settings: &str) {
        self.host.write(
            &format!("/lib/systemd/system/{unit}.service"),
            format!("[Service]\n{settings}"),
        );
        self.host.write(&wants(unit), "");
    }

    fn mask(&self, unit: &str) {
        let link = self.host.machine.files.outside(format!("/etc/systemd/system/{unit}.service"));
        symlink("/dev/null", link).unwrap();
    }

    /// Adds one of root's processes to `/proc`.
    fn spawn(&mut self, name: &str, cgroups: &str) -> Process {
        self.last_pid += 1;
        let started = u64::try_from(self.uptime).unwrap() * rustix::param::clock_ticks_per_second();
        let process = Process { pid: self.last_pid, started, cgroups: format!("{cgroups}\n") };
        self.write_proc(&process, "comm", &format!("{name}\n"));
        self.write_proc(&process, "cgroup", &process.cgroups);
        self.write_proc(&process, "status", "Uid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\nNSpid:\t7\n");
        self.set_state(&process, 'S');
        process
    }

    fn write_proc(&self, process: &Process, file: &str, text: &str) {
        self.host.write(&format!("/proc/{}/{file}", process.pid), text);
    }

    fn set_state(&self, process: &Process, state: char) {
        let stat =
            format!("{} (a) b) {state} {}{} 0", process.pid, "0 ".repeat(18), process.started);
        self.write_proc(process, "stat", &stat);
    }

    fn end(&self, process: &Process) {
        fs::remove_dir_all(self.host.machine.files.outside(format!("/proc/{}", process.pid)))
            .unwrap();
    }

    /// Runs a component's `command`, and has the inventory find it.
    fn run_in(&mut self, cgroups: &str, command: &str) -> Process {
        let mut words = command.split(' ');
        let program = Program::with_executable(words.next().unwrap()).unwrap();
        let process = self.spawn(program.executable, cgroups);
        let mut inventory = Inventory::clone(&self.host.machine.inventory());
        inventory.running.push(Invocation {
            arguments: words.map(str::to_owned).collect(),
            process: Some(process.clone()),
            ..Invocation::new(program, self.host.machine.files.clone())
        });
        self.host.machine.set_inventory(inventory);
        process
    }

    /// Starts the unit that is named like the executable of `command`.
    fn start(&mut self, command: &str) -> Process {
        let unit = command.split(' ').next().unwrap();
        self.host.write(&format!("/run/systemd/units/invocation:{unit}.service"), "");
        self.log(&format!("Started {unit}.service - A unit."));
        self.run_in(&format!("0::/system.slice/{unit}.service"), command)
    }

    fn process(&self, component: &str) -> Process {
        self.host.machine.inventory().process_of(component).unwrap().process.clone().unwrap()
    }

    fn kill(&self, component: &str) {
        self.end(&self.process(component));
        self.host.stop(component);
    }

    fn deactivate(&self, unit: &str) {
        self.kill(unit);
        self.host.remove(&format!("/run/systemd/units/invocation:{unit}.service"));
    }

    fn stop(&self, unit: &str) {
        self.deactivate(unit);
        self.log(&format!("Stopped {unit}.service - A unit."));
    }

    fn crash(&self, unit: &str, how: &str) {
        self.deactivate(unit);
        self.log(&format!("{unit}.service: Main process exited, code={how}"));
    }

    /// Has systemd say `message`.
    fn log(&self, message: &str) {
        static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| Catalog::builtin().into());
        let (source, time) = (Source::Journal, Some(self.now()));
        let record = Record { source, time, program: "systemd", message, ..Record::default() };
        let mut recogniser = Recogniser::new(Arc::clone(&CATALOG));
        let changes = recogniser.read(&record).iter().filter(|it| it.signal.kind == Kind::Change);
        changes.for_each(|change| self.host.machine.add_change(change));
    }

    fn restart_agent(&mut self) {
        self.check = Box::<Presence>::default();
    }

    fn look(&mut self) -> Result<Vec<Condition>, CannotTell> {
        let now = self.now();
        self.check.run(&self.host.machine, now)
    }

    /// What holds at the second of two looks, 2 seconds apart; or at the only one.
    fn conditions(&mut self) -> Vec<Condition> {
        if self.host.machine.mode == Mode::Watch {
            _ = self.look();
            self.pass(2);
        }
        self.look().unwrap_or_default()
    }

    fn titles(&mut self) -> Vec<String> {
        self.conditions().iter().map(|condition| advice(condition).title).collect()
    }

    fn causes(&mut self) -> Vec<String> {
        let named = |it: Condition| {
            advice(&it);
            format!("{} {}", it.cause, it.component)
        };
        self.conditions().into_iter().map(named).collect()
    }
}

fn wants(unit: &str) -> String {
    format!("/etc/systemd/system/multi-user.target.wants/{unit}.service")
}
