//! The check of what the kernel drops of the cluster's own flows. At rest it reads one empty map.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use firstfault_ebpf::{DropCount, DropReason, DropTracer, ReadError};
use firstfault_model::Cut;
use firstfault_sockets::{State, Traffic};
use firstfault_state::{CannotTell, Check, Condition, Machine, Mode};
use jiff::Timestamp;

use super::connections::WARM_UP;
use super::probe::{self, Answer};
use super::rules::Rules;
use super::sample::{Connection, Sampler};
use super::streak::{Dropped, FIREWALL, Streak};
use super::watched::{Flow, Watched, trusted_users};
use super::{MOST_PEERS, period};
use crate::addressing::is_own;

const MOST_STREAKS: usize = 1024;
/// A person waits for one look, so a connect gets no longer than this.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Drops {
    /// It is loaded when there is first something to watch. `doctor` says why it cannot be.
    tracer: Option<Option<DropTracer>>,
    started: Option<Timestamp>,
    sampler: Sampler,
    /// How many the last look listed.
    sockets: usize,
    rules: Rules,
    streaks: BTreeMap<Dropped, Streak>,
}

impl Check for Drops {
    fn name(&self) -> &'static str {
        "drops"
    }

    fn period(&self) -> Duration {
        match self.tracer {
            Some(None) => Duration::from_hours(1),
            _ => period(!self.streaks.is_empty(), self.sockets),
        }
    }

    /// That a packet never arrived here can be said only while this check reports.
    fn repeats_all_clear(&self) -> bool {
        true
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        let watched = Watched::of(machine);
        if machine.mode == Mode::Once {
            return self.try_each_server(machine, &watched, now);
        }
        let dropped = self.poll(machine, &watched)?;
        let mut found = Vec::new();
        if dropped.is_empty() && self.streaks.is_empty() {
            self.sampler.rest(now);
            self.sockets = 0;
        } else {
            let connections = self.sampler.sample(&watched, &trusted_users(machine), now)?;
            self.sockets = connections.len();
            self.follow(dropped, &connections, now);
            found = self.conditions(machine, &watched, &connections, now);
            blame_full_table(machine, &mut found);
        }
        let is_warm = now.duration_since(*self.started.get_or_insert(now)).abs() >= WARM_UP;
        if found.is_empty() && !is_warm { Err(CannotTell::Yet) } else { Ok(found) }
    }
}

impl Drops {
    /// The drops of `watched` flows since the last call.
    fn poll(
        &mut self,
        machine: &Machine,
        watched: &Watched,
    ) -> Result<BTreeMap<Dropped, DropCount>, CannotTell> {
        if self.tracer.is_none() && !watched.is_empty() {
            self.tracer = Some(machine.may_trace.then(|| DropTracer::start().ok()).flatten());
        }
        let tracer = self.tracer.iter_mut().flatten().next().ok_or(CannotTell::Yet)?;
        let blind = |error: ReadError| CannotTell::Blind(error.to_string());
        let servers = watched.servers.iter().map(Flow::address);
        tracer.watch(watched.own_ports.keys().copied(), servers).map_err(blind)?;
        let all = tracer.poll().map_err(blind)?;

        let users = if all.is_empty() { Vec::new() } else { trusted_users(machine) };
        let mut dropped: BTreeMap<_, DropCount> = BTreeMap::new();
        for drops in all {
            let flow = match drops.is_own_port {
                true => watched.from(drops.peer, drops.port),
                false => watched.to(SocketAddr::new(drops.peer, drops.port)),
            };
            let is_ours =
                drops.sender.map_or_else(|| is_own(drops.local), |uid| users.contains(&uid));
            // Connections from an address that has left the node have no route, though new ones do.
            let is_orphan = || drops.reason == DropReason::NoRoute && !is_own(drops.local);
            if let Some(flow) = flow.filter(|_| is_ours && !is_orphan()) {
                let key =
                    Dropped { flow, reason: drops.reason, is_outgoing: drops.sender.is_some() };
                *dropped.entry(key).or_default() += drops.count;
            }
        }
        Ok(dropped)
    }

    fn follow(
        &mut self,
        dropped: BTreeMap<Dropped, DropCount>,
        connections: &[Connection],
        now: Timestamp,
    ) {
        for (key, count) in dropped {
            let has_room = !key.flow.is_own_port || self.streaks.len() < MOST_STREAKS;
            if has_room || self.streaks.contains_key(&key) {
                self.streaks.entry(key).or_default().add(count, now);
            }
        }
        let mut by_flow: BTreeMap<Flow, Vec<&Connection>> = BTreeMap::new();
        connections.iter().for_each(|it| by_flow.entry(it.flow).or_default().push(it));
        self.streaks.retain(|key, streak| {
            for connection in by_flow.get(&key.flow).into_iter().flatten() {
                streak.has_waited |= connection.socket.traffic.send_queue > 0;
                if connection.has_progressed() {
                    streak.note_progress(connection.before == Some(Traffic::default()));
                }
            }
            !streak.is_over(key.reason, now)
        });
    }

    fn conditions(
        &mut self,
        machine: &Machine,
        watched: &Watched,
        connections: &[Connection],
        now: Timestamp,
    ) -> Vec<Condition> {
        let open = connections.iter().filter(|it| it.socket.state == State::Established);
        let open: BTreeSet<_> = open.map(|it| it.flow).collect();
        let mut long: Vec<_> = self.streaks.iter().filter(|(_, streak)| streak.is_long()).collect();
        // Strangers come last, so that they crowd out no peer that is known to be the cluster's.
        long.sort_by_key(|(Dropped { flow, .. }, _)| {
            (
                flow.is_own_port,
                watched.server_on(flow.peer, flow.role).is_none(),
                !open.contains(flow),
            )
        });
        let (listed, rest) = long.split_at(long.len().min(2 * MOST_PEERS));
        let mut condition = |(key, streak): &(&Dropped, &Streak)| {
            self.rules.name(machine, **key, key.condition(streak.packets(), streak.is_total()), now)
        };
        let mut found: Vec<_> = listed.iter().map(&mut condition).collect();

        // Too many clients to list have lost a port, and no other client has it.
        let working = connections
            .iter()
            .filter(|it| it.flow.is_own_port && it.is_remote() && it.has_progressed());
        let mut settled: BTreeSet<_> = working.map(|it| it.flow.port).collect();
        for entry @ (Dropped { flow, .. }, _) in rest {
            if flow.is_own_port && open.contains(flow) && settled.insert(flow.port) {
                let cuts = vec![Cut::own_port(flow.port).in_role(flow.role)];
                found.push(Condition { cuts, ..condition(entry) });
            }
        }
        found
    }

    /// For one look: dials each server, and if any fails, dials it again while the kernel watches.
    fn try_each_server(
        &mut self,
        machine: &Machine,
        watched: &Watched,
        now: Timestamp,
    ) -> Result<Vec<Condition>, CannotTell> {
        if !machine.may_connect {
            return Err(CannotTell::Yet);
        }
        let failing = |servers: Vec<SocketAddr>| -> Vec<_> {
            let answers = probe::answers(&servers, PATIENCE);
            let servers = servers.into_iter().zip(answers);
            servers.filter(|(_, answer)| *answer != Answer::Accepted).map(|(it, _)| it).collect()
        };
        let servers = watched.servers.iter().filter(|flow| flow.is_control_plane());
        let suspects = failing(servers.take(MOST_PEERS).map(Flow::address).collect());
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        self.poll(machine, watched)?;
        let failed = failing(suspects);
        let mut dropped = self.poll(machine, watched)?;
        dropped.retain(|key, count| count.syns > 0 && failed.contains(&key.flow.address()));
        let condition = |(key, count): (Dropped, DropCount)| {
            self.rules.name(machine, key, key.condition(count.packets, true), now)
        };
        let mut found: Vec<_> = dropped.into_iter().map(condition).collect();
        blame_full_table(machine, &mut found);
        Ok(found)
    }
}

/// The kernel gives the same reason for a rule's drop and for a full connection table's.
fn blame_full_table(machine: &Machine, found: &mut [Condition]) {
    let setting = |name| -> Option<u64> {
        let text = machine.kernel.text(format!("/proc/sys/net/netfilter/nf_conntrack_{name}"))?;
        text.trim().parse().ok()
    };
    let is_full = || Some(setting("count")? * 100 >= setting("max").filter(|max| *max > 0)? * 98);
    if found.is_empty() || is_full() != Some(true) {
        return;
    }
    for condition in found.iter_mut().filter(|it| it.cause == FIREWALL) {
        let (text, cuts) = (condition.text.clone(), condition.cuts.clone());
        let table = Condition::new("host.conntrack-full", "nf_conntrack", text);
        *condition = Condition { is_hint: true, cuts, ..table };
    }
}
