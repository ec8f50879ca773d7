//! Every variant of the format reads as journalctl reads it.

use firstfault_journal::{Journal, Start};
use rustix::process::Signal;
use tempfile::tempdir;

use crate::journald::Journald;
use crate::support::*;

#[test]
#[ignore = "needs root"]
fn agrees_on_every_variant_that_journald_writes() {
    for flags in [0, 4, 8, 12, 16, 20, 24, 28] {
        let switch = |flag| if flags & flag == 0 { "0" } else { "1" };
        let mut journald = Journald::persistent(
            if flags & 8 == 0 { "Compress=no" } else { "Compress=yes" },
            &[("SYSTEMD_JOURNAL_KEYED_HASH", switch(4)), ("SYSTEMD_JOURNAL_COMPACT", switch(16))],
        );
        journald.log(0..300);
        journald.stop(Signal::TERM);
        let layout = Layout::of(&files(&journald.var())[0]);
        assert_eq!(layout.flags(), flags);
        assert_eq!(layout.compressed(4).is_empty(), flags & 8 == 0);

        let mut journal = Journal::open([journald.var()], Start::Beginning).unwrap();
        let ours = drain(&mut journal);
        assert_eq!(numbers(&ours), range(0..300));
        assert_same(&ours, &journalctl(&journald.var()));
        assert_eq!(problems(&mut journal), []);
    }
}

#[test]
#[ignore = "needs root"]
fn agrees_on_xz_and_lz4() {
    for (algorithm, compact) in [("xz", "0"), ("xz", "1"), ("lz4", "0"), ("lz4", "1")] {
        let directory = tempdir().unwrap();
        let path = directory.path().join("a.journal");
        let flag = write_compressed(&path, &entries(0..200), algorithm, compact);
        assert_eq!(Layout::of(&path).compressed(flag).len(), 20);

        let mut journal = Journal::open_file(&path).unwrap();
        let ours = drain(&mut journal);
        assert_eq!(numbers(&ours), range(0..200));
        assert_same(&ours, &journalctl(directory.path()));
        assert_eq!(problems(&mut journal), []);
    }
}

#[test]
#[ignore = "needs root"]
fn merges_files_of_different_writers_and_boots() {
    let directory = tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut exports = [const { Vec::new() }; 4];
    for n in 0..600 {
        // The wall clock steps back in the middle of each boot.
        let (boot, tick) = (n / 200 + 1, n % 200 + 1);
        let realtime = EPOCH + boot * 1000 + tick % 100;
        exports[random.usize(..4)].extend(exported(boot, tick, realtime, &fields(n)));
    }
    for (at, export) in exports.iter().enumerate() {
        write(&directory.path().join(format!("{at}.journal")), export);
    }
    let ours = drain(&mut Journal::open([directory.path()], Start::Beginning).unwrap());
    assert_eq!(numbers(&ours), range(0..600));
    assert_same(&ours, &journalctl(directory.path()));
}

#[test]
#[ignore = "needs root"]
fn reads_a_copied_file_once() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.journal");
    write(&path, &entries(0..20));
    std::fs::copy(&path, directory.path().join("b.journal")).unwrap();
    let ours = drain(&mut Journal::open([directory.path()], Start::Beginning).unwrap());
    assert_eq!(numbers(&ours), range(0..20));
}
