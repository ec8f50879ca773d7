//! Components that run now, but that the next boot will not start.

use std::collections::BTreeMap;

use firstfault_anatomy::{InitiatorKind, Setup};

use super::boot::Boot;
use super::cache::{Cached, Reader};
use super::exists;
use super::tracked::own_unit;
use crate::{Condition, Machine};

const FOLDERS: [&str; 3] =
    ["/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];

type Services = BTreeMap<&'static str, String>;

#[derive(Default)]
pub(super) struct Units {
    /// The service of each component. Kept while it is down, so that a restart ends no warning.
    services: Services,
    disabled: Cached<Services, Services>,
}

impl Units {
    /// `runtime` is the one that the kubelet uses. Any other is not the cluster's concern.
    pub(super) fn look(
        &mut self,
        machine: &Machine,
        runtime: Option<&str>,
        boot: &mut Boot,
    ) -> Vec<Condition> {
        let inventory = machine.inventory();
        self.services.retain(|component, _| inventory.get(component).is_some());
        for running in &inventory.running {
            let program = running.program;
            if program.kind != InitiatorKind::Runtime || runtime == Some(program.component) {
                self.services.extend(own_unit(running).map(|it| (program.component, it.into())));
            }
        }
        let services = &self.services;
        let disabled =
            self.disabled.get(&machine.files, services.clone(), |it| disabled(it, services));
        let lost = |(component, service): (&&str, &String)| {
            let unit = format!("{service}.service");
            let is_started = boot.sees_to(machine, Setup::Units, &unit)
                || boot.mentions(machine, &format!("start {service}"));
            let text = format!("{unit} is not enabled");
            (!is_started)
                .then(|| Condition::new("host.unit-not-enabled", &unit, text).of(component))
        };
        disabled.iter().filter_map(lost).collect()
    }
}

/// Those of `services` that have a unit file, which no other unit has a link to.
fn disabled(reader: &mut Reader<'_>, services: &Services) -> Services {
    if !reader.files.is_whole() {
        return Services::new();
    }
    let is_disabled = |(_, service): &(&str, String)| {
        let unit = format!("{service}.service");
        let names = [unit.clone(), format!("{service}.socket")];
        FOLDERS.iter().any(|folder| exists(reader.files, format!("{folder}/{unit}")))
            && !FOLDERS.iter().any(|folder| is_wanted(reader, folder, &names))
    };
    services.clone().into_iter().filter(is_disabled).collect()
}

fn is_wanted(reader: &mut Reader<'_>, folder: &str, names: &[String]) -> bool {
    let kinds = ["wants", "requires", "upholds"];
    let mut lists = reader.list(folder);
    lists.retain(|path| path.extension().is_some_and(|it| kinds.iter().any(|kind| it == *kind)));
    // While it is enabled, only the folder with its link is looked at again.
    let has_link =
        |list: &&std::path::PathBuf| names.iter().any(|it| exists(reader.files, list.join(it)));
    let found = lists.iter().find(has_link);
    found.map_or(&lists[..], std::slice::from_ref).iter().for_each(|list| _ = reader.track(list));
    found.is_some()
}
