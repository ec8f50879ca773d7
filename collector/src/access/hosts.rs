//! The names by which agents may know this machine.

use std::fs;
use std::net::{IpAddr, Ipv6Addr};

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}

/// This machine's name, then its addresses, then loopback's.
pub fn own_names() -> Vec<String> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let addresses = addresses(&read("/proc/net/fib_trie"), &read("/proc/net/if_inet6"));
    let mut names = vec![host_name()];
    names.extend(addresses.iter().map(IpAddr::to_string));
    names.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
    names
}

fn addresses(fib_trie: &str, if_inet6: &str) -> Vec<IpAddr> {
    // An address is on the line before the one that calls it local.
    let pairs = fib_trie.lines().zip(fib_trie.lines().skip(1));
    let v4 = pairs
        .filter(|(_, kind)| kind.trim() == "/32 host LOCAL")
        .filter_map(|(address, _)| address.rsplit(' ').next()?.parse().ok());
    let v6 = if_inet6
        .lines()
        .filter_map(|line| u128::from_str_radix(line.get(..32)?, 16).ok().map(Ipv6Addr::from))
        .filter(|address| !address.is_unicast_link_local());
    let mut addresses: Vec<_> =
        v4.chain(v6.map(IpAddr::V6)).filter(|ip| !ip.is_loopback()).collect();
    addresses.sort();
    addresses.dedup();
    addresses
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_addresses_that_others_can_dial_are_found() {
        let v4 = "  |-- 192.0.2.0\n     /24 link UNICAST\n  |-- 192.0.2.7\n     /32 host LOCAL\n  \
                  |-- 127.0.0.1\n     /32 host LOCAL\n";
        let v6 = "fe800000000000000000000000000001 02 40 20 80 eth0\n\
                  20010db8000000000000000000000007 02 40 00 80 eth0\n";
        assert_eq!(format!("{:?}", super::addresses(v4, v6)), "[192.0.2.7, 2001:db8::7]");
    }
}
