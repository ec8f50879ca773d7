//! The names in `/etc/hosts`.

use std::net::IpAddr;

use firstfault_host::Files;

pub(super) const PATH: &str = "/etc/hosts";

/// The text of `/etc/hosts`.
#[derive(Debug, Default)]
pub struct Hosts(String);

impl Hosts {
    /// It is empty if the file cannot be read.
    pub fn read(files: &Files) -> Self {
        Self(String::from_utf8_lossy(&files.bytes(PATH).unwrap_or_default()).into_owned())
    }

    /// The addresses that it gives the name `host`, in its order.
    pub fn addresses(&self, host: &str) -> Vec<IpAddr> {
        let address = |line: &str| {
            let mut words = line.split('#').next()?.split_ascii_whitespace();
            let ip = words.next()?;
            words.any(|name| name.eq_ignore_ascii_case(host)).then(|| ip.parse().ok())?
        };
        self.0.lines().filter_map(address).collect()
    }
}
