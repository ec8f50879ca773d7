//! The components whose certificates are in use.

use firstfault_host::{Invocation, Kind};
use jiff::{SignedDuration, Timestamp};

use crate::Machine;

/// How long a component that has exited is expected back. Its restart must not end a warning.
const RESTART: SignedDuration = SignedDuration::from_mins(10);

/// Those that run, that ran a moment ago, or that are installed.
#[derive(Default)]
pub(super) struct Owners {
    all: Vec<Invocation>,
    /// Each process that was seen, and when it last was.
    seen: Vec<(Invocation, Timestamp)>,
}

impl Owners {
    /// Each, with files that can be read: a process's own view of them ends with it.
    pub(super) fn all(&self, machine: &Machine) -> impl Iterator<Item = Invocation> {
        self.all.iter().cloned().map(|it| match it.files.metadata("/") {
            Ok(_) => it,
            Err(_) => Invocation { files: machine.files.clone(), ..it },
        })
    }

    /// Says whether they have changed.
    pub(super) fn update(&mut self, machine: &Machine, now: Timestamp) -> bool {
        let inventory = machine.inventory();
        self.seen.retain(|(it, last)| {
            inventory.process_of(it.program.component).is_none()
                && now.duration_since(*last).abs() < RESTART
        });
        let mut all: Vec<_> = self.seen.iter().map(|(it, _)| it.clone()).collect();
        all.retain(|it| inventory.get(it.program.component).is_none_or(|it| it.manifest.is_none()));
        all.extend(inventory.running.iter().cloned());
        self.seen.extend(inventory.running.iter().map(|it| (it.clone(), now)));

        // Beside a distribution that starts all that it needs, the rest is left from another.
        if all.iter().all(|it| it.program.kind != Kind::Distribution) {
            let is_idle = |it: &&Invocation| {
                all.iter().all(|other| other.program.component != it.program.component)
            };
            let idle: Vec<_> = inventory.installed.iter().filter(is_idle).cloned().collect();
            all.extend(idle);
        }
        let is_same = |(a, b): (&Invocation, &Invocation)| {
            (a.program, &a.process, &a.arguments, &a.environment)
                == (b.program, &b.process, &b.arguments, &b.environment)
        };
        let has_changed = all.len() != self.all.len() || !all.iter().zip(&self.all).all(is_same);
        self.all = all;
        has_changed
    }
}
