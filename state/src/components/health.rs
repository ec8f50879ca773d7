//! The check that each component answers its own health endpoint, and says that it is healthy.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;

use super::endpoint::Endpoint;
use super::excuse::Maintenance;
use super::http::{Answer, Client};
use super::process::Live;
use super::{condition, liveness};
use crate::{CannotTell, Check, Condition, Machine};

/// The seconds after its start in which a component may say that it is not healthy yet.
const START: i64 = 90;
const UNAUTHORIZED: u16 = 401;
const MOST_CHECKS_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Health {
    /// By their processes' numbers and start times. One that has no endpoint has no probe.
    probes: BTreeMap<(u32, u64), Option<Probe>>,
    maintenance: Maintenance,
}

struct Probe {
    client: Client,
    has_been_healthy: bool,
    is_reported: bool,
}

impl Check for Health {
    fn name(&self) -> &'static str {
        "health"
    }

    fn period(&self) -> Duration {
        Duration::from_secs(5)
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        if !machine.may_connect {
            return Ok(Vec::new());
        }
        let inventory = machine.inventory();
        let mut before = std::mem::take(&mut self.probes);
        let mut probes = Vec::new();
        for live in Live::all(machine, &inventory).into_iter().filter(|it| it.supervisor.is_some())
        {
            let key = (live.process.pid, live.process.started);
            let new = || Endpoint::of(live.invocation).map(Probe::new);
            probes.push((key, before.remove(&key).unwrap_or_else(new), live));
        }

        // Side by side, so that one which hangs does not delay the others.
        let answers: Vec<_> = thread::scope(|scope| {
            let asking = probes.iter_mut().map(|(_, probe, _)| {
                let client = &mut probe.as_mut()?.client;
                thread::Builder::new().spawn_scoped(scope, || client.get()).ok()
            });
            Vec::from_iter(asking).into_iter().map(|asked| asked?.join().ok()).collect()
        });

        let mut found = Vec::new();
        for ((key, mut probe, live), answer) in probes.into_iter().zip(answers) {
            if let (Some(probe), Some(answer)) = (&mut probe, answer) {
                let fault = fault(live.component, &probe.client.endpoint, &answer);
                probe.has_been_healthy |= fault.is_none() && answer != Answer::Unreachable;
                let is_up = || probe.has_been_healthy || live.age(machine) >= START;
                let fault = fault.filter(|_| {
                    probe.is_reported || is_up() && !self.maintenance.is_under_way(machine, now)
                });
                probe.is_reported = fault.is_some();
                found.extend(fault);
                if matches!(answer, Answer::Status(UNAUTHORIZED, _)) {
                    let endpoint = &probe.client.endpoint;
                    found.extend(liveness::refused(&inventory, live.component, endpoint));
                }
            }
            self.probes.insert(key, probe);
        }
        Ok(found)
    }
}

impl Probe {
    fn new(endpoint: Endpoint) -> Self {
        Self { client: Client::new(endpoint), has_been_healthy: false, is_reported: false }
    }
}

/// Any answer but a server's error shows that it works, even one that asks for credentials.
fn fault(component: &str, url: &Endpoint, answer: &Answer) -> Option<Condition> {
    let unresponsive = |text| condition("component.unresponsive", component, text).with("url", url);
    match answer {
        Answer::Silent => {
            let text = format!("{url} accepts the connection, and does not answer");
            Some(unresponsive(text).with("silent", url.address))
        }
        Answer::Status(status @ 500.., body) => {
            let failed =
                body.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next());
            let failed = Vec::from_iter(failed.take(MOST_CHECKS_NAMED)).join(", ");
            let found =
                unresponsive(format!("{url} answers {status} {failed}")).with("status", status);
            Some(found.with_some("checks", Some(failed).filter(|it| !it.is_empty())))
        }
        Answer::Status(..) | Answer::Unreachable => None,
    }
}
