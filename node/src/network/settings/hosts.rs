//! containerd's folder for each registry, with a `hosts.toml` or with certificates.
//!
//! Where containerd may or may not read a folder, a probe must fail only what fails either way.

use std::path::Path;

use toml::Value;

use super::runtime::{Reader, Runtime, array, entries};
use crate::network::endpoint::{Endpoint, Protocol, Roots, Route};
use crate::network::pulls::registry_host;

/// The folder for every registry that has none of its own.
const DEFAULT: &str = "_default";

/// What `config.toml` shows about how the folders are used.
#[derive(Clone, Copy)]
pub(super) struct Certainty {
    /// Whether every release reads them.
    pub(super) is_read: bool,
    pub(super) is_release_2: bool,
}

/// One place where containerd looks for a registry's images.
pub(super) struct Host {
    /// `None` for the registry itself.
    pub(super) url: Option<String>,
    pub(super) roots: Roots,
    pub(super) tries_https_first: bool,
}

struct Folder {
    /// `None` for [`DEFAULT`].
    registry: Option<String>,
    origin: String,
    first: Vec<Host>,
    last: Host,
    /// Whether containerd surely goes by `first` and `last`.
    is_certain: bool,
    /// The authorities in its `.crt` files, which count if `hosts.toml` does not.
    certificates: Roots,
}

/// Reads the folders under each root in `config_path`.
pub(super) fn read(reader: &mut Reader<'_>, config_path: &str, certainty: Certainty) {
    let mut folders = Vec::new();
    for root in config_path.split_terminator(':') {
        reader.must_read(root);
        for path in reader.invocation.files.list(root) {
            folders.push(Folder::read(reader, &path, certainty));
        }
    }
    let plain = reader.runtime.clone();
    if let Some(default) = folders.iter().find(|folder| folder.registry.is_none()) {
        default.make_default(&mut reader.runtime);
    }
    for folder in &folders {
        let Folder { registry, first, last, origin, .. } = folder;
        let mut found = endpoints(&plain, registry.as_deref(), first, last, origin);
        if !folder.is_certain {
            folder.allow_for_being_ignored(&mut found, &reader.runtime);
        }
        reader.runtime.add_mirrors(registry.as_deref(), &found);
        for endpoint in found {
            // Another root, or an older table, may describe the same registry.
            let mut earlier = reader.endpoints.iter_mut();
            match earlier.find(|it| !folder.is_certain && it.is_same_as(&endpoint)) {
                Some(earlier) => earlier.protocol = earlier.protocol.or(&endpoint.protocol),
                None => reader.endpoints.push(endpoint),
            }
        }
    }
}

/// The hosts that are tried `first` for `registry`, then the one that is tried `last`.
pub(super) fn endpoints(
    runtime: &Runtime,
    registry: Option<&str>,
    first: &[Host],
    last: &Host,
    origin: &str,
) -> Vec<Endpoint> {
    let named = |it: Endpoint| Endpoint { name: registry.map(Into::into).or(it.name), ..it };
    let last = last.endpoint(runtime, registry, origin);
    let first = first.iter().filter_map(|host| host.endpoint(runtime, registry, origin));
    let first = first.map(|host| {
        // A host is often listed only to give the registry itself a scheme or an authority.
        let is_itself = host.name.as_deref() == registry
            || last.as_ref().is_some_and(|last| last.is_same_as(&host));
        if is_itself { named(host) } else { Endpoint { is_mirror: true, ..host } }
    });
    let mut endpoints: Vec<Endpoint> = Vec::new();
    for endpoint in first.chain(last.clone().map(named)) {
        if !endpoints.iter().any(|known| known.is_same_as(&endpoint)) {
            endpoints.push(endpoint);
        }
    }
    endpoints
}

impl Host {
    fn of(reader: &Reader<'_>, folder: &Path, url: Option<&str>, table: &Value) -> Self {
        let roots = if table.get("skip_verify").and_then(Value::as_bool) == Some(true) {
            Roots::Unchecked
        } else {
            let files = table.get("ca").into_iter().chain(array(table, "ca"));
            reader.roots(files.filter_map(Value::as_str).map(|file| folder.join(file)))
        };
        // An `http` host with any TLS setting may speak either, unless its URL says port 80.
        let has_tls = ["ca", "client", "skip_verify"].iter().any(|key| table.get(key).is_some());
        let rest = url.and_then(|url| url.strip_prefix("http://")?.split('/').next());
        let tries_https_first = has_tls && rest.is_some_and(|host| !host.ends_with(":80"));
        Self { url: url.filter(|url| !url.is_empty()).map(Into::into), roots, tries_https_first }
    }

    fn endpoint(
        &self,
        runtime: &Runtime,
        registry: Option<&str>,
        origin: &str,
    ) -> Option<Endpoint> {
        let url = self.url.as_deref().or(registry.map(registry_host))?;
        let endpoint = runtime.server(url, self.roots.clone(), origin)?;
        let protocol = if self.tries_https_first { Protocol::Unknown } else { endpoint.protocol };
        Some(Endpoint { protocol, ..endpoint })
    }
}

impl Folder {
    fn read(reader: &mut Reader<'_>, folder: &Path, certainty: Certainty) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        // `host_5000_` is another spelling of `host:5000`.
        let port = name.strip_suffix('_').and_then(|name| name.rsplit_once('_'));
        let name = port.map_or_else(|| name.to_string(), |(host, port)| format!("{host}:{port}"));
        let (files, path) = (&reader.invocation.files, folder.join("hosts.toml"));
        reader.must_read(folder);
        reader.must_read(&path);
        let certificates = reader.roots(files.list_of(folder, "crt"));
        let without_file = Self {
            registry: Some(name).filter(|name| name != DEFAULT),
            origin: folder.to_string_lossy().into_owned(),
            first: Vec::new(),
            last: Host { url: None, roots: certificates.clone(), tries_https_first: false },
            is_certain: certainty.is_read,
            certificates,
        };
        let is_empty = files.bytes(&path).is_ok_and(|bytes| bytes.is_empty());
        let Some(config) = files.toml(&path).filter(|_| !is_empty) else { return without_file };
        let first = entries(&config, "host");
        Self {
            origin: path.to_string_lossy().into_owned(),
            first: first.map(|(url, table)| Host::of(reader, folder, Some(url), table)).collect(),
            last: Host::of(reader, folder, config.get("server").and_then(Value::as_str), &config),
            // containerd 1.6 may ignore a file with no `host` table.
            is_certain: certainty.is_read
                && (certainty.is_release_2 || config.get("host").is_some()),
            ..without_file
        }
    }

    fn make_default(&self, runtime: &mut Runtime) {
        let server = self.last.endpoint(runtime, None, &self.origin);
        runtime.roots = match (&server, self.is_certain) {
            (None, true) => self.last.roots.clone(),
            (None, false) => self.last.roots.or(&self.certificates),
            (Some(_), _) => self.certificates.clone(),
        };
        runtime.default_server = server.map(|server| match self.is_certain {
            true => server,
            false => Endpoint { route: Route::Opaque, ..server },
        });
    }

    /// Widens `endpoints` to cover how `runtime` reaches them if it does not go by this folder.
    fn allow_for_being_ignored(&self, endpoints: &mut Vec<Endpoint>, runtime: &Runtime) {
        let roots = runtime.roots.or(&self.certificates);
        let otherwise = |name: &str| {
            let endpoint = runtime.server(registry_host(name), roots.clone(), &*self.origin)?;
            Some(Endpoint { name: Some(name.to_owned()), ..endpoint })
        };
        let mut bypassed = None;
        for endpoint in endpoints.iter_mut() {
            let Some(other) = endpoint.name.as_deref().and_then(otherwise) else { continue };
            if other.is_same_as(endpoint) {
                endpoint.protocol = endpoint.protocol.or(&other.protocol);
            } else {
                endpoint.route = Route::Opaque;
                bypassed = Some(Endpoint { route: Route::Opaque, ..other });
            }
        }
        endpoints.extend(bypassed);
    }
}
