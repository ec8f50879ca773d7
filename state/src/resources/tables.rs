//! The kernel's tables that all processes share: pids, open files, connections and neighbours.

use super::{consumers, is_full, number, read};
use crate::{Condition, Machine};

/// How many entries a table has, and the setting that limits them with its value.
type Reading = (u64, &'static str, u64);

struct Table {
    cause: &'static str,
    /// As in the cause's log rules.
    subject: &'static str,
    read: fn(&Machine) -> Option<Reading>,
    consumer: fn(&Machine) -> Option<String>,
}

const TABLES: [Table; 5] = [
    Table {
        cause: "host.pid-limit",
        subject: "pids",
        read: pids,
        consumer: |machine| consumers::of_threads(machine, ""),
    },
    Table {
        cause: "host.file-limit",
        subject: "open files",
        read: files,
        consumer: consumers::of_open_files,
    },
    Table {
        cause: "host.conntrack-full",
        subject: "nf_conntrack",
        read: connections,
        consumer: |_| None,
    },
    Table {
        cause: "host.neighbour-table-full",
        subject: "arp_cache",
        read: |machine| neighbours(machine, "arp_cache", "net.ipv4.neigh.default.gc_thresh3"),
        consumer: |_| None,
    },
    Table {
        cause: "host.neighbour-table-full",
        subject: "ndisc_cache",
        read: |machine| neighbours(machine, "ndisc_cache", "net.ipv6.neigh.default.gc_thresh3"),
        consumer: |_| None,
    },
];

/// The tables that are full. `open` is what held at the last look.
pub(super) fn full(machine: &Machine, open: &[Condition]) -> Vec<Condition> {
    let condition = |table: &Table| {
        let (used, setting, limit) = (table.read)(machine)?;
        let was_full = open.iter().any(|it| it.cause == table.cause && it.subject == table.subject);
        is_full(used, limit, was_full).then(|| {
            let text = format!("{used} are in use, and {setting} is {limit}");
            let mut condition = Condition::new(table.cause, table.subject, text);
            let consumer = if was_full { None } else { (table.consumer)(machine) };
            condition.facts.extend(consumer.map(|it| ("consumer".to_owned(), it)));
            condition.with("used", used).with("setting", setting).with("maximum", limit)
        })
    };
    TABLES.iter().filter_map(condition).collect()
}

fn sysctl(machine: &Machine, name: &str) -> Option<u64> {
    number(machine, format!("/proc/sys/{}", name.replace('.', "/")))
}

fn pids(machine: &Machine) -> Option<Reading> {
    let threads = read(machine, "/proc/loadavg")?.split([' ', '/']).nth(4)?.parse().ok()?;
    let limit = |name| Some((sysctl(machine, name)?, name));
    let limits = ["kernel.pid_max", "kernel.threads-max"].into_iter().filter_map(limit);
    limits.min().map(|(limit, name)| (threads, name, limit))
}

fn files(machine: &Machine) -> Option<Reading> {
    let text = read(machine, "/proc/sys/fs/file-nr")?;
    let mut numbers = text.split_whitespace().filter_map(|it| it.parse().ok());
    Some((numbers.next()?, "fs.file-max", numbers.nth(1)?))
}

fn connections(machine: &Machine) -> Option<Reading> {
    let (count, limit) = ("net.netfilter.nf_conntrack_count", "net.netfilter.nf_conntrack_max");
    Some((sysctl(machine, count)?, limit, sysctl(machine, limit)?))
}

/// None unless the table has overflowed, since its count includes permanent entries, which the limit
/// does not. The file has a heading, and a line of hexadecimal numbers for each CPU.
fn neighbours(machine: &Machine, table: &str, setting: &'static str) -> Option<Reading> {
    let text = read(machine, format!("/proc/net/stat/{table}"))?;
    let mut rows = text.lines().map(str::split_whitespace);
    let overflows = rows.next()?.position(|name| name == "table_fulls")?;
    let hex = |number: &str| u64::from_str_radix(number, 16).ok();
    let mut row = rows.find(|row| row.clone().nth(overflows).and_then(hex) > Some(0))?;
    Some((hex(row.next()?)?, setting, sysctl(machine, setting)?))
}
