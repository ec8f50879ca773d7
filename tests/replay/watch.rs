//! Plays a recording of `firstfault watch`, which has no collector and shows causes early.

use firstfault_agent::{Notice, WatchEngine};

use crate::CATALOG;
use crate::agent::Agent;
use crate::recording::{Command, Recording};
use crate::verdict::{PENDING_WITHIN, after};

/// Why `watch` did not show in time what the scenario expects, if it expects anything.
pub(crate) fn failure(recording: &Recording) -> Option<String> {
    let expect = recording.scenario.watch.as_ref()?;
    let node = recording.nodes.iter().find(|node| node.command == Command::Watch).unwrap();
    let deadline = after(expect.first_connect, PENDING_WITHIN);
    let (mut agent, mut engine, mut lost, mut shown) =
        (Agent::new(node, &CATALOG), None, 0, Vec::new());
    // Nothing is read after the lab stops the command, which it does as soon as it is satisfied.
    let mut now = agent.next_time().unwrap();
    while now < deadline {
        now = after(now, 1.0).min(deadline);
        for message in agent.play_until(now, true) {
            let new = || WatchEngine::new(&node.name, message.addresses, CATALOG.clone());
            engine.get_or_insert_with(new).observe(&message.events);
            lost += message.lost;
        }
        for notice in
            engine.iter_mut().flat_map(|engine| engine.tick(now, agent.player.is_blind(), lost))
        {
            if let Notice::Found(incident) = notice {
                shown.extend([incident.title, incident.explanation]);
                shown.extend(incident.findings.into_iter().chain(incident.fix));
                shown.extend(incident.evidence.into_iter().map(|line| line.text));
            }
        }
    }
    let missing =
        expect.names.iter().find(|name| !shown.iter().any(|text| text.contains(*name)))?;
    Some(format!("`watch` did not name {missing} within {PENDING_WITHIN} s; it showed {shown:#?}"))
}
