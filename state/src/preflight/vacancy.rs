//! Whether the ports, the address and the files that kubeadm will take are free for it.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::UdpSocket;
use std::time::Duration;

use jiff::Timestamp;

use super::Plan;
use crate::{CannotTell, Check, Condition, Machine};

/// The state of a listening socket in `/proc/net/tcp`.
const LISTEN: &str = "0A";

pub(super) struct Ports(pub(super) Plan);

impl Check for Ports {
    fn name(&self) -> &'static str {
        "ports"
    }

    fn period(&self) -> Duration {
        Duration::MAX
    }

    fn run(&mut self, machine: &Machine, _: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        let plan = &self.0;
        let listening = listening_ports(machine)?;
        let ports = plan.needs().flat_map(|needs| &needs.ports).copied();
        let ports = plan.is_control_plane.then_some(plan.api_port).into_iter().chain(ports);
        let taken =
            ports.filter(|it| listening.contains(it) && !plan.ignores(&format!("Port-{it}")));
        let in_use = |port: u16| {
            let text = format!("a process listens on port {port}, which kubeadm needs");
            Condition::new("host.port-in-use", port.to_string(), text).with("port", port)
        };
        Ok(taken.map(in_use).chain(foreign_address(plan)).collect())
    }
}

/// Reading the kernel's table takes no port, not even for a moment.
fn listening_ports(machine: &Machine) -> Result<BTreeSet<u16>, CannotTell> {
    let ipv4 = machine.kernel.text("/proc/net/tcp");
    let ipv4 = ipv4.ok_or_else(|| CannotTell::Blind("cannot read /proc/net/tcp".into()))?;
    let ipv6 = machine.kernel.text("/proc/net/tcp6").unwrap_or_default();
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, ..] => u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok(),
        _ => None,
    };
    Ok(ipv4.lines().chain(ipv6.lines()).filter_map(port).collect())
}

/// A local etcd listens on the address that the API server advertises.
fn foreign_address(plan: &Plan) -> Option<Condition> {
    let address = plan.advertise_address.filter(|_| plan.has_own_etcd())?;
    let error = UdpSocket::bind((address, 0)).err()?;
    let text = format!("advertiseAddress is {address}, which no interface of this machine has");
    (error.kind() == ErrorKind::AddrNotAvailable)
        .then(|| Condition::new("host.address-missing", address.to_string(), text))
}

pub(super) struct Leftovers(pub(super) Plan);

impl Check for Leftovers {
    fn name(&self) -> &'static str {
        "leftovers"
    }

    fn period(&self) -> Duration {
        Duration::MAX
    }

    fn run(&mut self, machine: &Machine, _: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        let plan = &self.0;
        let counts =
            |check, path: &str| !plan.ignores(&format!("{check}-{}", path.replace('/', "-")));
        let files = plan.needs().flat_map(|needs| &needs.files);
        let files = files
            .filter(|path| counts("FileAvailable", path))
            .map(|path| (path, machine.files.outside(path).try_exists()));
        let data =
            Some(&plan.etcd_data).filter(|it| plan.has_own_etcd() && counts("DirAvailable", it));
        let data = data.map(|path| {
            let entries = machine.files.outside(path).read_dir();
            (path, entries.map(|mut entries| entries.next().is_some()))
        });

        let (mut found, mut hidden) = (Vec::new(), None);
        for (path, is_there) in files.chain(data) {
            match is_there {
                Ok(true) => found.push(path.as_str()),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => hidden = Some(path),
                _ => {}
            }
        }
        match (found.first(), hidden) {
            (Some(&first), _) => {
                let paths = found.join(", ");
                let condition = Condition::new("node.leftovers", first, format!("found {paths}"));
                Ok(vec![condition.with("paths", paths)])
            }
            (None, Some(path)) => Err(CannotTell::Blind(format!("cannot read {path}; use sudo"))),
            (None, None) => Ok(Vec::new()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use firstfault_host::Files;

    use super::*;
    use crate::testing::TestMachine;
    use crate::{Mode, Purpose};

    fn subjects(test: &TestMachine, check: &mut dyn Check) -> Vec<String> {
        test.run(check, Timestamp::UNIX_EPOCH).into_iter().map(|it| it.subject).collect()
    }

    #[test]
    fn a_real_listener_is_found_unless_its_port_is_ignored() {
        let mut test = TestMachine::new(Mode::Once);
        test.machine.kernel = Files::under("/".as_ref());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api_port = listener.local_addr().unwrap().port();
        let plan = Plan { api_port, ..Plan::new(Purpose::Init) };
        let is_found = |plan| subjects(&test, &mut Ports(plan)).contains(&api_port.to_string());
        assert!(is_found(plan.clone()));
        assert!(!is_found(Plan { ignored: vec![format!("port-{api_port}")], ..plan.clone() }));
        assert!(!is_found(Plan { is_control_plane: false, ..plan }));
    }

    #[test]
    fn what_is_left_over_depends_on_the_plan() {
        let test = TestMachine::new(Mode::Once);
        let found = |plan| subjects(&test, &mut Leftovers(plan));
        test.write("/etc/kubernetes/manifests/kube-vip.yaml", "");
        test.write("/var/lib/etcd/member", "");
        assert_eq!(found(Plan::new(Purpose::Init)), ["/var/lib/etcd"]);
        assert_eq!(found(Plan::new(Purpose::Join)), [""; 0]);
        let ignored = vec!["DirAvailable--var-lib-etcd".into()];
        assert_eq!(found(Plan { ignored, ..Plan::new(Purpose::Init) }), [""; 0]);
        test.remove("/var/lib/etcd/member");
        test.write("/etc/kubernetes/kubelet.conf", "");
        assert_eq!(found(Plan::new(Purpose::Init)), [""; 0]);
        assert_eq!(found(Plan::new(Purpose::Join)), ["/etc/kubernetes/kubelet.conf"]);
    }
}
