//! Files of a newer format go through journalctl.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use firstfault_journal::{Journal, ProblemKind, Start};
use jiff::Timestamp;
use tempfile::tempdir;

use crate::support::*;

/// Adds entries to a file, and leaves it with an incompatible flag that nothing knows.
fn write_newer(path: &Path, export: &[u8]) {
    if path.exists() {
        overwrite(path, 15, &[0]);
    }
    write(path, export);
    overwrite(path, 15, &[0x40]);
}

/// Stands in for a journalctl that knows the flag: the real one, on a copy without it.
fn newer_journalctl(directory: &Path) -> PathBuf {
    let path = directory.join("journalctl");
    let script = r#"#!/bin/sh -e
cp /proc/self/fd/0 "$0.copy"
printf '\0' | dd of="$0.copy" bs=1 seek=15 conv=notrunc status=none
exec journalctl "$@" < "$0.copy"
"#;
    // Written by another process: were it open here, a parallel test's fork would keep it busy.
    let mut writer = std::process::Command::new("sh");
    writer.args(["-c", r#"printf %s "$1" > "$0""#]).arg(&path).arg(script);
    assert!(writer.status().unwrap().success());
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

#[test]
#[ignore = "needs root"]
fn merges_follows_and_resumes_a_newer_file_and_says_so() {
    let directory = tempdir().unwrap();
    let program = newer_journalctl(directory.path());
    let newer = directory.path().join("newer.journal");
    write(&directory.path().join("older.journal"), &entries((0..40).step_by(2)));
    write(&newer, &entries((1..40).step_by(2)));
    let expected = journalctl(directory.path());
    overwrite(&newer, 15, &[0x40]);

    let journal = Journal::open([directory.path()], Start::Beginning).unwrap();
    let mut journal = journal.with_journalctl(&program);
    let mut ours = follow_to(&mut journal, 20);
    assert_eq!(problems(&mut journal), [(ProblemKind::NewerFormat(0x4000_0000), 1)]);
    let mut journal = resume(&journal, &[directory.path()]).with_journalctl(&program);
    ours.extend(drain(&mut journal));
    assert_same(&ours, &expected);

    write_newer(&newer, &entries(40..50));
    assert_eq!(numbers(&drain(&mut journal)), range(40..50));

    // As after an upgrade that knows the format.
    overwrite(&newer, 15, &[0]);
    write(&newer, &entries(50..55));
    assert_eq!(numbers(&drain(&mut resume(&journal, &[directory.path()]))), range(50..55));
}

#[test]
#[ignore = "needs root"]
fn reads_several_newer_files_from_a_time() {
    let directory = tempdir().unwrap();
    write_newer(&directory.path().join("c.journal"), &entries(0..10));
    write_newer(&directory.path().join("b.journal"), &entries(10..20));
    write_newer(&directory.path().join("a.journal"), &entries(20..30));
    let since = Timestamp::from_microsecond(EPOCH as i64 + 14_500_000).unwrap();
    let journal = Journal::open([directory.path()], Start::Since(since)).unwrap();
    let mut journal = journal.with_journalctl(newer_journalctl(directory.path()));
    assert_eq!(numbers(&drain(&mut journal)), range(15..30));
    assert_eq!(problems(&mut journal), vec![(ProblemKind::NewerFormat(0x4000_0000), 1); 3]);
}

#[test]
#[ignore = "needs root"]
fn is_blind_and_says_so_when_journalctl_is_too_old_or_missing() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.journal");
    write_newer(&path, &entries(0..10));
    for program in ["journalctl", "/no/such/journalctl"] {
        let mut journal = Journal::open_file(&path).unwrap().with_journalctl(program);
        assert_eq!(drain(&mut journal), []);
        assert_eq!(journal.file_count(), 0);
        let problems = problems(&mut journal);
        assert!(matches!(problems[..], [_, (ProblemKind::JournalctlFailed(_), 1)]), "{problems:?}");
    }
}

#[test]
#[ignore = "needs root"]
fn ignores_an_unknown_compatible_flag() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.journal");
    write(&path, &entries(0..10));
    overwrite(&path, 11, &[0x40]);
    let mut journal = Journal::open_file(&path).unwrap();
    assert_eq!(numbers(&drain(&mut journal)), range(0..10));
    assert_eq!(problems(&mut journal), []);
}
