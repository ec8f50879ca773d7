//! A control-plane node with real certificates, as kubeadm lays it out.

mod dates;
mod peers;
mod presented;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use firstfault_model::Severity;
use jiff::{SignedDuration, Timestamp};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};

use super::Certificates;
use crate::testing::{TestMachine, advice};
use crate::{Condition, Mode};

const DAY: i64 = 24;
const YEAR: i64 = 365 * DAY;
/// In hours from [`at`]`(0)`.
const VALID: (i64, i64) = (-DAY, YEAR);
const SERVING: &str = "/pki/apiserver.crt";
const ROTATED: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const HOSTS: &[&str] = &["api.test", "192.0.2.1"];
const APISERVER: &str = "kube-apiserver --advertise-address=192.0.2.1 --client-ca-file /pki/ca.crt \
    --tls-cert-file=/pki/apiserver.crt --tls-private-key-file=/pki/apiserver.key";
const KUBELET: &str = "kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config=/kubelet.yaml";

/// So many hours into 2030.
fn at(hours: i64) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(hours)
}

struct Pair {
    pem: String,
    key: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Pair {
    fn new(name: &str, hosts: &[&str], (from, until): (i64, i64), by: Option<&Self>) -> Self {
        let time = |hours: i64| {
            date_time_ymd(2020, 1, 1) + std::time::Duration::from_hours((3653 * DAY + hours) as u64)
        };
        let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
        let mut params = CertificateParams::new(hosts).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        (params.not_before, params.not_after) = (time(from), time(until));
        if by.is_none() {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        }
        let key = KeyPair::generate().unwrap();
        let signed = match by {
            Some(by) => params.signed_by(&key, &by.issuer),
            None => params.self_signed(&key),
        };
        Self {
            pem: signed.unwrap().pem(),
            key: key.serialize_pem(),
            issuer: Issuer::new(params, key),
        }
    }

    fn authority(name: &str, validity: (i64, i64)) -> Self {
        Self::new(name, &[], validity, None)
    }

    fn issue(&self, name: &str, hosts: &[&str], validity: (i64, i64)) -> Self {
        Self::new(name, hosts, validity, Some(self))
    }
}

struct Node {
    test: TestMachine,
    check: Certificates,
    ca: Pair,
}

impl Node {
    /// Its files are all there, and nothing runs yet.
    fn stopped(mode: Mode) -> Self {
        let mut test = TestMachine::new(mode);
        test.machine.may_connect = false;
        let ca = Pair::authority("kubernetes", (-10 * YEAR, 10 * YEAR));
        let node = Self { test, check: Certificates::default(), ca };
        node.test.write("/pki/ca.crt", &node.ca.pem);
        node.test.write("/etc/hosts", "192.0.2.1 cp-1 api.test # the API\n");
        node.test.write("/proc/sys/kernel/hostname", "Node-1\n");
        node.test.write("/kubelet.yaml", "authentication: {x509: {clientCAFile: pki/ca.crt}}");
        node.serve(&node.ca.issue("kube-apiserver", HOSTS, VALID));
        node.kubeconfig("kubelet", "api.test", &node.ca.issue("system:node:node-1", &[], VALID));
        node
    }

    fn with(commands: &[&str]) -> Self {
        let mut node = Self::stopped(Mode::Watch);
        commands.iter().zip(1..).for_each(|(command, pid)| node.test.start(pid, command));
        assert_eq!(node.look(0), []);
        node
    }

    fn serve(&self, pair: &Pair) {
        self.write(SERVING, &pair.pem);
        self.write("/pki/apiserver.key", &pair.key);
    }

    /// Gives the file a new inode, since two writes may fall in one tick of the kernel's clock.
    fn write(&self, path: &str, text: &str) {
        let (files, draft) = (&self.test.machine.files, format!("{path}.new"));
        self.test.write(&draft, text);
        std::fs::rename(files.outside(draft), files.outside(path)).unwrap();
    }

    fn kubeconfig(&self, name: &str, server: &str, client: &Pair) {
        let text = format!(
            "current-context: a
contexts: [{{name: a, context: {{cluster: b, user: c}}}}]
clusters: [{{name: b, cluster: {{server: 'https://{server}:6443', certificate-authority: /pki/ca.crt}}}}]
users: [{{name: c, user: {{client-certificate-data: {}}}}}]",
            BASE64_STANDARD.encode(&client.pem)
        );
        self.write(&format!("/etc/kubernetes/{name}.conf"), &text);
    }

    fn look(&mut self, hours: i64) -> Vec<Condition> {
        self.test.run(&mut self.check, at(hours))
    }

    /// The one thing that is wrong: its cause, its own severity, and its title and findings.
    #[track_caller]
    fn only(&mut self, hours: i64) -> (String, Option<Severity>, String) {
        let [condition] = <[Condition; 1]>::try_from(self.look(hours)).unwrap();
        let advice = advice(&condition);
        let said =
            [advice.title].into_iter().chain(advice.findings).collect::<Vec<_>>().join(" | ");
        (condition.cause, condition.severity, said)
    }

    fn causes(&mut self, hours: i64) -> Vec<String> {
        self.look(hours).into_iter().map(|it| it.cause).collect()
    }
}
