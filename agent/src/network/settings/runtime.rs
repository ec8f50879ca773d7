//! Where a container runtime pulls from: its registries, their mirrors, and its proxy.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use firstfault_model::Role;
use toml::Value;
use yaml_rust2::Yaml;

use super::containerd;
use super::invocation::{Environment, Invocation};
use super::proxies::{Proxies, covers};
use crate::network::endpoint::{Authority, Checks, Endpoint, Origin, Protocol, Roots};
use crate::network::files::strings;
use crate::network::pulls::{DOCKER_HUB, registry_of};

/// How a runtime reaches a registry that its settings do not mention.
#[derive(Debug, Clone)]
pub(in crate::network) struct Runtime {
    component: &'static str,
    proxies: Proxies,
    roots: Roots,
    /// Hosts and networks where it tries plain HTTP too.
    insecure: Vec<String>,
    pub(in crate::network) sandbox_image: Option<String>,
}

impl Runtime {
    /// A runtime whose settings we could not read.
    pub(in crate::network) fn unknown(component: &'static str) -> Self {
        let (proxies, roots) = (Proxies::default(), Roots::Unreadable);
        Self { component, proxies, roots, insecure: Vec::new(), sandbox_image: None }
    }

    /// The registry that images call `name`.
    pub(in crate::network) fn registry(
        &self,
        name: &str,
        origin: impl Into<Origin>,
    ) -> Option<Endpoint> {
        let host = if name == DOCKER_HUB { "registry-1.docker.io" } else { name };
        let endpoint = self.server(host, self.roots.clone(), origin)?;
        Some(Endpoint { name: Some(name.to_owned()), ..endpoint })
    }

    /// The server at `url`, named as images would spell it.
    pub(super) fn server(
        &self,
        url: &str,
        roots: Roots,
        origin: impl Into<Origin>,
    ) -> Option<Endpoint> {
        let has_scheme = url.contains("://");
        let url = if has_scheme { url.to_owned() } else { format!("https://{url}") };
        let checks = Checks { roots, server_name: None };
        let mut endpoint = Endpoint::at(&url, Role::Registry, self.component, checks, origin)?;
        endpoint.name = url.split('/').nth(2).and_then(|it| it.rsplit('@').next()).map(Into::into);
        let to = &endpoint.authority;
        if !has_scheme && (to.is_loopback() || self.insecure.iter().any(|rule| covers(rule, to))) {
            endpoint.protocol = Protocol::Unknown;
        }
        Some(self.proxies.route(endpoint))
    }
}

/// Gathers a runtime's endpoints. Of two at one address, the first is kept.
pub(super) struct Reader<'a> {
    pub(super) invocation: &'a Invocation,
    pub(super) runtime: Runtime,
    pub(super) endpoints: Vec<Endpoint>,
}

pub(super) fn read(invocation: &Invocation) -> (Runtime, Vec<Endpoint>) {
    let component = invocation.program.component;
    let mut environment = invocation.environment.clone();
    // k3s and RKE2 pass these to containerd without the prefix.
    let prefixed = invocation.environment.iter().filter_map(|(name, value)| {
        Some((name.strip_prefix("CONTAINERD_")?.to_owned(), value.clone()))
    });
    environment.extend(prefixed);
    let has_own_roots = environment.keys().any(|name| name.starts_with("SSL_CERT_"));
    let roots =
        if has_own_roots { Roots::Unreadable } else { Roots::System { extra_pem: [].into() } };
    let runtime =
        Runtime { proxies: Proxies::of(&environment), roots, ..Runtime::unknown(component) };

    let mut reader = Reader { invocation, runtime, endpoints: Vec::new() };
    match component {
        "containerd" => containerd::read(&mut reader),
        "crio" => reader.crio(),
        _ => reader.docker(environment),
    }
    let Reader { runtime, mut endpoints, .. } = reader;
    let sandbox = runtime.sandbox_image.as_deref().map(registry_of);
    if let Some(name) = sandbox.filter(|name| !has_server(&endpoints, name)) {
        endpoints.extend(runtime.registry(name, "the sandbox image"));
    }
    endpoints.extend(runtime.proxies.authorities().map(|proxy: &Authority| Endpoint {
        name: Some(proxy.to_string()),
        ..Endpoint::bare(proxy.clone(), Role::Proxy, component, "its proxy settings")
    }));
    (runtime, endpoints)
}

fn has_server(endpoints: &[Endpoint], registry: &str) -> bool {
    endpoints.iter().any(|known| !known.is_mirror && known.name.as_deref() == Some(registry))
}

impl Reader<'_> {
    /// The system's authorities, and those in `files`.
    pub(super) fn roots(&self, files: impl IntoIterator<Item = PathBuf>) -> Roots {
        let read = files.into_iter().map(|path| self.invocation.files.bytes(path));
        match (read.collect::<Result<Vec<_>, _>>(), &self.runtime.roots) {
            (Ok(pems), Roots::System { .. }) => {
                Roots::System { extra_pem: pems.join(&b'\n').into() }
            }
            _ => Roots::Unreadable,
        }
    }

    /// Gives up on authorities if `path` is there and hidden from us, since it may name some.
    pub(super) fn must_read(&mut self, path: impl AsRef<Path>) {
        let read = self.invocation.files.bytes(path);
        if read.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            self.runtime.roots = Roots::Unreadable;
        }
    }

    pub(super) fn add_mirror(&mut self, url: &str, roots: Roots, origin: &str) {
        let mirror = self.runtime.server(url, roots, origin);
        self.endpoints.extend(mirror.map(|mirror| Endpoint { is_mirror: true, ..mirror }));
    }

    /// Adds the registry that a folder such as `/etc/docker/certs.d/HOST` holds authorities for.
    pub(super) fn add_certificates(&mut self, folder: &Path, name: &str) {
        self.must_read(folder);
        let roots = self.roots(self.invocation.files.list_of(folder, "crt"));
        let runtime = Runtime { roots, ..self.runtime.clone() };
        self.endpoints.extend(runtime.registry(name, &*folder.to_string_lossy()));
    }

    /// The authorities for `host` in the folders that Docker and CRI-O read.
    fn roots_for(&self, folders: &[&str], url: &str) -> Roots {
        let host = url.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or(url);
        let files = &self.invocation.files;
        self.roots(folders.iter().flat_map(|at| files.list_of(format!("{at}/{host}"), "crt")))
    }

    fn add_all_certificates(&mut self, folders: &[&str]) {
        for folder in folders {
            self.must_read(folder);
            for path in self.invocation.files.list(folder) {
                self.add_certificates(
                    &path,
                    &path.file_name().unwrap_or_default().to_string_lossy(),
                );
            }
        }
    }

    fn crio(&mut self) {
        const CERTIFICATES: [&str; 2] = ["/etc/containers/certs.d", "/etc/docker/certs.d"];
        let (invocation, files) = (self.invocation, &self.invocation.files);
        let with_drop_ins = |main: &str, folder: &str| {
            let paths = [PathBuf::from(main)].into_iter().chain(files.list(folder));
            paths.filter_map(|path| Some((files.toml(&path)?, path))).collect::<Vec<_>>()
        };
        let main = invocation.flag("config").unwrap_or("/etc/crio/crio.conf");
        let folder = invocation.flag("config-dir").unwrap_or("/etc/crio/crio.conf.d");
        let pause = with_drop_ins(main, folder).into_iter().rev().find_map(|(config, _)| {
            Some(config.get("crio")?.get("image")?.get("pause_image")?.as_str()?.to_owned())
        });
        self.runtime.sandbox_image = invocation.flag("pause-image").map(Into::into).or(pause);

        let main = "/etc/containers/registries.conf";
        for (config, path) in with_drop_ins(main, "/etc/containers/registries.conf.d") {
            for registry in array(&config, "registry") {
                let mirrors = array(registry, "mirror").map(|mirror| (mirror, true));
                for (entry, is_mirror) in mirrors.chain([(registry, false)]) {
                    let location = entry.get("location").and_then(Value::as_str);
                    let Some(host) = location.and_then(|it| it.split('/').next()) else { continue };
                    if entry.get("insecure").and_then(Value::as_bool) == Some(true) {
                        self.runtime.insecure.push(host.to_owned());
                    }
                    let (roots, origin) =
                        (self.roots_for(&CERTIFICATES, host), path.to_string_lossy());
                    if is_mirror {
                        self.add_mirror(host, roots, &origin);
                    } else {
                        let runtime = Runtime { roots, ..self.runtime.clone() };
                        self.endpoints.extend(runtime.registry(host, &*origin));
                    }
                }
            }
        }
        self.add_all_certificates(&CERTIFICATES);
    }

    fn docker(&mut self, mut environment: Environment) {
        const CERTIFICATES: [&str; 1] = ["/etc/docker/certs.d"];
        let invocation = self.invocation;
        let path = invocation.flag("config-file").unwrap_or("/etc/docker/daemon.json");
        self.must_read(path);
        let config = invocation.files.yaml(path).unwrap_or(Yaml::Null);
        for key in ["http-proxy", "https-proxy", "no-proxy"] {
            if let Some(value) = invocation.flag(key).or(config["proxies"][key].as_str()) {
                environment.insert(key.to_ascii_uppercase().replace('-', "_"), value.to_owned());
            }
        }
        self.runtime.proxies = Proxies::of(&environment);
        let insecure =
            strings(&config["insecure-registries"]).chain(invocation.flags("insecure-registry"));
        self.runtime.insecure =
            insecure.filter_map(|entry| entry.rsplit("://").next()).map(Into::into).collect();
        for url in strings(&config["registry-mirrors"]).chain(invocation.flags("registry-mirror")) {
            self.add_mirror(url, self.roots_for(&CERTIFICATES, url), path);
        }
        self.add_all_certificates(&CERTIFICATES);
    }
}

pub(super) fn array<'a>(table: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    table.get(key).and_then(Value::as_array).into_iter().flatten()
}
