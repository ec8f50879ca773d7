//! A machine made of files, for the tests of checks.

use std::fs;

use firstfault_catalog::{Advice, Catalog, Names};
use firstfault_host::{Files, Invocation, Process, Program};
use jiff::Timestamp;
use tempfile::TempDir;

use crate::{Check, Condition, Inventory, Machine, Mode};

/// A machine whose files, `/proc` and `/sys` are all in one temporary folder.
pub(crate) struct TestMachine {
    pub(crate) machine: Machine,
    pub(crate) root: TempDir,
}

impl TestMachine {
    pub(crate) fn new(mode: Mode) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut machine = Machine::new("node-1", root.path(), mode, true);
        machine.kernel = Files::under(root.path());
        Self { machine, root }
    }

    pub(crate) fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.machine.files.outside(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn remove(&self, path: &str) {
        fs::remove_file(self.machine.files.outside(path)).unwrap();
    }

    /// Makes `command`, an executable and its arguments, run as the process `pid`.
    pub(crate) fn start(&self, pid: u32, command: &str) {
        let mut words = command.split(' ');
        let program = Program::with_executable(words.next().unwrap()).unwrap();
        let cgroups = format!("0::/system.slice/{}.service\n", program.executable);
        let mut inventory = Inventory::clone(&self.machine.inventory());
        inventory.running.push(Invocation {
            arguments: words.map(str::to_owned).collect(),
            process: Some(Process { pid, started: 0, cgroups }),
            ..Invocation::new(program, self.machine.files.clone())
        });
        self.machine.set_inventory(inventory);
    }

    pub(crate) fn stop(&self, component: &str) {
        let mut inventory = Inventory::clone(&self.machine.inventory());
        inventory.running.retain(|it| it.program.component != component);
        self.machine.set_inventory(inventory);
    }

    /// What `check` finds at the time `now`. Every condition must fit its cause in the catalog.
    pub(crate) fn run(&self, check: &mut dyn Check, now: Timestamp) -> Vec<Condition> {
        let running = self.machine.inventory().running.clone();
        self.machine
            .set_inventory(Inventory { running, ..Inventory::installed(&self.machine.files) });
        let found = check.run(&self.machine, now).unwrap();
        found.iter().for_each(|condition| drop(advice(condition)));
        found
    }
}

/// What an operator is told of `condition`.
pub(crate) fn advice(condition: &Condition) -> Advice {
    static CATALOG: std::sync::LazyLock<Catalog> =
        std::sync::LazyLock::new(|| Catalog::with_files(&[]).unwrap());
    let cause = CATALOG.cause(&condition.cause).expect(&condition.cause);
    for name in condition.facts.keys() {
        assert!(cause.state_facts.contains(name), "{} lacks the state fact {name}", cause.id);
    }
    let given = [
        ("node", "node-1"),
        ("nodes", "node-1"),
        ("subject", &condition.subject),
        ("component", &condition.component),
    ];
    let facts = condition.facts.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let values = given.into_iter().chain(facts).filter(|(_, value)| !value.is_empty());
    let names: Names = values.map(|(name, value)| (name.into(), vec![value.into()])).collect();
    cause.advise(&names)
}
