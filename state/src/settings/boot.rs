//! What else sets a machine up at each boot: its distribution, and its owner's units and scripts.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use firstfault_anatomy::{Setup, anatomy};

use super::cache::{Cached, Reader};
use super::lines;
use crate::Machine;

const UNITS: &str = "/etc/systemd/system";
const SCRIPTS: [&str; 6] = [
    "/etc/rc.local",
    "/etc/rc.d/rc.local",
    "/etc/crontab",
    "/etc/ufw/sysctl.conf",
    "/var/spool/cron/root",
    "/var/spool/cron/crontabs/root",
];
const SCRIPT_FOLDERS: [&str; 2] = ["/etc/cron.d", "/etc/sysconfig/modules"];
/// The lines of a unit that make something happen begin so.
const ACTING_KEYS: [&str; 5] = ["Exec", "Wants", "Requires", "BindsTo", "Upholds"];
const LARGEST_SCRIPT: u64 = 64 << 10;

/// Says whether something looks after a setting at each boot. In doubt it says yes.
#[derive(Default)]
pub(super) struct Boot(Cached<String>);

impl Boot {
    /// Whether a component or a distribution sees to `setup`, or what runs at boot names `word`.
    pub(super) fn sees_to(&mut self, machine: &Machine, setup: Setup, word: &str) -> bool {
        let inventory = machine.inventory();
        let mut layouts = anatomy().layouts().filter(|(_, it)| it.sets_up.contains(&setup));
        let signs = |owner| anatomy().distributions.get(owner).into_iter().flat_map(|it| &it.signs);
        let arguments = || inventory.all().flat_map(|it| &it.arguments);
        let commands = self.0.get(&machine.files, (), read);
        let shows =
            |sign: &String| commands.contains(sign) || arguments().any(|it| it.contains(sign));
        commands.contains(word)
            || layouts.any(|(owner, _)| inventory.get(owner).is_some() || signs(owner).any(shows))
    }

    pub(super) fn mentions(&mut self, machine: &Machine, word: &str) -> bool {
        self.0.get(&machine.files, (), read).contains(word)
    }
}

/// The names and commands of enabled units and their drop-ins, and the lines of cron, of `rc.local`
/// and of the scripts that any of these run.
fn read(reader: &mut Reader<'_>) -> String {
    let is_folder = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "wants" || it == "requires" || it == "d")
    };
    let folders: Vec<_> = reader.list(UNITS).into_iter().filter(is_folder).collect();
    let units: Vec<_> = folders.iter().flat_map(|folder| reader.list(folder)).collect();
    let mut scripts: Vec<_> = SCRIPT_FOLDERS.iter().flat_map(|it| reader.list(it)).collect();
    scripts.extend(SCRIPTS.map(PathBuf::from));

    let mut commands = Vec::new();
    for unit in units {
        commands.extend(unit.file_name().map(|name| name.to_string_lossy().into_owned()));
        let text = reader.text(unit).unwrap_or_default().replace("\\\n", " ");
        let acts = |line: &&str| ACTING_KEYS.iter().any(|key| line.starts_with(key));
        commands.extend(lines(&text).filter(acts).map(str::to_owned));
    }
    for script in scripts {
        commands.extend(lines(&reader.text(script).unwrap_or_default()).map(str::to_owned));
    }
    let words = commands.iter().flat_map(|line| line.split([' ', '\t', '=', '"', '\'', ';']));
    let called = words.map(|word| word.trim_start_matches(['-', '+', '!', '@']));
    let called: Vec<_> = called.filter_map(|word| script(reader, Path::new(word))).collect();
    commands.extend(called.iter().flat_map(|text| lines(text)).map(str::to_owned));
    commands.join("\n")
}

fn script(reader: &mut Reader<'_>, path: &Path) -> Option<String> {
    // Reading one of the kernel's files, or a device, can take something out of it.
    let is_on_disk = ["/etc", "/usr", "/opt", "/root"].iter().any(|it| path.starts_with(it));
    let file = is_on_disk.then(|| reader.files.outside(path).metadata().ok())??;
    // A command's arguments may name a key, which is not executable.
    if file.len() > LARGEST_SCRIPT || file.mode() & 0o111 == 0 {
        return None;
    }
    reader.text(path).filter(|text| text.starts_with("#!"))
}
