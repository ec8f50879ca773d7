//! Whether a sysctl or a module that is right now will be right after a reboot.

use firstfault_anatomy::Setup;

use super::boot::Boot;
use super::cache::{Cached, Reader};
use super::sysctl::BootSysctls;
use super::{exists, kernel_argument, lines};
use crate::{Condition, Machine};

/// The only module that a node needs and that the kernel does not load on first use.
pub(super) const MODULE: &str = "br_netfilter";

#[derive(Default)]
pub(super) struct Persistence {
    sysctls: BootSysctls,
    is_module_listed: Cached<bool>,
    boot: Boot,
}

impl Persistence {
    /// A warning if the switch `name`, which is on, will be off. With `is_default`, it comes on by
    /// itself unless a file turns it off.
    pub(super) fn sysctl(
        &mut self,
        machine: &Machine,
        name: &str,
        setup: Setup,
        is_default: bool,
    ) -> Option<Condition> {
        let lost = |text| Condition::new("host.sysctl-not-persistent", name, text);
        let found = match self.sysctls.get(machine, name) {
            Some(line) if line.is_on => return None,
            Some(line) => {
                let file = line.file.display();
                lost(format!("{name} = 1, but {file} sets it to 0")).with("file", file)
            }
            None if is_default => return None,
            None if kernel_argument(machine, &format!("sysctl.{name}")).is_some() => return None,
            None => lost(format!("{name} = 1, but no file in sysctl.d sets it")),
        };
        let word = name.rsplit('.').next()?;
        (machine.files.is_whole() && !self.boot.sees_to(machine, setup, word)).then_some(found)
    }

    /// `found`, with the file that turns `name` off, if there is one.
    pub(super) fn blame(&mut self, machine: &Machine, name: &str, found: Condition) -> Condition {
        match self.sysctls.get(machine, name) {
            Some(line) if !line.is_on => found.with("file", line.file.display()),
            _ => found,
        }
    }

    /// A warning if nothing will load [`MODULE`] again.
    pub(super) fn module(&mut self, machine: &Machine) -> Option<Condition> {
        // One that is built in has no such file.
        let is_lost = exists(&machine.kernel, format!("/sys/module/{MODULE}/initstate"))
            && machine.files.is_whole()
            && !self.is_module_listed.get(&machine.files, (), |it| is_listed(machine, it))
            && !self.boot.sees_to(machine, Setup::BridgeNetfilter, MODULE);
        let text = format!("{MODULE} is loaded, but no file in modules-load.d lists it");
        is_lost.then(|| Condition::new("host.module-not-persistent", MODULE, text))
    }
}

fn is_listed(machine: &Machine, reader: &mut Reader<'_>) -> bool {
    let mut paths = reader.drop_ins("modules-load.d");
    paths.push("/etc/modules".into());
    let mut lists: Vec<_> = paths.iter().filter_map(|path| reader.text(path)).collect();
    let names = ["modules_load", "modules-load"];
    lists.extend(names.iter().filter_map(|name| kernel_argument(machine, name)));
    let mut modules = lists.iter().flat_map(|it| lines(it)).flat_map(|it| it.split([' ', ',']));
    modules.any(|module| module.replace('-', "_") == MODULE)
}
