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
/// Anyone can send to a node's ports, so each kind of report on its clients is bounded.
const MOST_PEERS: usize = 16;

pub(crate) fn checks() -> Vec<Box<dyn Check>> {
    vec![Box::new(drops::Drops::default()), Box::new(connections::Connections::default())]
}
