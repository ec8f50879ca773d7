//! The container runtime's settings, as far as the kubelet must agree with them.

use std::path::{Path, PathBuf};

use firstfault_host::{Invocation, containerd};
use toml::Value;

use super::bad_file::BadFile;
use super::cache::Reader;
use super::cgroups::Driver;
use super::release;
use super::tracked::Parsed;

pub(super) const CONTAINERD: &str = "containerd";
const CRIO: &str = "crio";
/// The section of containerd's config that holds the runtimes, in versions 1, 2 and 3.
const SECTIONS: [&str; 3] = ["cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"];

/// `None` is what cannot be told.
#[derive(Debug, Clone, Default)]
pub(super) struct Runtime {
    pub(super) driver: Option<Driver>,
    /// Whether it tells its cgroup driver to a kubelet that asks.
    pub(super) tells_driver: Option<bool>,
}

impl Runtime {
    pub(super) fn read(runtime: &Invocation, reader: &mut Reader<'_>) -> Parsed<Self> {
        let read = match runtime.program.component {
            CONTAINERD => of_containerd(runtime, reader),
            CRIO => of_crio(runtime, reader),
            _ => Err(None),
        };
        Parsed { settings: read.clone().unwrap_or_default(), bad_file: read.err().flatten() }
    }
}

type Read<T> = Result<T, Option<BadFile>>;

fn of_containerd(runtime: &Invocation, reader: &mut Reader<'_>) -> Read<Runtime> {
    let named = runtime.flag("c").or(runtime.flag("config"));
    let main = Path::new(named.unwrap_or("/etc/containerd/config.toml"));
    let (files, mut configs) = (reader.files, Vec::new());
    let paths = containerd::config_files(files, main, |folder| _ = reader.track(folder));
    for path in &paths {
        match table(reader, path) {
            // With no file in the usual place, it runs on its defaults.
            Err(_) if named.is_none() && is_absent(reader, path) => {}
            config => configs.push(config?),
        }
    }
    if !files.is_whole() && configs.iter().any(|it| at(it, &["imports"]).is_some_and(has_items)) {
        return Err(None);
    }
    let sections = configs.iter().flat_map(|it| SECTIONS.map(|name| at(it, &["plugins", name])));
    let sections: Vec<_> = sections.flatten().collect();
    let last = |path: &[&str]| sections.iter().rev().find_map(|section| at(section, path));
    let name = last(&["containerd", "default_runtime_name"]).and_then(Value::as_str);
    let handler =
        |keys: &[&str]| last(&[&["containerd", "runtimes", name.unwrap_or("runc")], keys].concat());
    let is_runc =
        handler(&["runtime_type"]).and_then(Value::as_str).is_none_or(|it| it.contains(".runc."));
    let switches = [handler(&["options", "SystemdCgroup"]), last(&["systemd_cgroup"])];
    let is_systemd = switches.into_iter().flatten().any(|it| it.as_bool() == Some(true));
    let driver = if is_systemd { Driver::Systemd } else { Driver::Cgroupfs };
    let major = runtime.arguments.first().and_then(|path| release::major_version(reader, path));
    Ok(Runtime { driver: is_runc.then_some(driver), tells_driver: major.map(|major| major >= 2) })
}

fn of_crio(runtime: &Invocation, reader: &mut Reader<'_>) -> Read<Runtime> {
    if !reader.files.is_whole() {
        return Err(None);
    }
    let main = PathBuf::from(runtime.flag("config").unwrap_or("/etc/crio/crio.conf"));
    let mut paths = Vec::from_iter(reader.track(&main).map(|_| main));
    paths.extend(reader.list(runtime.flag("config-dir").unwrap_or("/etc/crio/crio.conf.d")));
    let configs: Vec<_> = paths.iter().map(|path| table(reader, path)).collect::<Read<_>>()?;
    let mut set = configs.iter().filter_map(|it| at(it, &["crio", "runtime", "cgroup_manager"]));
    let name = runtime.flag("cgroup-manager").or_else(|| set.next_back()?.as_str());
    // Its releases follow the kubelet's, so it can tell any kubelet that asks.
    Ok(Runtime {
        driver: name.map_or(Some(Driver::Systemd), Driver::named),
        tells_driver: Some(true),
    })
}

fn table(reader: &mut Reader<'_>, path: &Path) -> Read<Value> {
    let text = reader.text(path).ok_or_else(|| BadFile::missing(reader, path))?;
    text.parse().map(Value::Table).map_err(|error: toml::de::Error| {
        // Only the place and the reason: the line itself may hold a registry's password.
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        Some(BadFile::unparsable(path, format!("{} at line {line}", error.message())))
    })
}

fn is_absent(reader: &Reader<'_>, path: &Path) -> bool {
    let is_absent = |error: std::io::Error| error.kind() == std::io::ErrorKind::NotFound;
    reader.files.is_whole() && reader.files.bytes(path).is_err_and(is_absent)
}

fn has_items(list: &Value) -> bool {
    list.as_array().is_some_and(|items| !items.is_empty())
}

fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key))
}
