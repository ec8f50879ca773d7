//! The name servers that a node asks.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr};

use firstfault_host::Files;

pub(super) const PATH: &str = "/etc/resolv.conf";
/// Where systemd-resolved lists the servers that it asks.
pub(super) const UPSTREAM_PATH: &str = "/run/systemd/resolve/resolv.conf";
pub(super) const PORT: u16 = 53;
const STUB: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 53));
/// Resolvers ignore any more.
const MOST_SERVERS: usize = 3;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct ResolvConf {
    pub(super) is_missing: bool,
    /// How many servers it lists, with those that we cannot ask, such as `fe80::1%eth0`.
    pub(super) listed: usize,
    pub(super) servers: Vec<IpAddr>,
    /// The servers behind systemd-resolved, if that is the only one.
    pub(super) upstream: Vec<IpAddr>,
}

impl ResolvConf {
    /// `None` if we cannot see it, as in a pod.
    pub(super) fn read(files: &Files) -> Option<Self> {
        let mut settings = match files.bytes(PATH) {
            Ok(bytes) => Self::parse(&bytes),
            Err(error) if error.kind() == ErrorKind::NotFound && files.is_whole() => {
                Self { is_missing: true, ..Self::default() }
            }
            Err(_) => return None,
        };
        if settings.has_stub() {
            settings.upstream =
                Self::parse(&files.bytes(UPSTREAM_PATH).unwrap_or_default()).servers;
        }
        Some(settings)
    }

    fn parse(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let server = |line| {
            let mut words = str::split(line, ['#', ';']).next()?.split_ascii_whitespace();
            words.next().filter(|word| word.trim_start_matches('\u{feff}') == "nameserver")?;
            words.next().filter(|word| word.contains('%') || word.parse::<IpAddr>().is_ok())
        };
        let listed: Vec<_> = text.lines().filter_map(server).take(MOST_SERVERS).collect();
        let servers = listed.iter().filter_map(|word| word.parse().ok()).collect();
        Self { listed: listed.len(), servers, ..Self::default() }
    }

    pub(super) fn has_stub(&self) -> bool {
        self.servers == [STUB]
    }

    pub(super) fn remote_servers(&self) -> impl Iterator<Item = IpAddr> {
        self.servers.iter().chain(&self.upstream).copied().filter(|ip| !ip.is_loopback())
    }
}
