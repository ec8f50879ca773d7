//! Measures the engine among many live faults, for `bench/run engine`. Prints one line of JSON.
//!
//! Each node has three faults of its own. With `linked`, all nodes also show one symptom, which
//! their own faults explain. The new observation could explain it too.

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use firstfault_catalog::{Catalog, Recogniser};
use firstfault_engine::{Engine, Heard, Presence, Update};
use firstfault_model::{Event, Record, Source, State};
use jiff::Timestamp;
use rustix::time::{ClockId, clock_gettime};

const FAULTS_PER_NODE: usize = 3;
const SYMPTOM: &str =
    "Container runtime network not ready: NetworkPluginNotReady: cni plugin not initialized";
/// It opens at once, and is on a node that has other faults.
const NEWS: &str = "Out of memory: Killed process 4121 (appN) total-vm:9000kB";
/// The seconds for the faults to open, and then those that are measured.
const WARM_UP: usize = 50;
const MEASURED: usize = 30;
const TRIALS: usize = 21;

fn own_faults(node: usize) -> [String; FAULTS_PER_NODE] {
    [
        format!("Error: failed to parse kubelet flag: unknown flag: --flag-{node}"),
        format!("failed to find plugin \"plugin-{node}\" in path [/opt/cni/bin]"),
        format!("write /var/lib/{node}/meta.db: no space left on device"),
    ]
}

struct Cluster {
    engine: Engine,
    /// What each node logs every ten seconds.
    events: Vec<Vec<Event>>,
}

impl Cluster {
    fn report(&mut self, node: usize, events: &[Event], now: Timestamp) {
        for event in events {
            self.engine.observe(&Event { first: Some(now), last: Some(now), ..event.clone() });
        }
        let (node, presence) = (&format!("node-{node}"), Presence::Current);
        self.engine.heard(&Heard { node, at: now, presence, dropped: 0, addresses: &[] });
    }

    /// Each agent reports every five seconds, and a fifth of them in each second.
    fn second(&mut self, second: usize, now: Timestamp) -> Vec<Update> {
        for node in (second % 5..self.events.len()).step_by(5) {
            let events =
                if node % 10 == second % 10 { self.events[node].clone() } else { Vec::new() };
            self.report(node, &events, now);
        }
        self.engine.tick(now)
    }
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let faults: usize = arguments.next().ok_or("usage: faults COUNT [linked]")?.parse()?;
    let is_linked = arguments.next().is_some();
    let catalog = Arc::new(Catalog::builtin());
    let mut recogniser = Recogniser::new(Arc::clone(&catalog));
    let mut read = |node: usize, program: &str, message: &str| {
        let (node, source) = (&format!("node-{node}"), Source::Journal);
        recogniser.read(&Record { node, program, source, message, ..Record::default() }).to_vec()
    };
    let of_node = |node| {
        let lines = own_faults(node).into_iter().chain(is_linked.then(|| SYMPTOM.to_owned()));
        lines.flat_map(|line| read(node, "kubelet", &line)).collect()
    };
    let events = (0..faults / FAULTS_PER_NODE).map(of_node).collect();
    let mut cluster = Cluster { engine: Engine::new("bench", catalog), events };
    let at = |second: usize| Timestamp::from_second(1_800_000_000 + second as i64);

    // The ids are kept only while the faults open, so that this set's cost is not measured.
    let mut open = BTreeSet::new();
    for second in 0..WARM_UP {
        for update in cluster.second(second, at(second)?) {
            if let Update::Changed { incident, .. } = update
                && incident.state == State::Open
            {
                open.insert(incident.id.clone());
            }
        }
    }
    let began = cpu_seconds();
    for second in WARM_UP..WARM_UP + MEASURED {
        cluster.second(second, at(second)?);
    }
    let share_of_core = (cpu_seconds() - began) / MEASURED as f64;

    let (now, mut delays) = (at(WARM_UP + MEASURED - 1)?, Vec::new());
    for node in 0..TRIALS {
        let news = read(node, "kernel", &NEWS.replace('N', &node.to_string()));
        let began = Instant::now();
        cluster.report(node, &news, now);
        let updates = cluster.engine.tick(now);
        delays.push(began.elapsed().as_secs_f64() * 1000.0);
        let opens = |update: &Update| matches!(update, Update::Changed { incident, .. } if incident.state == State::Open && incident.revision == 1);
        updates.iter().find(|update| opens(update)).ok_or("the new fault opened no incident")?;
    }
    delays.sort_by(f64::total_cmp);
    let (median, slowest) = (delays[TRIALS / 2], delays[TRIALS - 1]);
    let open = open.len();
    println!(
        r#"{{"open": {open}, "cores": {share_of_core}, "median_ms": {median}, "slowest_ms": {slowest}}}"#
    );
    Ok(())
}
