//! What counts as loss, on simulated sockets and an injected clock.

use firstfault_model::{Entity, Role};
use firstfault_sockets::{Socket, State, Traffic};
use firstfault_state::Condition;
use jiff::Timestamp;

use super::rig::address;
use crate::flows::loss::Loss;
use crate::flows::sample::Connection;
use crate::flows::watched::{Flow, Watched};

const SOCKETS_PER_PEER: u64 = 4;

/// All that is reported in five minutes, while a packet to the peer `n` at a `second` is lost with
/// the chance `loss(n, socket, second)`. Each socket sends twice a second.
fn reports(is_own_port: bool, loss: impl Fn(u64, u64, i64) -> f32) -> Vec<(i64, Condition)> {
    let connection = |cookie: u64| {
        let remote = address(&format!("192.0.2.{}:2380", 2 + cookie / SOCKETS_PER_PEER));
        let (local, state, traffic) =
            (address("192.0.2.1:4000"), State::Established, Traffic::default());
        let socket = Socket { local, remote, state, uid: Some(0), inode: 1, cookie, traffic };
        let (peer, role) = (remote.ip(), Role::EtcdPeer);
        let flow = Flow { peer, port: 2380, is_own_port, role, component: "etcd" };
        Connection { flow, socket, before: None }
    };
    let mut connections: Vec<_> = (0..2 * SOCKETS_PER_PEER).map(connection).collect();
    let servers = connections.iter().map(|it| Flow { is_own_port: false, ..it.flow }).collect();
    let watched = Watched { servers, ..Watched::default() };
    let (mut random, mut check, mut found) =
        (fastrand::Rng::with_seed(7), Loss::default(), Vec::new());
    for second in (0..300).step_by(2) {
        for Connection { socket: Socket { cookie, traffic, .. }, before, .. } in &mut connections {
            *before = Some(*traffic);
            for _ in 0..4 {
                traffic.segments_sent += 1;
                traffic.segments_repeated += u32::from(traffic.timeouts > 0);
                let is_lost = random.f32()
                    < loss(2 + *cookie / SOCKETS_PER_PEER, *cookie % SOCKETS_PER_PEER, second);
                traffic.timeouts = if is_lost { traffic.timeouts.saturating_add(1) } else { 0 };
                traffic.bytes_acknowledged += u64::from(!is_lost);
            }
        }
        let now = Timestamp::from_second(second).unwrap();
        found.extend(check.look(&watched, &connections, now).into_iter().map(|it| (second, it)));
    }
    found
}

#[test]
fn heavy_loss_is_reported_without_a_break_and_lies_at_the_peer_if_another_is_clean() {
    let found = reports(
        false,
        |peer, _, second| if peer == 3 && (60..200).contains(&second) { 0.4 } else { 0.0 },
    );
    let (first, last) = (found[0].0, found[found.len() - 1].0);
    assert!((60..=66).contains(&first) && (200..=208).contains(&last), "{first} to {last}");
    assert_eq!(found.len() as i64, (last - first) / 2 + 1);
    let entity = found[0].1.entity.as_deref();
    assert!(
        matches!(entity, Some(Entity::Endpoint(it)) if it.address == "192.0.2.3:2380"),
        "{entity:?}"
    );
}

#[test]
fn loss_to_every_peer_may_lie_at_either_end() {
    let found = reports(false, |_, _, _| 0.4);
    assert!(matches!(found[0].1.entity.as_deref(), Some(Entity::Path(_))));
}

#[test]
fn light_loss_is_not_reported() {
    assert_eq!(reports(false, |_, _, _| 0.01), []);
}

#[test]
fn a_peer_that_is_away_for_any_time_is_no_loss() {
    for away in [4, 6, 10, 30, 120] {
        // Each socket has backed off, and tries again in its own time.
        let is_away = |socket, second| (60..60 + away + 2 * socket as i64).contains(&second);
        assert_eq!(reports(false, |_, socket, second| f32::from(is_away(socket, second))), []);
    }
}

#[test]
fn a_stranger_that_makes_a_server_repeat_itself_is_no_loss() {
    assert_eq!(reports(true, |_, _, _| 0.4), []);
}
