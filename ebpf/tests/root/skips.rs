//! Connects whose end the kernel program does not see.

use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use aya::maps::{HashMap, Map, MapData, loaded_maps};
use firstfault_ebpf::{Outcome, STALL};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::rig::{CLOSED, DROPPED, Rig, dial, loopbacks, shell};

/// The size of `struct attempt`.
type Attempts = HashMap<MapData, u32, [u8; 72]>;

/// Closes a `socket` that is connecting, and puts its attempt back as a skip would have left it.
fn close_unseen(socket: OwnedFd) -> (Attempts, u32) {
    let inode = rustix::fs::fstat(&socket).unwrap().st_ino as u32;
    let maps = loaded_maps().flatten();
    let (mut attempts, attempt) = maps
        .filter(|map| map.name().ends_with(b"attempts"))
        .find_map(|map| {
            let map = Attempts::try_from(Map::HashMap(MapData::from_id(map.id()).ok()?)).ok()?;
            let attempt = map.get(&inode, 0).ok()?;
            Some((map, attempt))
        })
        .unwrap();
    // A child of another test could still hold the descriptor, so closing it is not enough.
    rustix::net::connect_unspec(&socket).unwrap();
    attempts.insert(inode, attempt, 0).unwrap();
    (attempts, inode)
}

#[test]
#[ignore = "needs root"]
fn a_missed_end_is_counted_and_cleared_beside_a_real_stall_to_the_same_address() {
    let mut rig = Rig::new();
    let [to, _] = loopbacks(DROPPED);
    let (attempts, inode) = close_unseen(dial(to));
    let _stalled = dial(to);
    std::thread::sleep(STALL);
    rig.poll();
    rig.poll();
    assert_eq!(rig.count(to, Outcome::Stalled), 1);
    assert_eq!(rig.tracer.lost().unwrap().missed_ends, 1);
    assert!(attempts.get(&inode, 0).is_err());
}

#[test]
#[ignore = "needs root"]
fn a_missed_end_is_not_made_up_by_later_sockets_of_another_program() {
    let mut rig = Rig::new();
    let [to, _] = loopbacks(DROPPED);
    (0..50).for_each(|_| _ = close_unseen(dial(to)));
    // The kernel gives these the memory of the sockets above.
    let script = format!("for _ in {{1..500}}; do true </dev/tcp/127.0.0.1/{CLOSED}; done");
    let output = Command::new("bash").args(["-c", &script]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("refused"));
    std::thread::sleep(STALL);
    rig.poll();
    assert_eq!(rig.seen, []);
    assert_eq!(rig.tracer.lost().unwrap().missed_ends, 50);
}

#[test]
#[ignore = "needs root, two CPUs and Linux 6.1"]
fn connects_that_interrupt_each_other_on_two_cpus_are_never_stalled() {
    let mut rig = Rig::new();
    let allowed = sched_getaffinity(None).unwrap();
    assert!(allowed.is_set(0) && allowed.is_set(1), "this test needs CPUs 0 and 1");
    // Packets are then received in an interrupt on either CPU, as a network card's are.
    shell(
        "unshare -m sh -c 'mount -t sysfs none /sys && echo 3 >/sys/class/net/lo/queues/rx-0/rps_cpus'",
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let to = listener.local_addr().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    let is_done = AtomicBool::new(false);
    let storm = |cpu| {
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only).unwrap();
        while !is_done.load(Ordering::Relaxed) && Instant::now() < deadline {
            let client = TcpStream::connect(to).unwrap();
            // A reset leaves nothing in TIME_WAIT, so the ports last.
            rustix::net::sockopt::set_socket_linger(&client, Some(Duration::ZERO)).unwrap();
            listener.accept().unwrap();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| storm(0));
        scope.spawn(|| storm(1));
        while rig.tracer.lost().unwrap().missed_ends == 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(100));
            rig.poll();
        }
        is_done.store(true, Ordering::Relaxed);
    });
    let lost = rig.tracer.lost().unwrap();
    assert!(lost.missed_ends > 0, "{lost:?}");
    assert!(rig.count(to, Outcome::Established) > 0);
    assert_eq!(rig.count(to, Outcome::Stalled), 0);
}
