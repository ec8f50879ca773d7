//! Where a container runtime pulls from: its registries, their mirrors, and its proxy.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use firstfault_host::{Environment, Invocation, strings};
use firstfault_model::Role;
use toml::Value;
use yaml_rust2::Yaml;

use super::containerd;
use super::proxies::{Proxies, covers};
use crate::network::endpoint::{Authority, Checks, Endpoint, Origin, Protocol, Roots};
use crate::network::pulls::{DOCKER_HUB, registry_host, registry_of};

/// How a runtime reaches a registry that its settings do not mention.
#[derive(Debug, Clone)]
pub(in crate::network) struct Runtime {
    component: &'static str,
    proxies: Proxies,
    pub(super) roots: Roots,
    /// The server that it asks in place of the registry.
    pub(super) default_server: Option<Endpoint>,
    /// Hosts and networks where it may accept any certificate, and plain HTTP too.
    insecure: Vec<String>,
    pub(in crate::network) sandbox_image: Option<String>,
    /// Each mirror, and the registry that it stands in for. `None` is any that has no other.
    mirrors: Vec<(Option<String>, Endpoint)>,
}

impl Runtime {
    fn new(component: &'static str, proxies: Proxies, roots: Roots) -> Self {
        let (default_server, insecure, sandbox_image) = (None, Vec::new(), None);
        Self {
            component,
            proxies,
            roots,
            default_server,
            insecure,
            sandbox_image,
            mirrors: Vec::new(),
        }
    }

    pub(super) fn component(&self) -> &'static str {
        self.component
    }

    /// Whether it picks the sandbox image itself. Docker is told which.
    pub(in crate::network) fn has_own_sandbox_image(&self) -> bool {
        matches!(self.component, "containerd" | "crio")
    }

    /// Notes that the mirrors among `endpoints` stand in for `registry`.
    pub(super) fn add_mirrors(&mut self, registry: Option<&str>, endpoints: &[Endpoint]) {
        let mirrors = endpoints.iter().filter(|endpoint| endpoint.is_mirror);
        self.mirrors.extend(mirrors.map(|mirror| (registry.map(Into::into), mirror.clone())));
    }

    /// What it tries before `registry` itself.
    pub(super) fn mirrors_of(&self, registry: &str) -> Vec<Endpoint> {
        let of = |name: Option<&str>| -> Vec<_> {
            let mirrors = self.mirrors.iter().filter(|(of, _)| of.as_deref() == name);
            mirrors.map(|(_, mirror)| mirror.clone()).collect()
        };
        Some(of(Some(registry))).filter(|own| !own.is_empty()).unwrap_or_else(|| of(None))
    }

    /// A runtime whose settings we could not read.
    pub(in crate::network) fn unknown(component: &'static str) -> Self {
        let mut runtime = Self::new(component, Proxies::default(), Roots::Unreadable);
        runtime.mark_unknown();
        runtime
    }

    /// Some of its settings are hidden from us, and they may make any registry insecure.
    pub(super) fn mark_unknown(&mut self) {
        self.insecure.push("*".to_owned());
    }

    /// The registry that images call `name`.
    pub(in crate::network) fn registry(
        &self,
        name: &str,
        origin: impl Into<Origin>,
    ) -> Option<Endpoint> {
        let endpoint = match &self.default_server {
            Some(server) => Endpoint { origin: origin.into(), ..server.clone() },
            None => self.server(registry_host(name), self.roots.clone(), origin)?,
        };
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
        let is_insecure = self.insecure.iter().any(|rule| covers(rule, to));
        match &mut endpoint.protocol {
            protocol if !has_scheme && (is_insecure || to.is_loopback()) => {
                *protocol = Protocol::Unknown;
            }
            Protocol::Tls(checks) if is_insecure => checks.roots = Roots::Unchecked,
            _ => {}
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
    let runtime = Runtime::new(component, Proxies::of(&environment), roots);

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

    /// Gives up on TLS verdicts if `path` is there and hidden from us.
    pub(super) fn must_read(&mut self, path: impl AsRef<Path>) {
        let read = self.invocation.files.bytes(path);
        if read.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            self.runtime.mark_unknown();
        }
    }

    /// The same if `folder` is missing too. The runtime's package makes it, so we must be in a
    /// container that does not mount it.
    fn must_find(&mut self, folder: &str) {
        let read = self.invocation.files.bytes(folder);
        if read.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            self.runtime.mark_unknown();
        }
    }

    fn add_mirror(&mut self, registry: Option<&str>, url: &str, roots: Roots, origin: &str) {
        let mirror = self.runtime.server(url, roots, origin);
        let mirror = mirror.map(|mirror| Endpoint { is_mirror: true, ..mirror });
        self.runtime.add_mirrors(registry, mirror.as_slice());
        self.endpoints.extend(mirror);
    }

    /// Adds the registry that a folder such as `/etc/docker/certs.d/HOST` holds authorities for.
    fn add_certificates(&mut self, folder: &Path, name: &str) {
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
        let configs = with_drop_ins(main, folder);
        let images: Vec<_> =
            configs.iter().filter_map(|(config, _)| config.get("crio")?.get("image")).collect();
        let pause = images.iter().rev().find_map(|image| image.get("pause_image")?.as_str());
        self.runtime.sandbox_image = invocation.flag("pause-image").or(pause).map(Into::into);

        let main = "/etc/containers/registries.conf";
        self.must_find("/etc/containers");
        self.must_read(main);
        let configs = with_drop_ins(main, "/etc/containers/registries.conf.d");
        // The older ways to list insecure registries.
        let in_crio = images.iter().flat_map(|image| array(image, "insecure_registries"));
        let tables = configs.iter().filter_map(|(it, _)| it.get("registries")?.get("insecure"));
        let listed = in_crio.chain(tables.flat_map(|table| array(table, "registries")));
        let listed = listed.filter_map(Value::as_str).chain(invocation.flags("insecure-registry"));
        self.runtime.insecure.extend(listed.map(Into::into));

        for (config, path) in configs {
            for registry in array(&config, "registry") {
                let prefix = registry.get("prefix").and_then(Value::as_str);
                let prefix = prefix.filter(|prefix| !prefix.is_empty());
                let mirrors = array(registry, "mirror").map(|mirror| (mirror, true));
                for (entry, is_mirror) in mirrors.chain([(registry, false)]) {
                    let location = entry.get("location").and_then(Value::as_str);
                    let location = location.filter(|it| !it.is_empty()).or(prefix);
                    let Some(host) = location.and_then(|it| it.split('/').next()) else { continue };
                    if entry.get("insecure").and_then(Value::as_bool) == Some(true) {
                        self.runtime.insecure.push(host.to_owned());
                    }
                    let (roots, origin) =
                        (self.roots_for(&CERTIFICATES, host), path.to_string_lossy());
                    if is_mirror {
                        let of = prefix.or_else(|| registry.get("location")?.as_str());
                        self.add_mirror(
                            of.and_then(|it| it.split('/').next()),
                            host,
                            roots,
                            &origin,
                        );
                    } else if !host.starts_with('*') {
                        // A prefix that is a whole registry is never dialled: its location is.
                        let name = prefix.filter(|it| !it.contains(['/', '*'])).unwrap_or(host);
                        let server = self.runtime.server(registry_host(host), roots, &*origin);
                        let named = |it| Endpoint { name: Some(name.to_owned()), ..it };
                        self.endpoints.extend(server.map(named));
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
        self.must_find("/etc/docker");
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
        let insecure = insecure.filter_map(|entry| entry.rsplit("://").next());
        self.runtime.insecure.extend(insecure.map(Into::into));
        for url in strings(&config["registry-mirrors"]).chain(invocation.flags("registry-mirror")) {
            self.add_mirror(Some(DOCKER_HUB), url, self.roots_for(&CERTIFICATES, url), path);
        }
        self.add_all_certificates(&CERTIFICATES);
    }
}

pub(super) fn array<'a>(table: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    table.get(key).and_then(Value::as_array).into_iter().flatten()
}

pub(super) fn entries<'a>(
    table: &'a Value,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    table.get(key).and_then(Value::as_table).into_iter().flatten()
}
