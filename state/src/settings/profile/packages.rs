//! The versions of the packages that a cluster stands on, from dpkg's database.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use firstfault_anatomy::anatomy;
use firstfault_model::{Profile, attribute};

use crate::settings::cache::Reader;

const DATABASE: &str = "/var/lib/dpkg/status";
const MOST_BYTES: u64 = 32 << 20;

pub(super) fn read(reader: &mut Reader<'_>) -> Profile {
    let mut packages = Profile::new();
    let file = reader.track(DATABASE).and_then(|_| File::open(reader.files.outside(DATABASE)).ok());
    let Some(file) = file else { return packages };
    let (mut name, mut is_installed) = (None, false);
    for line in BufReader::new(file.take(MOST_BYTES)).split(b'\n').map_while(Result::ok) {
        match str::from_utf8(&line).unwrap_or_default().split_once(": ") {
            Some(("Package", package)) => name = is_relevant(package).then(|| package.to_owned()),
            // In the middle of an upgrade it is unpacked, or half configured.
            Some(("Status", status)) => is_installed = !status.ends_with("config-files"),
            Some(("Version", version)) if is_installed => packages.extend(
                name.take().map(|name| (format!("{}{name}", attribute::PACKAGE), version.into())),
            ),
            _ => {}
        }
    }
    packages
}

/// A package with a version in its name, as a kernel's has, cannot be compared by that name.
fn is_relevant(package: &str) -> bool {
    let has_version = package.split('-').any(|part| part.starts_with(|c: char| c.is_ascii_digit()));
    !has_version && anatomy().all(|layout| &layout.packages).any(|start| package.starts_with(start))
}
