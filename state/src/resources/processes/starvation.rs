//! Components that are held up for lack of CPU time, memory or I/O.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;

use super::gauge::{CPU, Gauge, IO, MEMORY};
use super::meter::pressure;
use crate::resources::consumers;
use crate::resources::text::percent;
use crate::{CannotTell, Check, Condition, Machine, Mode};

/// The time between the two samples of a single look.
const SECOND_SAMPLE: Duration = Duration::from_secs(1);
/// For the machine's pressure on each resource: the cause that it hints at, its line, and the share
/// of the last minute from which it is worth a mention.
const HINTS: [(&str, &str, &str, f64); 3] =
    [("cpu", CPU, "some", 0.8), ("memory", MEMORY, "full", 0.2), ("io", IO, "full", 0.4)];

#[derive(Default)]
pub(in crate::resources) struct Starvation {
    gauges: BTreeMap<(&'static str, u32), Gauge>,
    hints: Vec<Condition>,
    /// For each cause that holds, the biggest consumer when it began.
    consumers: BTreeMap<String, Option<String>>,
    has_sample: bool,
}

impl Starvation {
    fn look(&mut self, machine: &Machine, now: Timestamp) -> Vec<Condition> {
        let running = super::running(machine);
        self.gauges.retain(|key, _| running.contains(key));
        let is_node = !running.is_empty();
        self.hints =
            HINTS.iter().filter(|_| is_node).filter_map(|it| self.hint(machine, it)).collect();
        let mut found = self.hints.clone();
        for (component, pid) in running {
            let gauge = self.gauges.entry((component, pid)).or_default();
            found.extend(gauge.look(machine, component, pid, now));
        }
        found
    }

    /// It searches once for each cause, and after all samples are taken, since that takes time.
    fn name_consumers(&mut self, machine: &Machine, found: &mut [Condition]) {
        self.consumers.retain(|cause, _| found.iter().any(|it| it.cause == *cause && !it.is_hint));
        for condition in found.iter_mut().filter(|it| !it.is_hint) {
            let search = || match condition.cause.as_str() {
                CPU => consumers::of_cpu(machine),
                MEMORY => consumers::of_memory(machine),
                IO => consumers::of_writes(machine),
                _ => None,
            };
            let consumer = self.consumers.entry(condition.cause.clone()).or_insert_with(search);
            condition.facts.extend(consumer.clone().map(|it| ("consumer".to_owned(), it)));
        }
    }

    /// A busy node is under pressure all day, so that alone is no fault.
    fn hint(&self, machine: &Machine, hint: &(&str, &str, &str, f64)) -> Option<Condition> {
        let &(resource, cause, line, high) = hint;
        let share =
            pressure(&machine.sample(&format!("/proc/pressure/{resource}"))?, line, "avg60")?;
        let was_high = self.hints.iter().any(|known| known.cause == cause);
        (share >= if was_high { high / 2.0 } else { high }).then(|| {
            let text =
                format!("tasks waited for {resource} in {} of the last minute", percent(share));
            Condition { is_hint: true, ..Condition::new(cause, resource, text) }
        })
    }
}

impl Check for Starvation {
    fn name(&self) -> &'static str {
        "starvation"
    }

    fn period(&self) -> Duration {
        // A first sample is waiting for its second.
        let is_measuring = self.gauges.values().any(Gauge::is_measuring);
        Duration::from_secs(if is_measuring { 3 } else { 5 })
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        let mut found = self.look(machine, now);
        if !std::mem::replace(&mut self.has_sample, true) {
            if machine.mode == Mode::Watch {
                return Err(CannotTell::Yet);
            }
            if self.gauges.values().any(Gauge::is_measuring) {
                thread::sleep(SECOND_SAMPLE);
                found = self.look(machine, Timestamp::now());
            }
        }
        self.name_consumers(machine, &mut found);
        Ok(found)
    }
}
