//! Whether the API server is set to dial this node's etcd as that is set to listen.
//!
//! It compares settings, so neither needs to run. An etcd that does run is probed as well.

use std::time::Duration;

use firstfault_host::Invocation;
use firstfault_host::invocation::of_unit;
use jiff::Timestamp;
use url::{Host, Url};
use yaml_rust2::Yaml;

use super::Plan;
use crate::{CannotTell, Check, Condition, Machine};

const APISERVER: &str = "kube-apiserver";

pub(super) struct EtcdAccess(pub(super) Plan);

impl Check for EtcdAccess {
    fn name(&self) -> &'static str {
        "etcd's settings"
    }

    fn period(&self) -> Duration {
        Duration::MAX
    }

    fn run(&mut self, machine: &Machine, _: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        let inventory = machine.inventory();
        let find = |component| {
            inventory.get(component).cloned().or_else(|| of_unit(&machine.files, component))
        };
        let Some(server) = find("etcd").as_ref().map(Server::of) else { return Ok(Vec::new()) };
        let (dialled, has_certificate) = match (&self.0.external_etcd, find(APISERVER)) {
            (Some(etcd), _) => (urls(&etcd.endpoints.join(",")), etcd.has_certificate),
            (None, Some(client)) => (
                client.flags("etcd-servers").flat_map(urls).collect(),
                client.flag("etcd-certfile").is_some(),
            ),
            (None, None) => return Ok(Vec::new()),
        };
        Ok(dialled.iter().filter_map(|url| server.refusal(url, has_certificate)).collect())
    }
}

/// How etcd serves its clients.
struct Server {
    listened: Vec<Url>,
    advertised: Vec<Url>,
    wants_certificate: bool,
}

impl Server {
    fn of(etcd: &Invocation) -> Self {
        // With a config file, etcd ignores its flags.
        let file = etcd.flag("config-file").map(|it| etcd.files.yaml(it).unwrap_or(Yaml::Null));
        let setting = |section: Option<&str>, name: &'static str| match &file {
            Some(file) => section.map_or(file, |section| &file[section])[name].as_str(),
            None => etcd.flag(name),
        };
        let authority = setting(Some("client-transport-security"), "trusted-ca-file");
        Self {
            listened: urls(setting(None, "listen-client-urls").unwrap_or_default()),
            advertised: urls(setting(None, "advertise-client-urls").unwrap_or_default()),
            wants_certificate: authority.is_some_and(|file| !file.is_empty()),
        }
    }

    /// Why it would turn away a client that dials `url`, if that leads to it.
    fn refusal(&self, url: &Url, has_certificate: bool) -> Option<Condition> {
        let listeners: Vec<_> = self.listened.iter().filter(|it| self.serves(it, url)).collect();
        let (theirs, ours) = (listeners.first()?.scheme(), url.scheme());
        let address = format!("{}:{}", url.host()?, url.port()?);
        let condition = if listeners.iter().all(|listener| listener.scheme() != ours) {
            let text =
                format!("--etcd-servers has {ours}://{address}; etcd listens on {theirs}://");
            let condition = Condition::new("etcd.connection-dropped", address, text);
            condition.with("dialled_scheme", ours).with("served_scheme", theirs)
        } else if ours == "https" && self.wants_certificate && !has_certificate {
            let reason = "etcd demands a client certificate, and --etcd-certfile is not set";
            Condition::new("etcd.tls", address, reason)
                .with("client", APISERVER)
                .with("reason", reason)
        } else {
            return None;
        };
        Some(condition.of(APISERVER))
    }

    fn serves(&self, listener: &Url, url: &Url) -> bool {
        let is_own = is_loopback(url) || self.advertised.iter().any(|it| it.host() == url.host());
        let is_on_all = matches!(listener.host_str(), Some("0.0.0.0" | "[::]"));
        listener.port() == url.port()
            && (listener.host() == url.host()
                || is_on_all && is_own
                || is_loopback(listener) && is_loopback(url))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn urls(list: &str) -> Vec<Url> {
    let urls = list.split(',').filter_map(|url| Url::parse(url.trim()).ok());
    urls.filter(|url| matches!(url.scheme(), "http" | "https")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestMachine, advice};
    use crate::{Mode, Purpose};

    const TLS: &str = "--listen-client-urls=https://127.0.0.1:2379 --trusted-ca-file=/ca.crt";

    fn titles(etcd: &str, apiserver: &str) -> Vec<String> {
        let test = TestMachine::new(Mode::Once);
        for (name, flags) in [("etcd", etcd), (APISERVER, apiserver)] {
            let words: Vec<_> = [name].into_iter().chain(flags.split(' ')).collect();
            let manifest = format!("spec: {{containers: [{{command: {words:?}}}]}}");
            test.write(&format!("/etc/kubernetes/manifests/{name}.yaml"), manifest);
        }
        test.write("/etcd.yaml", "listen-client-urls: http://0.0.0.0:2379");
        let found = test.run(&mut EtcdAccess(Plan::new(Purpose::Init)), Timestamp::UNIX_EPOCH);
        found.iter().map(|condition| advice(condition).title).collect()
    }

    #[test]
    fn a_wrong_scheme_is_named_in_either_direction() {
        let title = &titles(TLS, "--etcd-servers=http://localhost:2379")[0];
        assert!(title.ends_with("with http://, but etcd listens on https://"), "{title}");
        let title = &titles("--config-file=/etcd.yaml", "--etcd-servers=https://127.0.0.1:2379")[0];
        assert!(title.ends_with("with https://, but etcd listens on http://"), "{title}");
    }

    #[test]
    fn a_client_needs_a_certificate_if_etcd_has_an_authority_for_it() {
        let dial = "--etcd-servers=https://127.0.0.1:2379";
        assert!(titles(TLS, dial)[0].contains("--etcd-certfile"));
        assert_eq!(titles(TLS, &format!("{dial} --etcd-certfile=/a.crt")), [""; 0]);
    }

    #[test]
    fn another_etcd_or_one_that_speaks_both_is_no_fault() {
        assert_eq!(
            titles(TLS, "--etcd-servers=http://192.0.2.1:2379,http://127.0.0.1:4001"),
            [""; 0]
        );
        let both = "--listen-client-urls=https://127.0.0.1:2379,http://127.0.0.1:2379";
        assert_eq!(titles(both, "--etcd-servers=http://127.0.0.1:2379"), [""; 0]);
    }
}
