//! A node, which is this thread's network, and its peer at the other end of a veth pair.

use std::fs::File;
use std::io::Read;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use firstfault_model::Role;
use firstfault_state::{Check, Condition, Destination, Machine, Mode};
use jiff::Timestamp;

use crate::namespace::{feed, ip, private_network};

pub(super) const PEER: [&str; 2] = ["192.0.2.2:6443", "[2001:db8::2]:6443"];
pub(super) const OWN: [&str; 2] = ["192.0.2.1:6443", "[2001:db8::1]:6443"];

pub(super) struct Rig {
    pub(super) machine: Machine,
    peer: File,
}

impl Rig {
    /// The peer runs an API server that reads all that it is sent, and the node's kubelet dials it.
    pub(super) fn new(mode: Mode) -> Self {
        let own_network = || File::open("/proc/thread-self/ns/net").unwrap();
        let peer = thread::spawn(move || (private_network(), own_network()).1).join().unwrap();
        private_network();
        let path = format!("/proc/{}/fd/{}", std::process::id(), peer.as_raw_fd());
        ip(&format!("link add eth0 type veth peer name eth0 netns {path}"));
        let mut machine = Machine::new("node", Path::new("/nonexistent"), mode, true);
        machine.may_trace = true;
        let addresses = PEER.iter().map(|it| address(it).ip()).collect();
        let (role, host) = (Role::Apiserver, "api".to_owned());
        machine.set_destinations(
            [Destination {
                role,
                component: "kubelet",
                host,
                port: 6443,
                is_configured: true,
                addresses,
            }]
            .into(),
        );
        let rig = Self { machine, peer };
        let set_up = |n| {
            ip(&format!(
                "address add 192.0.2.{n}/24 dev eth0\naddress add 2001:db8::{n}/64 dev eth0 nodad\n\
                 link set eth0 gso_max_segs 1 up"
            ));
        };
        set_up(1);
        let listener = rig.on_peer(|| (set_up(2), TcpListener::bind("[::]:6443").unwrap()).1);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                thread::spawn(move || while stream.read(&mut [0; 4096]).is_ok_and(|n| n > 0) {});
            }
        });
        PEER.iter().for_each(|server| drop(TcpStream::connect(server).unwrap()));
        rig
    }

    pub(super) fn on_peer<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let enter = || rustix::thread::move_into_link_name_space(self.peer.as_fd(), None).unwrap();
        thread::scope(|scope| scope.spawn(|| (enter(), work()).1).join().unwrap())
    }

    /// Runs `check`, with `act` before each look, until what it finds is `wanted`.
    pub(super) fn until(
        &self,
        check: &mut dyn Check,
        mut act: impl FnMut(),
        wanted: impl Fn(&[Condition]) -> bool,
    ) -> Vec<Condition> {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let found = self.look(check, &mut act);
            if wanted(&found) {
                return found;
            }
            assert!(Instant::now() < deadline, "it still finds {found:#?}");
        }
    }

    pub(super) fn look(&self, check: &mut dyn Check, mut act: impl FnMut()) -> Vec<Condition> {
        act();
        thread::sleep(Duration::from_millis(200));
        check.run(&self.machine, Timestamp::now()).unwrap_or_default()
    }
}

pub(super) fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

/// Sends a SYN to each of `servers`, and does not wait for long.
pub(super) fn dial(servers: &[&str]) {
    for server in servers {
        _ = TcpStream::connect_timeout(&address(server), Duration::from_millis(20));
    }
}

/// Makes `rule` this network's only one.
pub(super) fn firewall(hook: &str, rule: &str) {
    let chain = format!("chain c {{ type filter hook {hook} priority 0; {rule}; }}");
    feed(
        Command::new("nft").args(["-f", "-"]),
        &format!("flush ruleset\ntable inet t {{\n{chain}\n}}\n"),
    );
}
