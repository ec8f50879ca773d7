//! Components' ports that turn connections away, because too many wait to be accepted.

use std::collections::BTreeMap;

use firstfault_model::Cut;
use firstfault_sockets::State;
use firstfault_state::Condition;
use jiff::{SignedDuration, Timestamp};

use super::sample::Connection;

/// Clients send a SYN again within this time, so a queue that is still full shows again.
const LINGER: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Listeners {
    /// By port, with when it was last seen.
    overflowing: BTreeMap<u16, (Condition, Timestamp)>,
}

impl Listeners {
    /// A listener also counts other drops, so they count only if some queue `has_overflowed`.
    pub(super) fn look(
        &mut self,
        connections: &[Connection],
        has_overflowed: bool,
        now: Timestamp,
    ) -> Vec<Condition> {
        let listeners = connections.iter().filter(|it| it.socket.state == State::Listen);
        for Connection { flow, socket, before } in listeners.filter(|_| has_overflowed) {
            let dropped = before.map_or(0, |it| socket.traffic.drops.wrapping_sub(it.drops));
            let (port, backlog) = (flow.port, socket.traffic.send_queue);
            if dropped > 0 {
                let text = format!(
                    "the listen queue on port {port} has room for {backlog} connections, \
                     and {dropped} more packets were dropped"
                );
                let condition = Condition::new("net.listen-overflow", port.to_string(), text)
                    .of(flow.component)
                    .cutting(Cut::own_port(port).in_role(flow.role))
                    .with("backlog", backlog);
                // Whatever else listens on the port of a server that this node dials may be a tenant's.
                let is_hint = flow.component.is_empty();
                self.overflowing.insert(port, (Condition { is_hint, ..condition }, now));
            }
        }
        self.overflowing.retain(|_, (_, at)| now.duration_since(*at).abs() < LINGER);
        self.overflowing.values().map(|(condition, _)| condition.clone()).collect()
    }
}
