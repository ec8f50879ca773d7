//! containerd's `config.toml`, of any version, and its `hosts.toml` files.

use std::path::{Path, PathBuf};

use toml::Value;

use super::runtime::{Reader, array};
use crate::network::endpoint::{Endpoint, Protocol, Roots};
use crate::network::files::Files;

const PLUGINS: [&str; 3] = ["cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"];
const DEFAULT_HOSTS: &str = "/etc/containerd/certs.d:/etc/docker/certs.d";

pub(super) fn read(reader: &mut Reader<'_>) {
    let (invocation, files) = (reader.invocation, &reader.invocation.files);
    let main = invocation.flag("c").or(invocation.file("config"));
    let main = main.unwrap_or("/etc/containerd/config.toml");
    reader.must_read(main);
    let configs = with_imports(files, Path::new(main));
    let plugins = configs.iter().filter_map(|config| config.get("plugins"));
    let sections: Vec<_> =
        plugins.flat_map(|all| PLUGINS.map(|name| all.get(name))).flatten().collect();
    let last = |path: &[&str]| {
        let text = |section| at(section, path)?.as_str().filter(|text| !text.is_empty());
        sections.iter().rev().copied().find_map(text)
    };

    let sandbox = last(&["pinned_images", "sandbox"]).or(last(&["sandbox_image"]));
    reader.runtime.sandbox_image = sandbox.map(Into::into);
    let folders = last(&["registry", "config_path"]);
    if folders.is_none() {
        for registry in sections.iter().filter_map(|section| section.get("registry")) {
            read_tables(reader, registry, main);
        }
    }
    let is_version_3 =
        configs.iter().any(|it| it.get("version").and_then(Value::as_integer) > Some(2));
    for folder in
        folders.or(is_version_3.then_some(DEFAULT_HOSTS)).unwrap_or("").split_terminator(':')
    {
        reader.must_read(folder);
        files.list(folder).iter().for_each(|host| read_host_folder(reader, host));
    }
}

fn with_imports(files: &Files, main: &Path) -> Vec<Value> {
    let Some(config) = files.toml(main) else { return Vec::new() };
    let imports = array(&config, "imports").filter_map(Value::as_str).flat_map(|pattern| {
        let path = main.with_file_name("").join(pattern);
        match pattern.rsplit_once("*.") {
            Some((_, extension)) => files.list_of(path.with_file_name(""), extension),
            None => vec![path],
        }
    });
    let imports: Vec<_> = imports.filter_map(|path| files.toml(path)).collect();
    [config].into_iter().chain(imports).collect()
}

/// The older `registry.mirrors` and `registry.configs` tables.
fn read_tables(reader: &mut Reader<'_>, registry: &Value, origin: &str) {
    let roots = |reader: &Reader<'_>, url: &str| {
        let host = url.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or(url);
        let setting = |key| at(registry, &["configs", host, "tls", key]);
        match setting("insecure_skip_verify").and_then(Value::as_bool) {
            Some(true) => Roots::Unchecked,
            _ => reader.roots(setting("ca_file").and_then(Value::as_str).map(PathBuf::from)),
        }
    };
    for (name, mirror) in entries(registry, "mirrors") {
        let urls = array(mirror, "endpoint").filter_map(Value::as_str);
        let hosts = urls.map(|url| (url, roots(reader, url))).collect();
        add_hosts(reader, name, hosts, (None, roots(reader, name)), origin);
    }
    for (name, _) in entries(registry, "configs") {
        add_hosts(reader, name, Vec::new(), (None, roots(reader, name)), origin);
    }
}

fn read_host_folder(reader: &mut Reader<'_>, folder: &Path) {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    // `host_5000_` is another spelling of `host:5000`.
    let port = name.strip_suffix('_').and_then(|name| name.rsplit_once('_'));
    let name = port.map_or_else(|| name.to_string(), |(host, port)| format!("{host}:{port}"));
    let path = folder.join("hosts.toml");
    reader.must_read(&path);
    let Some(config) = reader.invocation.files.toml(&path) else {
        return reader.add_certificates(folder, &name);
    };
    let roots = |host: &Value| match host.get("skip_verify").and_then(Value::as_bool) {
        Some(true) => Roots::Unchecked,
        _ => {
            let files =
                host.get("ca").into_iter().chain(array(host, "ca")).filter_map(Value::as_str);
            reader.roots(files.map(|file| folder.join(file)))
        }
    };
    let hosts = entries(&config, "host").map(|(url, host)| (url.as_str(), roots(host))).collect();
    let server = (config.get("server").and_then(Value::as_str), roots(&config));
    let known = reader.endpoints.len();
    add_hosts(reader, &name, hosts, server, &path.to_string_lossy());
    // containerd 1.6 ignores a file with no `host` table, so we cannot tell what is spoken.
    if config.get("host").is_none() {
        reader.endpoints[known..].iter_mut().for_each(|it| it.protocol = Protocol::Unknown);
    }
}

/// Adds the hosts that are tried first for the registry `name`, then the server that is tried last.
fn add_hosts(
    reader: &mut Reader<'_>,
    name: &str,
    hosts: Vec<(&str, Roots)>,
    (server, roots): (Option<&str>, Roots),
    origin: &str,
) {
    let is_wildcard = name == "_default" || name == "*";
    let own = reader.runtime.registry(name, origin).filter(|_| !is_wildcard);
    let named = |endpoint| Endpoint { name: Some(name.to_owned()), ..endpoint };
    let default = own.as_ref().map(|own| own.authority.to_string());
    let last =
        server.or(default.as_deref()).and_then(|url| reader.runtime.server(url, roots, origin));
    for (url, roots) in hosts {
        let Some(host) = reader.runtime.server(url, roots, origin) else { continue };
        // A host is often listed only to give the registry itself a scheme or an authority.
        let is_itself = host.name.as_deref() == Some(name)
            || last.as_ref().is_some_and(|last| last.is_same_as(&host));
        reader.endpoints.push(match is_itself {
            true if is_wildcard => host,
            true => named(host),
            false => Endpoint { is_mirror: true, ..host },
        });
    }
    reader.endpoints.extend(last.map(|last| if is_wildcard { last } else { named(last) }));
}

fn at<'a>(table: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(table, |table, key| table.get(key))
}

fn entries<'a>(
    table: &'a Value,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    table.get(key).and_then(Value::as_table).into_iter().flatten()
}
