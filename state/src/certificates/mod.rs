//! The dates, names and issuers of the certificates that the node's components use.
//!
//! Only what a component's settings name is read, so an unused or backed-up file is no fault. While
//! nothing changes, a look costs one `stat` for each of those files.

mod certificate;
mod dates;
mod deadlines;
mod ends;
mod lost;
mod owners;
mod peers;
mod presented;
mod reader;
#[cfg(test)]
mod tests;
mod unissued;

use std::time::Duration;

use jiff::Timestamp;

use self::dates::ExpiryTracker;
use self::deadlines::Deadline;
use self::ends::End;
use self::lost::LoadedFiles;
use self::owners::Owners;
use self::presented::Servers;
use self::reader::Reader;
use crate::{CannotTell, Check, Condition, Machine, Mode};

pub(crate) fn checks() -> Vec<Box<dyn Check>> {
    vec![Box::<Certificates>::default()]
}

#[derive(Default)]
struct Certificates {
    owners: Owners,
    reader: Reader,
    /// The text of `/etc/hosts`.
    hosts: String,
    ends: Vec<End>,
    loaded: LoadedFiles,
    servers: Servers,
    deadlines: Vec<Deadline>,
    calendar: ExpiryTracker,
    /// What is wrong whatever the date.
    refusals: Vec<Condition>,
    /// What will keep a component from restarting.
    lost: Vec<Condition>,
}

impl Check for Certificates {
    fn name(&self) -> &'static str {
        "certificates"
    }

    fn period(&self) -> Duration {
        Duration::from_secs(5)
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        let mut has_changed = self.owners.update(machine, now) || self.reader.has_changed();
        if has_changed {
            self.read(machine);
        }
        has_changed |= machine.may_connect && self.servers.update(&mut self.ends, now);
        if has_changed {
            self.assess(machine);
        }
        let mut found = self.calendar.judge(&self.deadlines, now);
        // One that has exited may have been reset, and otherwise its log says why it is not back.
        let is_running = |it: &&Condition| machine.inventory().process_of(&it.component).is_some();
        for condition in self.refusals.iter().chain(self.lost.iter().filter(is_running)) {
            // Several components may refuse one certificate.
            if !found.iter().any(|known| known.is_same_as(condition)) {
                found.push(condition.clone());
            }
        }
        match self.reader.denied.first() {
            Some(path) if found.is_empty() && machine.mode == Mode::Once => {
                Err(CannotTell::Blind(format!("may not read {path}; run this as root")))
            }
            _ => Ok(found),
        }
    }
}

impl Certificates {
    fn read(&mut self, machine: &Machine) {
        self.reader = Reader::default();
        let mut ends = Vec::new();
        for owner in self.owners.all(machine) {
            ends.extend(End::all_of(&owner, &mut self.reader));
        }
        ends.iter_mut().for_each(|end| end.keep_loaded(&self.ends));
        self.ends = ends;
        let hosts = self.reader.bytes(&machine.files, "/etc/hosts").unwrap_or_default();
        self.hosts = String::from_utf8_lossy(&hosts).into_owned();
    }

    fn assess(&mut self, machine: &Machine) {
        self.deadlines = deadlines::of(&self.ends, &self.hosts, &self.deadlines);
        self.refusals = peers::refusals(&self.ends, &self.hosts);
        self.refusals.extend(self.ends.iter().filter_map(|end| peers::wrong_node(end, machine)));
        self.refusals.extend(unissued::find(&self.ends));
        self.lost = self.loaded.lost(&self.ends, &self.reader);
        if machine.mode == Mode::Once {
            self.refusals.extend(self.ends.iter().filter_map(peers::wrong_key));
        }
    }
}
