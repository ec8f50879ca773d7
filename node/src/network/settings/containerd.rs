//! containerd's `config.toml`, of any version.
//!
//! What a setting means depends on containerd's release, which the file does not tell.

use std::path::{Path, PathBuf};

use firstfault_host::containerd::config_files;
use toml::Value;

use super::hosts::{self, Certainty, Host};
use super::runtime::{Reader, array, entries};
use crate::network::endpoint::Roots;
use crate::network::pulls::registry_host;

const PLUGINS: [&str; 3] = ["cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"];
/// The `config_path` of containerd 2.2 and later, when neither it nor `mirrors` is set.
const DEFAULT_CONFIG_PATH: &str = "/etc/containerd/certs.d:/etc/docker/certs.d";

pub(super) fn read(reader: &mut Reader<'_>) {
    let invocation = reader.invocation;
    let named = invocation.flag("c").or(invocation.file("config"));
    let main = named.unwrap_or("/etc/containerd/config.toml");
    let configs = with_imports(reader, Path::new(main));
    if named.is_some() && configs.is_empty() {
        reader.runtime.mark_unknown();
    }
    let plugins = configs.iter().filter_map(|config| config.get("plugins"));
    let sections: Vec<_> =
        plugins.flat_map(|all| PLUGINS.map(|name| all.get(name))).flatten().collect();
    let last = |path: &[&str]| sections.iter().rev().find_map(|section| text(section, path));

    let sandbox = last(&["pinned_images", "sandbox"]).or(last(&["sandbox_image"]));
    reader.runtime.sandbox_image = sandbox.map(Into::into);

    // Only containerd 2 reads config version 3 and later.
    let is_release_2 =
        configs.iter().any(|it| it.get("version").and_then(Value::as_integer) > Some(2));
    let setting = ["registry", "config_path"];
    if let Some(folders) = last(&setting) {
        // From 2.1, pulls go through the transfer service, which may take a list for one folder.
        let is_list = folders.contains(':');
        // Before 2.0, an imported file's section replaces the whole section.
        let may_be_replaced =
            !is_release_2 && sections.last().and_then(|it| text(it, &setting)).is_none();
        let certainty = Certainty { is_read: !is_list && !may_be_replaced, is_release_2 };
        return hosts::read(reader, folders, certainty);
    }
    let registries: Vec<_> = sections.iter().filter_map(|it| it.get("registry")).collect();
    for registry in &registries {
        read_tables(reader, registry, main);
    }
    if registries.iter().all(|registry| entries(registry, "mirrors").next().is_none()) {
        hosts::read(reader, DEFAULT_CONFIG_PATH, Certainty { is_read: false, is_release_2 });
    }
}

/// The file at `main` and all that it imports, in the order in which they apply.
fn with_imports(reader: &mut Reader<'_>, main: &Path) -> Vec<Value> {
    let files = &reader.invocation.files;
    let paths = config_files(files, main, |folder| reader.must_read(folder));
    paths.iter().for_each(|path| reader.must_read(path));
    paths.iter().filter_map(|path| files.toml(path)).collect()
}

/// The older `registry.mirrors` and `registry.configs` tables.
fn read_tables(reader: &mut Reader<'_>, registry: &Value, origin: &str) {
    let host = |reader: &Reader<'_>, url: Option<&str>, name: &str| {
        let to = url.unwrap_or(registry_host(name));
        let to = to.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or(to);
        let setting = |key| at(registry, &["configs", to, "tls", key]);
        let roots = match setting("insecure_skip_verify").and_then(Value::as_bool) {
            Some(true) => Roots::Unchecked,
            _ => {
                reader.roots(text(registry, &["configs", to, "tls", "ca_file"]).map(PathBuf::from))
            }
        };
        Host { url: url.map(Into::into), roots, tries_https_first: false }
    };
    let mirrors = entries(registry, "mirrors").map(|(name, mirror)| (name, Some(mirror)));
    for (name, mirror) in mirrors.chain(entries(registry, "configs").map(|(name, _)| (name, None)))
    {
        let urls =
            mirror.into_iter().flat_map(|it| array(it, "endpoint")).filter_map(Value::as_str);
        let first: Vec<_> = urls.map(|url| host(reader, Some(url), name)).collect();
        let (last, name) = (host(reader, None, name), Some(name.as_str()).filter(|it| *it != "*"));
        let found = hosts::endpoints(&reader.runtime, name, &first, &last, origin);
        reader.runtime.add_mirrors(name, &found);
        reader.endpoints.extend(found);
    }
}

fn at<'a>(table: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(table, |table, key| table.get(key))
}

/// A setting, unless it is empty.
fn text<'a>(table: &'a Value, path: &[&str]) -> Option<&'a str> {
    at(table, path)?.as_str().filter(|text| !text.is_empty())
}
