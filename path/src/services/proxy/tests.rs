//! One node of a simulated cluster. `datagram` tests that the kernel behaves as it is modelled here.

use std::cell::{Cell, RefCell};
use std::net::IpAddr;

use firstfault_model::Severity;
use jiff::SignedDuration;

use super::network::{Health, Query};
use super::*;
use crate::dns::{Answer, ResponseCode};
use crate::services::datagram::{Delivery, Reply};
use crate::services::tcp::Connect;

const fn ip(octets: [u8; 4]) -> IpAddr {
    IpAddr::V4(std::net::Ipv4Addr::from_octets(octets))
}

const DNS: IpAddr = ip([10, 96, 0, 10]);
const NO_SERVICE: IpAddr = ip([10, 96, 0, 53]);
const LOCAL: IpAddr = ip([10, 244, 0, 2]);
const REMOTE: IpAddr = ip([10, 244, 1, 2]);

#[derive(Clone, Copy, PartialEq)]
enum Pod {
    Works,
    NoUpstream,
    Silent,
    Refuses,
    Gone,
}

struct Cluster {
    /// `None` if no rule matches.
    backends: Option<Vec<(IpAddr, Pod)>>,
    proxy: Health,
    api_address: IpAddr,
    api_service: Connect,
    is_api_ready: bool,
    are_nodes_up: bool,
    random: RefCell<fastrand::Rng>,
    sent: Cell<usize>,
}

impl Network for Cluster {
    fn ask(&self, server: IpAddr, names: &[String]) -> io::Result<Vec<Query>> {
        self.sent.set(self.sent.get() + names.len());
        let failed = |left_for, reply| Query { fate: Delivery { left_for, reply }, answer: None };
        let ask = |name: &String| {
            let Some(backends) = self.backends.as_ref().filter(|_| server != NO_SERVICE) else {
                return failed(Some(server), Reply::Silence);
            };
            let asked = backends.iter().find(|(address, _)| *address == server);
            let Some(&(address, pod)) = asked.or(self.random.borrow_mut().choice(backends)) else {
                return failed(None, Reply::Refused);
            };
            let (code, addresses) = match (pod, name.ends_with(".cluster.local")) {
                (Pod::Silent, _) => return failed(Some(address), Reply::Silence),
                (Pod::Refuses, _) => return failed(Some(address), Reply::Refused),
                (Pod::Gone, _) => return failed(Some(address), Reply::NoHost(None)),
                (_, true) => (ResponseCode::NoError, vec![self.api_address]),
                (Pod::Works, false) => (ResponseCode::NoSuchName, vec![]),
                (Pod::NoUpstream, false) => (ResponseCode::ServerFailure, vec![]),
            };
            let reply = Reply::Answer { bytes: Vec::new(), hop_limit: 0 };
            Query { answer: Some(Answer { code, addresses }), ..failed(Some(address), reply) }
        };
        Ok(names.iter().map(ask).collect())
    }

    fn connect(&self, _: SocketAddr) -> io::Result<Connect> {
        self.sent.set(self.sent.get() + 1);
        Ok(self.api_service)
    }

    fn proxy_health(&self) -> Health {
        self.proxy
    }

    fn is_api_ready(&self) -> bool {
        self.is_api_ready
    }

    fn is_answered_here(&self, query: &Query) -> bool {
        query.fate.left_for == Some(LOCAL)
    }

    fn is_vacant(&self, _: IpAddr) -> io::Result<bool> {
        Ok(self.are_nodes_up)
    }
}

struct Node {
    cluster: Cluster,
    tests: Tests,
    config: Config,
    now: Timestamp,
}

impl Node {
    /// Its agent has just started.
    fn new(backends: &[(IpAddr, Pod)]) -> Self {
        let cluster = Cluster {
            backends: Some(backends.to_vec()),
            proxy: Health::Healthy,
            api_address: ip([10, 96, 0, 1]),
            api_service: Connect::Accepted,
            is_api_ready: true,
            are_nodes_up: true,
            random: fastrand::Rng::with_seed(1).into(),
            sent: Cell::default(),
        };
        let now = Timestamp::UNIX_EPOCH;
        let domain = "cluster.local".into();
        let config = Config { dns: Some(DNS), domain, is_loaded: true, starting_until: now };
        Self { cluster, tests: Tests::default(), config, now }
    }

    fn healthy(backends: &[IpAddr]) -> Self {
        let mut node = Self::new(&Vec::from_iter(backends.iter().map(|it| (*it, Pod::Works))));
        node.stays("");
        node
    }

    fn with(mut self, change: impl FnOnce(&mut Cluster)) -> Self {
        change(&mut self.cluster);
        self
    }

    fn with_pods(self, backends: &[(IpAddr, Pod)]) -> Self {
        self.with(|it| it.backends = Some(backends.to_vec()))
    }

    fn restart_agent(&mut self) {
        let earlier = self.tests.run(&self.cluster, &self.config, None, self.now).unwrap();
        self.tests = Tests::default();
        self.tests.resume(&earlier);
    }

    fn look(&mut self) -> String {
        self.now += SignedDuration::from_secs(8);
        let found = self.tests.run(&self.cluster, &self.config, None, self.now).unwrap();
        let describe = |it: &Condition| {
            let pod = it.facts.get("pod").map(|pod| format!(" {pod}")).unwrap_or_default();
            let mild = if it.severity == Some(Severity::Warning) { " (warning)" } else { "" };
            format!("{}{pod}{mild}", it.cause)
        };
        found.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    fn stays(&mut self, expected: &str) {
        (0..10).for_each(|_| assert_eq!(self.look(), expected));
    }

    #[track_caller]
    fn comes_to(&mut self, expected: &str) {
        assert!((0..20).any(|_| self.look() == expected));
    }
}

#[test]
fn missing_rules_are_named_once_for_both_services() {
    let flush = |it: &mut Cluster| (it.backends, it.api_service) = (None, Connect::Unanswered);
    let mut node = Node::healthy(&[REMOTE]).with(flush);
    node.stays("proxy.rules-missing");
    node.with_pods(&[(REMOTE, Pod::Works)]).with(|it| it.api_service = Connect::Accepted).stays("");
    Node::new(&[]).with(flush).stays("proxy.rules-missing (warning)");
    Node::new(&[]).with(flush).with(|it| it.proxy = Health::Absent).stays("");
}

#[test]
fn stale_rules_need_a_stuck_proxy_or_a_live_node_that_lacks_the_pod() {
    let stale = "proxy.rules-stale 10.244.1.2";
    for health in [Health::Stuck, Health::Absent] {
        let node = Node::healthy(&[REMOTE]).with(|it| it.proxy = health);
        node.with_pods(&[(REMOTE, Pod::Silent)]).stays(stale);
        Node::healthy(&[REMOTE]).with(|it| it.proxy = health).stays("");
    }
    let gone = || Node::healthy(&[REMOTE]).with_pods(&[(REMOTE, Pod::Gone)]);
    gone().stays(stale);
    gone().with(|it| it.are_nodes_up = false).stays("");
}

#[test]
fn a_policy_that_drops_or_rejects_is_no_fault_with_kube_proxy_or_without() {
    for pod in [Pod::Silent, Pod::Refuses] {
        Node::healthy(&[REMOTE]).with_pods(&[(REMOTE, pod)]).stays("");
        Node::healthy(&[LOCAL, REMOTE]).with_pods(&[(LOCAL, Pod::Works), (REMOTE, pod)]).stays("");
        Node::new(&[(REMOTE, pod)]).with(|it| it.proxy = Health::Absent).stays("");
        for pods in [&[(REMOTE, pod)][..], &[(LOCAL, Pod::Works), (REMOTE, pod)]] {
            let mut denied = Node::new(pods);
            denied.stays("");
            denied.with(|it| it.proxy = Health::Absent).stays("");
        }
    }
}

#[test]
fn a_service_with_no_backend_is_a_fault_unless_the_node_is_starting() {
    Node::healthy(&[LOCAL]).with_pods(&[]).stays("proxy.no-backend");
    let mut node = Node::new(&[]);
    node.config.starting_until += SignedDuration::from_secs(81);
    node.stays("");
    node.stays("proxy.no-backend");
}

#[test]
fn a_dead_pod_is_named_by_its_own_node_and_stays_the_cause_once_it_is_no_endpoint() {
    let down = "dns.coredns-down 10.244.0.2";
    let frozen = || Node::healthy(&[LOCAL]).with_pods(&[(LOCAL, Pod::Silent)]);
    let mut node = frozen();
    node.stays(down);
    node.with_pods(&[]).stays(down);

    let mut scaled_down = frozen();
    scaled_down.look();
    scaled_down.with_pods(&[]).stays("proxy.no-backend");

    let one_of_two = [(LOCAL, Pod::Silent), (REMOTE, Pod::Works)];
    let mut node = Node::healthy(&[LOCAL, REMOTE]).with_pods(&one_of_two);
    node.comes_to(&format!("{down} (warning)"));
    node.stays(&format!("{down} (warning)"));
    node.with_pods(&[(REMOTE, Pod::Works)]).comes_to("");
}

#[test]
fn only_an_upstream_that_has_worked_is_missed_and_only_by_the_pods_node() {
    let mut node = Node::healthy(&[LOCAL]).with_pods(&[(LOCAL, Pod::NoUpstream)]);
    node.stays("dns.upstream-down 10.244.0.2");
    let mut moved = node.with_pods(&[(REMOTE, Pod::NoUpstream)]);
    moved.stays("dns.upstream-down 10.244.0.2");
    moved.with_pods(&[(LOCAL, Pod::Works)]).stays("");
    Node::healthy(&[REMOTE]).with_pods(&[(REMOTE, Pod::NoUpstream)]).stays("");
    Node::new(&[(LOCAL, Pod::NoUpstream)]).stays("");
}

#[test]
fn a_restarted_agent_finds_each_fault_again_and_then_its_end() {
    let faults: [fn(&mut Cluster); _] = [
        |it| it.backends = None,
        |it| (it.backends, it.proxy) = (Some(vec![(REMOTE, Pod::Silent)]), Health::Absent),
        |it| it.backends = Some(vec![(LOCAL, Pod::Silent)]),
        |it| it.backends = Some(vec![(LOCAL, Pod::NoUpstream)]),
        |it| it.api_service = Connect::Unanswered,
    ];
    for fault in faults {
        let mut node = Node::healthy(&[LOCAL]).with(fault);
        let found = node.look();
        assert_ne!(found, "");
        node.restart_agent();
        node.stays(&found);
        node.cluster = Node::healthy(&[LOCAL]).cluster;
        node.comes_to("");
        node.stays("");
    }
}

#[test]
fn the_apis_service_is_blamed_only_while_the_api_server_has_long_been_ready() {
    let failing = |how| Node::healthy(&[REMOTE]).with(|it| it.api_service = how);
    failing(Connect::Refused).stays("proxy.no-api-backend");
    failing(Connect::Unanswered).stays("proxy.rules-missing");
    failing(Connect::Refused).with(|it| it.proxy = Health::Stuck).stays("proxy.rules-stale");

    let mut node = failing(Connect::Refused).with(|it| it.is_api_ready = false);
    (0..3).for_each(|_| node.stays(""));
    let mut node = node.with(|it| it.is_api_ready = true);
    node.stays("");
    node.comes_to("proxy.no-api-backend");
}

#[test]
fn a_look_is_one_query_and_one_connect_and_never_to_a_public_address() {
    assert_eq!(Node::healthy(&[REMOTE]).cluster.sent.get(), 2 * 10);
    let mut node =
        Node::new(&[(REMOTE, Pod::Works)]).with(|it| it.api_address = ip([192, 0, 2, 1]));
    node.stays("");
    assert_eq!(node.cluster.sent.get(), 10);
}

#[test]
fn the_kubelets_config_is_read_as_people_save_it() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("var/lib/kubelet");
    std::fs::create_dir_all(&folder).unwrap();
    let text = "\u{feff}clusterDNS:\r\n- \"10.96.0.10\" # ours\r\n- 10.96.0.11\r\nclusterDomain: 'k.test'\r\n";
    std::fs::write(folder.join("config.yaml"), text).unwrap();
    let machine = Machine::new("node", root.path(), firstfault_state::Mode::Watch, true);
    let config = Config::read(&machine, Timestamp::now());
    assert_eq!((config.dns, config.domain.as_str()), (Some(DNS), "k.test"));
    assert!(config.starting_until > Timestamp::now());
}

#[test]
fn a_cluster_dns_that_is_changed_to_no_service_is_named_while_the_former_answers() {
    let mut node = Node::healthy(&[REMOTE]);
    node.tests = Tests { former: node.tests.former_after(&node.config), ..Tests::default() };
    (node.config.dns, node.config.is_loaded) = (Some(NO_SERVICE), false);
    node.stays("kubelet.cluster-dns-wrong (warning)");
    node.config.is_loaded = true;
    node.stays("kubelet.cluster-dns-wrong");
    node.restart_agent();
    node.stays("kubelet.cluster-dns-wrong");
    node.with(|it| it.backends = None).stays("proxy.rules-missing (warning)");
}
