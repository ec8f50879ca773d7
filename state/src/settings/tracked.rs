//! A component's settings: those that it runs on, and those that its next start will read.

use firstfault_anatomy::component_of;
use firstfault_host::{Invocation, Process, Program, systemd};
use jiff::{SignedDuration, Timestamp};

use super::bad_file::BadFile;
use super::cache::{Cached, Reader};
use crate::{Condition, Machine, Mode};

/// A process that is younger may be about to exit over its settings.
const STARTUP: SignedDuration = SignedDuration::from_secs(3);
/// The error in a process's start time.
const SLACK: SignedDuration = SignedDuration::from_secs(1);

/// Follows one component through its restarts.
pub(super) struct Tracked<T> {
    /// As it last ran, since its flags cannot be seen while it is down.
    invocation: Option<Invocation>,
    /// What its files say, and when they last changed.
    files: Cached<(Parsed<T>, Option<Timestamp>), Vec<String>>,
    /// What the files said when this process read them.
    loaded: Option<(Process, T)>,
}

impl<T> Default for Tracked<T> {
    fn default() -> Self {
        Self { invocation: None, files: Cached::default(), loaded: None }
    }
}

/// A component's settings, and the file that kept some of them from being read.
#[derive(Clone)]
pub(super) struct Parsed<T> {
    pub(super) settings: T,
    pub(super) bad_file: Option<BadFile>,
}

/// One look at a component.
pub(super) struct Seen<T> {
    pub(super) is_up: bool,
    /// What it runs on, if that is known. While it is down, the same as `next`.
    pub(super) current: Option<T>,
    pub(super) next: T,
    /// A file that will keep it from starting.
    pub(super) bad_file: Option<Condition>,
}

impl<T: Clone> Tracked<T> {
    pub(super) fn look(
        &mut self,
        machine: &Machine,
        component: &str,
        now: Timestamp,
        read: impl FnOnce(&Invocation, &mut Reader<'_>) -> Parsed<T>,
    ) -> Option<Seen<T>> {
        let inventory = machine.inventory();
        let running = || inventory.running.iter().filter(|it| it.program.component == component);
        // Docker may run a second containerd, for itself.
        let running = running().find(|it| own_unit(it).is_some()).or_else(|| running().next());
        let process = running.and_then(|it| it.process.as_ref());
        let known = self.invocation.as_ref().and_then(|it| it.process.as_ref());
        if running.is_some() && process != known {
            self.invocation = running.cloned();
        } else if running.is_none() && machine.mode == Mode::Once {
            self.invocation = as_its_unit_says(machine, component);
        }
        let invocation = self.invocation.as_ref().filter(|it| it.program.component == component)?;
        let (parsed, changed) =
            self.files.get(&machine.files, invocation.arguments.clone(), |reader| {
                let mut parsed = read(invocation, reader);
                let program = invocation.arguments.first().filter(|it| it.starts_with('/'));
                let gone = program.filter(|path| reader.track(path).is_none());
                let missing = gone.and_then(|path| BadFile::missing(reader, path.as_ref()));
                parsed.bad_file = missing.or(parsed.bad_file);
                (parsed, reader.newest)
            });

        let started =
            process.and_then(|process| now.checked_sub(process.age(&machine.kernel)?).ok());
        let is_up = started.is_some_and(|started| now.duration_since(started) >= STARTUP);
        let is_unchanged = started.is_some_and(|started| {
            changed.is_none_or(|changed| changed.duration_since(started) <= SLACK)
        });
        self.loaded.take_if(|(loader, _)| Some(&*loader) != process);
        if self.loaded.is_none() && is_unchanged {
            self.loaded = process.map(|process| (process.clone(), parsed.settings.clone()));
        }
        let loaded = self.loaded.as_ref().map(|(_, settings)| settings);
        let bad_file = parsed.bad_file.as_ref().and_then(|file| match (is_up, &file.error) {
            // It read this very file, so its parser takes more than ours.
            (true, Some(_)) if is_unchanged => None,
            // In a container of its own it has other files than the node's.
            (true, None) if own_unit(invocation).is_none() => None,
            (true, _) => Some(file.fails_at_restart(component)),
            // An agent has its log, which says more. A missing file is usual before a join.
            (false, Some(error)) if machine.mode == Mode::Once => {
                Some(file.invalid(component, error))
            }
            (false, _) => None,
        });
        let current = if is_up { loaded } else { Some(&parsed.settings) }.cloned();
        Some(Seen { is_up, current, next: parsed.settings.clone(), bad_file })
    }
}

/// The systemd service that runs it, if that is named after it.
pub(super) fn own_unit(invocation: &Invocation) -> Option<&str> {
    let service = invocation.process.as_ref()?.service()?;
    (component_of(service) == Some(invocation.program.component)).then_some(service)
}

/// An agent cannot go by this: its copy of the unit's environment files leaves flags out.
fn as_its_unit_says(machine: &Machine, component: &str) -> Option<Invocation> {
    let bare = Invocation::new(Program::with_executable(component)?, machine.files.clone());
    match systemd::command_line(&machine.files, component) {
        Some(arguments) => Some(Invocation { arguments, ..bare }),
        None => machine.purpose.map(|_| bare),
    }
}
