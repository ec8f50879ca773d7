//! Swap, where the kubelet refuses it: on now, or on again after a reboot.

use super::boot::Boot;
use super::cache::{Cached, Reader};
use super::kubelet::{KUBELET, Kubelet};
use super::tracked::Seen;
use super::{kernel_argument, lines};
use crate::{Condition, Machine};

const FSTAB: &str = "/etc/fstab";

#[derive(Default)]
pub(super) struct Swap {
    at_boot: Cached<Option<String>>,
}

impl Swap {
    pub(super) fn look(
        &mut self,
        machine: &Machine,
        kubelet: &Seen<Kubelet>,
        boot: &mut Boot,
    ) -> Option<Condition> {
        kubelet.next.refuses_swap.filter(|refuses| *refuses)?;
        let swaps = machine.kernel.text("/proc/swaps").unwrap_or_default();
        let active = swaps.lines().skip(1).find_map(|line| line.split_whitespace().next());
        let (cause, subject, device, text) = match active {
            Some(device) => {
                let cause =
                    if kubelet.is_up { "kubelet.swap-at-restart" } else { "kubelet.swap-enabled" };
                (cause, "swap", device, format!("swap is on at {device}, and failSwapOn is true"))
            }
            None => {
                let read = |reader: &mut Reader<'_>| at_boot(machine, reader);
                let device = self.at_boot.get(&machine.files, (), read).as_deref()?;
                if boot.mentions(machine, "swapoff") {
                    return None;
                }
                let text = format!("swap is off, but {FSTAB} lists {device}");
                ("kubelet.swap-at-reboot", FSTAB, device, text)
            }
        };
        Some(Condition::new(cause, subject, text).of(KUBELET).with("device", device))
    }
}

/// The first swap device that the next boot turns on.
fn at_boot(machine: &Machine, reader: &mut Reader<'_>) -> Option<String> {
    let is_off = |value: String| ["0", "no", "false", "off"].contains(&value.as_str());
    if kernel_argument(machine, "systemd.swap").is_some_and(is_off) {
        return None;
    }
    let fstab = reader.text(FSTAB)?;
    let mut devices = lines(&fstab).filter_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let is_manual = fields.get(3).is_some_and(|it| it.split(',').any(|it| it == "noauto"));
        (fields.get(2) == Some(&"swap") && !is_manual).then(|| fields[0])
    });
    let comes_on = |device: &&str| {
        let path = device_path(device);
        // The agent's unit hides devices and home folders, so only another file can be seen gone.
        let is_hidden =
            ["/dev/", "/home/", "/root/", "/var/lib/"].iter().any(|it| path.starts_with(it));
        (is_hidden || reader.track(&path).is_some())
            && !is_masked(reader, "swap.target")
            && !is_masked(reader, &unit_name(&path))
    };
    devices.find(comes_on).map(str::to_owned)
}

/// The path of an fstab's first field, such as `UUID=3e6b`.
fn device_path(field: &str) -> String {
    match field.split_once('=').filter(|_| !field.starts_with('/')) {
        Some((tag, value)) => {
            format!("/dev/disk/by-{}/{}", tag.to_lowercase(), value.trim_matches('"'))
        }
        None => field.replace("\\040", " "),
    }
}

/// As `systemd-escape --path --suffix=swap`.
fn unit_name(path: &str) -> String {
    let escape = |(index, byte): (usize, u8)| match byte {
        b'/' => "-".to_owned(),
        b'.' if index > 0 => ".".to_owned(),
        b':' | b'_' => char::from(byte).into(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!("\\x{byte:02x}"),
    };
    path.trim_matches('/').bytes().enumerate().map(escape).chain([".swap".into()]).collect()
}

fn is_masked(reader: &mut Reader<'_>, unit: &str) -> bool {
    const UNITS: &str = "/etc/systemd/system";
    reader.track(UNITS);
    let link = reader.files.outside(format!("{UNITS}/{unit}")).read_link();
    link.is_ok_and(|target| target.ends_with("dev/null"))
}
