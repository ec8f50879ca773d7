//! How the TCP flows of a node's components fare: what the kernel drops, and what never arrives.
//!
//! Both checks sleep on one cheap reading, and look at sockets or send probes only on suspicion.

mod connections;
mod drops;
mod listeners;
mod loss;
mod mtu;
mod probe;
mod rules;
mod sample;
mod silence;
mod streak;
#[cfg(test)]
mod tests;
mod watched;

use std::time::Duration;

use firstfault_state::Check;

const AT_REST: Duration = Duration::from_secs(5);
const ON_SUSPICION: Duration = Duration::from_secs(2);
const PAUSE_PER_SOCKET: Duration = Duration::from_micros(500);
/// Anyone can send to a node's ports, so each kind of report on its clients is bounded.
const MOST_PEERS: usize = 16;

pub(crate) fn checks() -> Vec<Box<dyn Check>> {
    vec![Box::new(drops::Drops::default()), Box::new(connections::Connections::default())]
}

/// A look costs microseconds for each socket, so a server with thousands of them looks less often.
fn period(is_suspicious: bool, sockets: usize) -> Duration {
    let pause = PAUSE_PER_SOCKET.saturating_mul(sockets.try_into().unwrap_or(u32::MAX));
    pause.clamp(if is_suspicious { ON_SUSPICION } else { AT_REST }, 2 * AT_REST)
}
