//! Tells an address that no machine holds from one behind a firewall. A connect fails alike on both.

use std::net::IpAddr;

/// The flags of an entry whose requests have had no reply.
const INCOMPLETE: &str = "0x0";

/// What the kernel's ARP table shows just after a connect to `ip` has failed, if anything.
pub(super) fn finding(ip: IpAddr) -> Option<String> {
    let table = std::fs::read_to_string("/proc/thread-self/net/arp").ok()?;
    is_unanswered(&table, ip).then(|| {
        format!("No machine on the local network holds the address {ip}: ARP gets no reply.")
    })
}

fn is_unanswered(table: &str, ip: IpAddr) -> bool {
    let flags = table.lines().filter_map(|row| {
        let mut columns = row.split_whitespace();
        columns.next().filter(|address| address.parse() == Ok(ip))?;
        columns.nth(1)
    });
    // An address has an entry for each interface that it was looked for on.
    flags.map(|flags| flags == INCOMPLETE).reduce(|all, one| all && one).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_was_asked_for_in_vain_is_unanswered() {
        let table = "IP address  HW type  Flags  HW address         Mask  Device\n\
                     192.0.2.1   0x1      0x2    02:00:00:00:00:01  *     eth0\n\
                     192.0.2.1   0x1      0x0    00:00:00:00:00:00  *     eth1\n\
                     192.0.2.10  0x1      0x0    00:00:00:00:00:00  *     eth0\n";
        let is_unanswered = |ip: &str| is_unanswered(table, ip.parse().unwrap());
        assert!(is_unanswered("192.0.2.10"));
        assert!(!is_unanswered("192.0.2.1"));
        assert!(!is_unanswered("198.51.100.1"), "it is behind a router");
    }
}
