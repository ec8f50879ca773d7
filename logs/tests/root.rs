//! A real journal, and everything that the real journalctl prints from it.

#[allow(dead_code, reason = "it is shared with the other tests, which use the rest")]
#[path = "it/support.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;

use support::{gzip, read, read_path, records, tar};

const ENTRIES: [(&str, &str); 6] = [
    ("systemd", "etcd.service: Failed with result 'exit-code'."),
    ("containerd", r#"time="2025-03-04T10:15:02Z" level=error msg="no \"café\"""#),
    ("kubelet", "E0304 10:15:03.000000     702 sample.go:31] \"No\" err=<"),
    ("kubelet", "\tthe reason"),
    ("kubelet", " > pod=\"shop/cart-0\""),
    ("etcd", "\x1b[31mtwo\x1b[0m\nlines"),
];

const EXPECTED: [&str; 4] = [
    "2025-03-04T10:15:01Z|alder|systemd|etcd.service|Unstated|etcd.service: Failed with result 'exit-code'.",
    r#"2025-03-04T10:15:02Z|alder|containerd||Error|time="2025-03-04T10:15:02Z" level=error msg="no \"café\"""#,
    r#"2025-03-04T10:15:03Z|alder|kubelet||Error|E0304 10:15:03.000000     702 sample.go:31] "No" err=< the reason > pod="shop/cart-0""#,
    "2025-03-04T10:15:06Z|alder|etcd||Unstated|two lines",
];

fn write_journal(folder: &Path) -> PathBuf {
    let mut export = Vec::new();
    for ((program, message), second) in ENTRIES.into_iter().zip(1_u64..) {
        let (time, boot) = (1_741_083_300 + second, "1".repeat(32));
        let fields = format!(
            "__REALTIME_TIMESTAMP={time}000000\n__MONOTONIC_TIMESTAMP={second}000000\n\
             _BOOT_ID={boot}\n_HOSTNAME=alder\n_PID=7\nPRIORITY=6\nSYSLOG_IDENTIFIER={program}\nMESSAGE\n"
        );
        let length = (message.len() as u64).to_le_bytes();
        export.extend([fields.as_bytes(), &length, message.as_bytes(), b"\n\n"].concat());
    }
    let (source, journal) = (folder.join("export"), folder.join("journal/system.journal"));
    std::fs::create_dir(folder.join("journal")).expect("the folder is ours");
    std::fs::write(&source, export).expect("the folder is ours");
    let mut remote = Command::new("/lib/systemd/systemd-journal-remote");
    let run = remote.arg("--output").arg(&journal).arg(&source).output();
    assert!(run.expect("systemd-journal-remote is installed").status.success());
    journal
}

fn journalctl(journal: &Path, mode: &str, zone: &str) -> Vec<u8> {
    let mut command = Command::new("journalctl");
    command.args(["--quiet", "--all", "--output", mode, "--file"]).arg(journal);
    let run = command.env("TZ", zone).env("LC_ALL", "C.UTF-8").output();
    run.expect("journalctl is installed").stdout
}

#[test]
#[ignore = "needs root"]
fn every_output_mode_gives_the_same_records_in_any_zone() {
    let folder = tempfile::tempdir().unwrap();
    let journal = write_journal(folder.path());
    let modes = "short short-precise short-iso short-iso-precise short-full short-unix verbose export json json-pretty json-seq";
    for mode in modes.split(' ') {
        for zone in ["UTC", "JST-9"] {
            let printed = journalctl(&journal, mode, zone);
            assert_eq!(records(printed), EXPECTED, "{mode} in {zone}");
        }
    }
    let untimed = EXPECTED.map(|record| &record[20..]);
    assert_eq!(records(journalctl(&journal, "short-monotonic", "UTC")), untimed);
    let bare = records(journalctl(&journal, "cat", "UTC"));
    assert_eq!(bare[2], EXPECTED[2].replace("alder|kubelet", "|"));
}

#[test]
#[ignore = "needs root"]
fn a_journal_is_read_as_a_file_in_a_folder_and_in_a_bundle() {
    let folder = tempfile::tempdir().unwrap();
    let journal = write_journal(folder.path());
    let bytes = std::fs::read(&journal).unwrap();
    assert_eq!(read_path(&journal).0, EXPECTED);
    assert_eq!(read_path(journal.parent().unwrap()).0, EXPECTED);
    let last = bytes.windows(5).rposition(|window| window == b"lines").unwrap();
    assert_eq!(records(gzip(tar(&[("system.journal", &bytes[..last + 4096])]))), EXPECTED);

    let (found, summary) = read(&bytes[..last]);
    assert_eq!(found, EXPECTED[..3]);
    assert!(summary.warnings[0].contains("cut short"), "{summary:?}");
}
