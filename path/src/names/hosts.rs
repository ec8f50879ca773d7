//! The names in `/etc/hosts`.

use std::net::IpAddr;

use firstfault_host::Files;

pub(crate) const PATH: &str = "/etc/hosts";

/// The addresses that `/etc/hosts` gives the name `host`, in its order.
pub fn addresses_in_hosts(files: &Files, host: &str) -> Vec<IpAddr> {
    addresses(&String::from_utf8_lossy(&files.bytes(PATH).unwrap_or_default()), host)
}

fn addresses(text: &str, host: &str) -> Vec<IpAddr> {
    let address = |line: &str| {
        let mut words = line.split('#').next()?.split_ascii_whitespace();
        let ip = words.next()?;
        words.any(|name| name.eq_ignore_ascii_case(host)).then(|| ip.parse().ok())?
    };
    text.lines().filter_map(address).collect()
}
