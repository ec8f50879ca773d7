//! What a destination is to the component that dialled it.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use firstfault_anatomy::{Kind as ComponentKind, anatomy};
use firstfault_host::{Kind, Program};
use firstfault_model::Role;
use jiff::Timestamp;

use super::endpoint::{Authority, Endpoint, Origin};
use super::names::Names;
use super::pulls::Pulls;
use super::settings::{Runtime, Settings};

const REGISTRY_PORTS: [u16; 3] = [443, 80, 5000];
const ETCD_PORT: u16 = 2379;
const ETCD_PEER_PORT: u16 = 2380;
const APISERVER_PORT: u16 = 6443;
const API_SERVICE_PORT: u16 = 443;

/// All that is known about this node's destinations.
#[derive(Default)]
pub(super) struct Roles {
    pub(super) settings: Settings,
    pub(super) names: Names,
    pub(super) pulls: Pulls,
    /// The addresses that components' logs have called the API server's.
    pub(super) logged_apiservers: BTreeSet<SocketAddr>,
}

impl Roles {
    /// The names whose addresses [`Self::endpoint`] compares with a connect to `port`.
    pub(super) fn names_for(&self, program: Program, port: u16, at: Timestamp) -> Vec<Authority> {
        let candidates = self.candidates(program, at).into_iter().map(|known| known.authority);
        candidates.filter(|authority| authority.port == port).collect()
    }

    /// What `program` was reaching at `address`; `None` if that is no part of the cluster's fabric.
    pub(super) fn endpoint(
        &self,
        program: Program,
        address: SocketAddr,
        at: Timestamp,
    ) -> Option<Endpoint> {
        let mut matches = self.candidates(program, at);
        matches.retain(|known| self.names.leads_to(&known.authority, address));
        let unnamed =
            |role, origin: Origin| Endpoint::bare(address.into(), role, program.component, origin);
        if program.kind != Kind::Runtime {
            let by_port = || Some(unnamed(self.role_by_port(program, address)?, Origin::Dialled));
            let configured = matches.into_iter().next();
            return configured
                .map(|it| Endpoint { component: program.component, ..it })
                .or_else(by_port);
        }

        let pulling = self.pulls.registries(at);
        let is_pulled_from =
            |it: &Endpoint| it.name.as_deref().is_some_and(|n| pulling.contains(n));
        let is_in_use =
            |it: &Endpoint| it.is_mirror || it.role == Role::Proxy || is_pulled_from(it);
        if matches.iter().any(is_pulled_from) {
            matches.retain(is_in_use);
        }
        // The runtime also dials localhost, to forward a port or to send traces.
        let is_localhost =
            address.ip() == Ipv4Addr::LOCALHOST || address.ip() == Ipv6Addr::LOCALHOST;
        let is_local =
            |name: &&str| Authority::parse(name, "https").is_some_and(|it| it.0.is_loopback());
        match matches.as_slice() {
            [first, rest @ ..] if rest.iter().all(|other| other.name == first.name) => {
                Some(first.clone())
            }
            [_, ..] => Some(unnamed(Role::Registry, Origin::Dialled)),
            [] if is_localhost && !pulling.iter().any(is_local) => None,
            // Where a registry sends its clients, for a token or a blob.
            [] if !pulling.is_empty() => {
                let name = self.pulls.only_registry(at).map(str::to_owned);
                Some(Endpoint { name, ..unnamed(Role::Registry, Origin::Redirect) })
            }
            [] if REGISTRY_PORTS.contains(&address.port()) => {
                Some(unnamed(Role::Registry, Origin::Dialled))
            }
            [] => None,
        }
    }

    fn candidates(&self, program: Program, at: Timestamp) -> Vec<Endpoint> {
        let mut candidates = self.settings.endpoints_of(program.component).to_vec();
        match program.kind {
            Kind::Runtime => {
                let unknown = Runtime::unknown(program.component);
                let runtime = self.settings.runtime(program.component).unwrap_or(&unknown);
                for registry in self.pulls.registries(at) {
                    if !candidates.iter().any(|known| known.name.as_deref() == Some(registry)) {
                        candidates.extend(runtime.registry(registry, Origin::Pull));
                    }
                }
            }
            // Its own kubeconfig is hidden from us, but it will use the same server as the others.
            Kind::Client | Kind::Kubelet if candidates.is_empty() => {
                let others = self.settings.endpoints().filter(|it| it.role == Role::Apiserver);
                candidates.extend(others.map(|other| Endpoint {
                    name: other.name.clone(),
                    ..Endpoint::bare(
                        other.authority.clone(),
                        other.role,
                        other.component,
                        Origin::Dialled,
                    )
                }));
            }
            _ => {}
        }
        candidates
    }

    fn role_by_port(&self, program: Program, address: SocketAddr) -> Option<Role> {
        let configured = self.settings.endpoints_of(program.component);
        let port = address.port();
        // A name that we cannot resolve may be this address.
        let may_be = |known: &Endpoint| {
            known.authority.port == port && self.names.addresses(&known.authority).is_empty()
        };
        let is_usual =
            |usual| configured.iter().any(may_be) || configured.is_empty() && port == usual;
        match program.kind {
            Kind::Apiserver => is_usual(ETCD_PORT).then_some(Role::Etcd),
            Kind::Client => {
                // An add-on dials the API's Service. It may also report its usage to its makers.
                let is_add_on = anatomy().kind_of(program.component) == Some(ComponentKind::AddOn);
                (is_usual(APISERVER_PORT)
                    || is_add_on && is_usual(API_SERVICE_PORT) && is_first(address.ip()))
                .then_some(Role::Apiserver)
            }
            // Members that joined later are not in its settings.
            Kind::Etcd => {
                let is_peer = port == ETCD_PEER_PORT
                    || configured.iter().any(|peer| peer.authority.port == port);
                is_peer.then_some(Role::EtcdPeer)
            }
            // A pod's health check can make these dial any port, so a port proves nothing.
            Kind::Kubelet | Kind::Distribution => {
                let is_logged = configured.is_empty() && self.logged_apiservers.contains(&address);
                is_logged.then_some(Role::Apiserver)
            }
            // It also waits for the local API server to start, so only its settings count.
            Kind::Installer | Kind::Runtime => None,
        }
    }
}

/// Whether it may be the first address of a range of Services, which the API's has.
fn is_first(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.octets()[3] == 1 && (ip.is_private() || ip.octets()[2] == 0),
        IpAddr::V6(ip) => ip.segments().ends_with(&[0, 1]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::settings::tests::{kubeconfig, manifest, node};

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn roles(files: &[(&str, &str)]) -> Roles {
        Roles { settings: Settings::from_files(node(files).path()), ..Roles::default() }
    }

    fn seen(roles: &Roles, program: &str, address: &str) -> String {
        let program = Program::with_executable(program).unwrap();
        let Some(endpoint) = roles.endpoint(program, address.parse().unwrap(), NOW) else {
            return "nothing".into();
        };
        let mirror = if endpoint.is_mirror { " mirror" } else { "" };
        format!("{}{mirror} {}", endpoint.role.as_str(), endpoint.name.as_deref().unwrap_or("?"))
    }

    fn pull(roles: &mut Roles, registry: &str, address: &str) {
        roles.pulls.started(registry.into(), Some(format!("{registry}/app")), NOW);
        roles.names.insert(registry, &[address]);
    }

    #[test]
    fn the_api_servers_dials_to_webhooks_and_kubelets_are_nothing() {
        let apiserver = manifest("kube-apiserver", "--etcd-servers=https://etcd.test:4001");
        let mut roles = roles(&[("etc/kubernetes/manifests/a.yaml", &apiserver)]);
        assert_eq!(seen(&roles, "kube-apiserver", "10.0.0.5:4001"), "etcd ?");
        roles.names.insert("etcd.test", &["10.0.0.5"]);
        assert_eq!(seen(&roles, "kube-apiserver", "10.0.0.5:4001"), "etcd etcd.test:4001");
        for other in ["10.0.0.5:10250", "10.96.0.7:443", "10.244.0.9:2379", "10.244.0.9:4001"] {
            assert_eq!(seen(&roles, "kube-apiserver", other), "nothing");
        }
    }

    #[test]
    fn ports_decide_only_without_settings_and_never_for_the_kubelet() {
        let mut bare = roles(&[]);
        assert_eq!(seen(&bare, "kube-apiserver", "10.0.0.5:2379"), "etcd ?");
        assert_eq!(seen(&bare, "etcd", "10.0.0.5:2380"), "etcd-peer ?");
        assert_eq!(seen(&bare, "etcd", "127.0.0.1:2379"), "nothing");
        assert_eq!(seen(&bare, "kube-scheduler", "10.0.0.5:6443"), "apiserver ?");
        assert_eq!(seen(&bare, "kube-scheduler", "10.96.0.1:443"), "nothing");
        assert_eq!(seen(&bare, "flanneld", "10.96.0.1:443"), "apiserver ?");
        assert_eq!(seen(&bare, "calico-node", "10.0.0.5:5473"), "nothing");
        assert_eq!(seen(&bare, "calico-node", "203.0.113.7:443"), "nothing");
        assert_eq!(seen(&bare, "kubelet", "10.0.0.5:6443"), "nothing");
        bare.logged_apiservers.insert("10.0.0.5:6443".parse().unwrap());
        assert_eq!(seen(&bare, "kubelet", "10.0.0.5:6443"), "apiserver ?");

        let roles = roles(&[("etc/kubernetes/kubelet.conf", &kubeconfig("https://10.0.0.5:6443"))]);
        assert_eq!(seen(&roles, "kubelet", "10.0.0.5:6443"), "apiserver 10.0.0.5:6443");
        assert_eq!(seen(&roles, "kubelet", "10.244.0.9:6443"), "nothing");
    }

    #[test]
    fn an_installers_checks_of_what_it_has_just_started_are_nothing() {
        let roles = roles(&[("etc/kubernetes/kubelet.conf", &kubeconfig("https://10.0.0.5:6443"))]);
        for address in ["127.0.0.1:10248", "10.0.0.5:6443", "10.0.0.5:2379"] {
            assert_eq!(seen(&roles, "kubeadm", address), "nothing");
        }
    }

    #[test]
    fn a_registry_is_named_only_beyond_doubt() {
        let mut roles = roles(&[]);
        assert_eq!(seen(&roles, "containerd", "192.0.2.1:443"), "registry ?");
        assert_eq!(seen(&roles, "containerd", "192.0.2.1:4317"), "nothing");
        pull(&mut roles, "a.test", "192.0.2.1");
        assert_eq!(seen(&roles, "containerd", "192.0.2.1:443"), "registry a.test");
        assert_eq!(seen(&roles, "containerd", "192.0.2.9:443"), "registry a.test");
        assert_eq!(seen(&roles, "containerd", "127.0.0.1:80"), "nothing");
        pull(&mut roles, "b.test", "192.0.2.2");
        assert_eq!(seen(&roles, "containerd", "192.0.2.2:443"), "registry b.test");
        assert_eq!(seen(&roles, "containerd", "192.0.2.9:443"), "registry ?");
        pull(&mut roles, "c.test", "192.0.2.2");
        assert_eq!(seen(&roles, "containerd", "192.0.2.2:443"), "registry ?");
    }

    #[test]
    fn a_mirror_or_a_proxy_is_not_taken_for_the_registry_being_pulled_from() {
        let mut roles = roles(&[(
            "etc/docker/daemon.json",
            r#"{"registry-mirrors": ["https://192.0.2.7"],
                "proxies": {"https-proxy": "http://192.0.2.8:3128"}}"#,
        )]);
        pull(&mut roles, "a.test", "192.0.2.1");
        assert_eq!(seen(&roles, "dockerd", "192.0.2.7:443"), "registry mirror 192.0.2.7");
        assert_eq!(seen(&roles, "dockerd", "192.0.2.8:3128"), "proxy 192.0.2.8:3128");
    }
}
