//! Packages that a cluster stands on, from the logs of dpkg and dnf.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use firstfault_anatomy::anatomy;
use firstfault_catalog::signal;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::Change;

type Parser = fn(&str) -> Option<Change>;

const LOGS: [(&str, Parser); 2] = [("var/log/dpkg.log", dpkg), ("var/log/dnf.rpm.log", dnf)];
const MOST_BYTES: u64 = 256 << 10;

/// How far each log has been read.
#[derive(Default)]
pub(super) struct Packages([u64; LOGS.len()]);

impl Packages {
    pub(super) fn poll(&mut self, root: &Path) -> Vec<Change> {
        let mut changes = Vec::new();
        for ((log, parse), offset) in LOGS.iter().zip(&mut self.0) {
            changes.extend(
                new_lines(&root.join(log), offset).unwrap_or_default().lines().filter_map(parse),
            );
        }
        changes.retain(|change| is_relevant(&change.subject));
        changes
    }
}

/// Whether a cluster stands on the package of this name.
pub(super) fn is_relevant(package: &str) -> bool {
    anatomy().all(|layout| &layout.packages).any(|start| package.starts_with(start))
}

fn new_lines(path: &Path, offset: &mut u64) -> Option<String> {
    let size = fs::metadata(path).ok().map(|file| file.len()).filter(|size| size != offset)?;
    let was_rotated = size < *offset;
    let start = if was_rotated { 0 } else { *offset }.max(size.saturating_sub(MOST_BYTES));
    let mut bytes = vec![0; usize::try_from(size - start).ok()?];
    File::open(path).ok()?.read_exact_at(&mut bytes, start).ok()?;
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    *offset = start + bytes.len() as u64;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// `2030-01-02 03:04:05 upgrade NAME:ARCH OLD NEW`, in local time.
fn dpkg(line: &str) -> Option<Change> {
    let [date, time, action, package, old, new] = line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let what = match action {
        "upgrade" => format!("went from {old} to {new}"),
        "install" => format!("{new} was installed"),
        "remove" => "was removed".to_owned(),
        _ => return None,
    };
    let time = format!("{date}T{time}").parse::<DateTime>().ok()?;
    Some(change(package.split(':').next()?, &what, TimeZone::system().to_timestamp(time).ok()?))
}

/// `2030-01-02T03:04:05+0000 SUBDEBUG Upgrade: NAME-VERSION-RELEASE.ARCH`
fn dnf(line: &str) -> Option<Change> {
    let [time, _, action, package] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    let (package, _architecture) = package.rsplit_once('.')?;
    let name = package.rsplitn(3, '-').nth(2)?;
    let version = &package[name.len() + 1..];
    let what = match action {
        "Upgrade:" => format!("was upgraded to {version}"),
        "Downgrade:" => format!("was downgraded to {version}"),
        "Installed:" => format!("{version} was installed"),
        "Erase:" => "was removed".to_owned(),
        _ => return None,
    };
    Some(change(name, &what, time.parse().ok()?))
}

fn change(package: &str, what: &str, time: Timestamp) -> Change {
    let text = format!("package {package} {what}");
    Change { name: signal::PACKAGE_CHANGED.into(), subject: package.to_owned(), time, text }
}
