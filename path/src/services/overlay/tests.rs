//! One peer behind a simulated network, and the kernel's own tables.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jiff::SignedDuration;

use super::network::Echo;
use super::*;
use crate::namespace::{feed, ip, private_network};

struct Path {
    /// The largest packet that the overlay carries.
    carries: u32,
    filtered: Vec<Echo>,
    prohibits_forwarding: bool,
    has_pod_bridge: bool,
    has_tcp: bool,
    is_live_node: bool,
    others_arrive: bool,
    sent: AtomicU64,
    /// How many ICMP errors the peer may send for each of the next bursts. Then there is no limit.
    limits: Mutex<VecDeque<usize>>,
}

impl Network for Path {
    fn echo(&self, packets: &[(&Peer, Echo, u32)]) -> io::Result<Vec<bool>> {
        self.sent.fetch_add(packets.len() as u64, Relaxed);
        let passes =
            |(_, echo, size): &(_, _, u32)| *size <= self.carries && !self.filtered.contains(echo);
        let mut left = self.limits.lock().unwrap().pop_front().unwrap_or(usize::MAX);
        let is_answered = |passes: bool| {
            let is_answered = passes && left > 0;
            left -= usize::from(is_answered);
            is_answered
        };
        Ok(packets.iter().map(passes).map(is_answered).collect())
    }

    fn prohibits_forwarding(&self, peers: &[&Peer]) -> io::Result<Vec<bool>> {
        Ok(vec![self.prohibits_forwarding; peers.len()])
    }

    fn has_pod_bridge(&self, _: &Peer) -> io::Result<bool> {
        Ok(self.has_pod_bridge)
    }

    fn has_tcp(&self, _: &Peer) -> io::Result<bool> {
        Ok(self.carries > 0 && self.has_tcp)
    }

    fn is_live_node(&self, _: &Peer) -> io::Result<bool> {
        Ok(self.is_live_node)
    }

    fn received(&self, _: &Peer) -> Option<u64> {
        Some(if self.others_arrive { self.sent.load(Relaxed) } else { 0 })
    }
}

struct Node {
    path: Path,
    watches: Watches,
    now: Timestamp,
}

impl Node {
    fn new() -> Self {
        let path = Path {
            carries: 1450,
            filtered: Vec::new(),
            prohibits_forwarding: false,
            has_pod_bridge: false,
            has_tcp: true,
            is_live_node: true,
            others_arrive: false,
            sent: AtomicU64::default(),
            limits: Mutex::default(),
        };
        Self { path, watches: Watches::default(), now: Timestamp::UNIX_EPOCH }
    }

    fn healthy() -> Self {
        let mut node = Self::new();
        node.expect(None, 8);
        node
    }

    /// At every look of the next `seconds`.
    #[track_caller]
    fn expect(&mut self, expected: Option<Finding>, seconds: i64) {
        let gateway = [10, 244, 1, 0].into();
        let peers = [Peer {
            node: [10, 0, 0, 2].into(),
            gateway,
            pods: Prefix { ip: gateway, length: 24 },
            link: Link { mtu: 1450, ..Link::default() },
        }];
        for _ in 0..seconds / 8 {
            let found = self.watches.look(&self.path, &peers, self.now).unwrap();
            assert_eq!(found.first().map(|(_, finding)| *finding), expected, "{}", self.now);
            self.now += SignedDuration::from_secs(8);
        }
    }
}

#[test]
fn a_live_peer_that_stops_answering_is_blocked_at_once() {
    let mut node = Node::healthy();
    node.path.carries = 0;
    node.expect(Some(Finding::Blocked), 600);
    node.path.carries = 1450;
    node.expect(None, 80);
}

#[test]
fn a_peer_that_was_blocked_stays_so_across_a_restart_though_others_packets_arrive() {
    let mut node = Node::new();
    (node.path.carries, node.path.others_arrive) = (0, true);
    node.watches.failed_earlier.insert([10, 0, 0, 2].into());
    node.expect(Some(Finding::Blocked), 600);
    node.path.carries = 1450;
    node.expect(None, 80);
}

#[test]
fn a_peer_that_is_down_is_no_fault_and_then_has_time_to_start() {
    let mut node = Node::healthy();
    (node.path.carries, node.path.is_live_node) = (0, false);
    node.expect(None, 600);
    node.path.is_live_node = true;
    node.expect(None, 120);
    node.expect(Some(Finding::Blocked), 80);
}

#[test]
fn a_peer_that_filters_probes_is_no_fault_and_costs_no_more() {
    let mut node = Node::healthy();
    node.path.filtered = vec![Echo::ClosedPort];
    node.expect(None, 8);
    node.path.sent = AtomicU64::default();
    node.expect(None, 80);
    assert_eq!(node.path.sent.load(Relaxed), 10);
    node.path.filtered.push(Echo::Expiry);
    node.expect(None, 600);

    let mut node = Node::new();
    node.path.filtered = vec![Echo::ClosedPort, Echo::Expiry];
    (node.path.has_tcp, node.path.others_arrive) = (false, true);
    node.expect(None, 600);
}

#[test]
fn the_loss_of_only_large_packets_is_the_mtu() {
    let mut node = Node::new();
    node.path.carries = 1250;
    node.expect(Some(Finding::TooLarge { largest: Some(1250) }), 80);
    node.path.carries = 1450;
    node.expect(None, 80);
}

#[test]
fn a_limit_on_the_peers_icmp_errors_is_never_taken_for_the_mtu() {
    let (mut node, mut random) = (Node::healthy(), fastrand::Rng::with_seed(1));
    node.path.limits = Mutex::new((0..1000).map(|_| random.usize(..2)).collect());
    node.expect(None, 1600);
}

#[test]
fn a_firewall_that_prohibits_forwarding_is_named_once_its_node_has_pods_and_until_it_stops() {
    let mut node = Node::healthy();
    node.path.prohibits_forwarding = true;
    node.expect(None, 80);
    node.path.has_pod_bridge = true;
    node.expect(Some(Finding::NotForwarded), 80);
    node.path.prohibits_forwarding = false;
    node.expect(Some(Finding::NotForwarded), 16);
    node.expect(None, 80);
}

/// In a new network namespace, as Flannel sets them up.
fn nine_peers() -> Peers {
    private_network();
    ip("link add flannel.1 address 02:00:00:00:00:ff type vxlan id 1 dstport 8472 nolearning
        link set flannel.1 up");
    let mut peers = Peers::open(None).unwrap();
    assert_eq!(peers.watched().unwrap(), []);
    for number in 1..=9 {
        let (gateway, mac) = (format!("10.244.{number}.0"), format!("02:00:00:00:00:0{number}"));
        let entry = format!("fdb add {mac} dev flannel.1 dst 10.0.0.{number} self permanent");
        feed(std::process::Command::new("bridge").args(["-batch", "-"]), &entry);
        ip(&format!(
            "neighbour add {gateway} lladdr {mac} dev flannel.1
             route add {gateway}/24 via {gateway} dev flannel.1 onlink"
        ));
    }
    peers
}

#[test]
#[ignore = "needs root"]
fn a_links_network_inside_a_peers_range_is_an_overlap_and_a_single_pod_or_a_wider_one_is_not() {
    nine_peers();
    let overlap = || {
        let mut peers = Peers::open(None).unwrap();
        peers.watched().unwrap();
        peers.overlap.map(|it| format!("{} {} {}", it.link, it.network, it.node))
    };
    ip("link add other type veth peer name far
        link set other up
        address add 10.0.0.1/8 dev other
        route add 10.244.3.7/32 dev other");
    assert_eq!(overlap(), None);
    ip("address add 10.244.4.129/25 dev other");
    assert_eq!(overlap().unwrap(), "other 10.244.4.128/25 10.0.0.4");
}

#[test]
#[ignore = "needs root"]
fn peers_are_read_from_the_kernel_and_follow_its_routes() {
    let mut peers = nine_peers();
    let before = peers.watched().unwrap().to_vec();
    assert_eq!(before.len(), ring::WATCHED);
    for peer in &before {
        let number = peer.node.to_string().replace("10.0.0.", "");
        assert_eq!(peer.pods.to_string(), format!("10.244.{number}.0/24"));
        assert!(peers.still_has(peer));
    }
    ip(&format!("route delete {}", before[0].pods));
    assert!(!peers.still_has(&before[0]));
    let after = peers.watched().unwrap();
    assert_eq!((after.len(), &after[..2]), (ring::WATCHED, &before[1..]));
    assert_eq!(peers.unrouted(), None);

    let delete = |number| format!("route delete 10.244.{number}.0/24\n");
    let left = (1..=9).filter(|number| before[0].node != IpAddr::from([10, 0, 0, *number]));
    ip(left.map(delete).collect::<String>().trim());
    assert!(!peers.still_has(&before[1]));
    assert_eq!(peers.watched().unwrap(), []);
    assert_eq!(peers.unrouted(), Some(&before[1]));

    // The agent restarts.
    let earlier = unrouted_peer(&routes_lost(&before[1], Timestamp::UNIX_EPOCH));
    let mut peers = Peers::open(earlier).unwrap();
    assert_eq!(peers.watched().unwrap(), []);
    assert_eq!(peers.unrouted().map(|it| it.pods), Some(before[1].pods));

    // The nodes leave the cluster.
    let leave =
        |it| format!("fdb delete 02:00:00:00:00:0{it} dev flannel.1 dst 10.0.0.{it} self\n");
    let entries: String = (1..=9).map(leave).collect();
    feed(std::process::Command::new("bridge").args(["-batch", "-"]), &entries);
    assert_eq!(peers.watched().unwrap(), []);
    assert_eq!(peers.unrouted(), None);
}
