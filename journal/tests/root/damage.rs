//! Each kind of damage gives what can be read, and a count of what cannot.

use std::fs::{self, File};
use std::path::PathBuf;

use firstfault_journal::ProblemKind::{self, *};
use firstfault_journal::{Journal, MAX_FIELD_LEN, Start};
use tempfile::{TempDir, tempdir};

use crate::support::*;

/// A compact file of entries 0 to 99.
struct Victim {
    directory: TempDir,
    path: PathBuf,
    layout: Layout,
    compression: u8,
}

impl Victim {
    fn new() -> Self {
        Self::with("zstd", &entries(0..100))
    }

    fn with(algorithm: &str, export: &[u8]) -> Self {
        let directory = tempdir().unwrap();
        let path = directory.path().join("a.journal");
        let compression = write_compressed(&path, export, algorithm, "1");
        Self { layout: Layout::of(&path), directory, path, compression }
    }

    fn entry(&self, number: usize) -> usize {
        self.layout.objects(Layout::ENTRY)[number]
    }

    fn set(&self, offset: usize, word: usize) {
        overwrite(&self.path, offset, &(word as u64).to_le_bytes());
    }

    fn truncate(&self, len: usize) {
        File::options().write(true).open(&self.path).unwrap().set_len(len as u64).unwrap();
    }

    fn open(&self) -> Journal {
        Journal::open([self.directory.path()], Start::Beginning).unwrap()
    }

    #[track_caller]
    fn assert_reads(
        &self,
        expected: impl Iterator<Item = u64>,
        expected_problems: &[(ProblemKind, u64)],
    ) -> Vec<Seen> {
        let mut journal = self.open();
        let ours = drain(&mut journal);
        assert_eq!(numbers(&ours), expected.collect::<Vec<_>>());
        assert_eq!(drain(&mut journal), []);
        assert_eq!(problems(&mut journal), expected_problems);
        ours
    }
}

#[test]
#[ignore = "needs root"]
fn truncated_file_and_its_rest_arriving_later() {
    let victim = Victim::new();
    victim.truncate(victim.entry(60) + 70);
    let mut journal = victim.open();
    assert_eq!(numbers(&drain(&mut journal)), range(0..60));
    assert_eq!(problems(&mut journal), [(Truncated, 40)]);
    overwrite(&victim.path, 0, &victim.layout.0);
    assert_eq!(numbers(&drain(&mut journal)), range(60..100));
}

#[test]
#[ignore = "needs root"]
fn file_emptied_or_deleted_under_the_reader() {
    for kind in [Truncated, Vacuumed] {
        let victim = Victim::with("zstd", &entries(0..1000));
        let mut journal = victim.open();
        let first = follow_to(&mut journal, 9).len();
        victim.truncate(0);
        if kind == Vacuumed {
            fs::remove_file(&victim.path).unwrap();
        }
        // What is already in the cache is still read.
        let rest = std::iter::from_fn(|| journal.next_entry().map(drop)).count();
        assert_eq!(problems(&mut journal), [(kind, (1000 - first - rest) as u64)]);
    }
}

#[test]
#[ignore = "needs root"]
fn tail_of_zeros_after_a_power_cut() {
    let victim = Victim::new();
    overwrite(&victim.path, victim.entry(70), &vec![0; victim.layout.0.len() - victim.entry(70)]);
    victim.assert_reads(0..70, &[(BadEntry, 30)]);
}

#[test]
#[ignore = "needs root"]
fn entry_with_a_bad_type_size_or_time() {
    for (at, word) in
        [(0, 1), (8, 0), (8, 64), (8, 1 << 20), (8, usize::MAX), (16, 0), (24, usize::MAX)]
    {
        let victim = Victim::new();
        victim.set(victim.entry(50) + at, word);
        let mut journal = victim.open();
        assert_eq!(numbers(&drain(&mut journal)), [range(0..50), range(51..100)].concat(), "{at}");
        assert_eq!(problems(&mut journal), [(BadEntry, 1)]);
    }
}

#[test]
#[ignore = "needs root"]
fn index_that_is_cut_loops_or_leaves_the_file() {
    let victim = Victim::new();
    let arrays = victim.layout.arrays();
    for next in [0, arrays[0], arrays[1], arrays[2] + 1, usize::MAX - 7] {
        victim.set(arrays[1] + 16, next);
        victim.assert_reads(0..100, &[(BadIndex, 1)]);
    }
    let mut journal = victim.open();
    follow_to(&mut journal, 79);
    assert_eq!(numbers(&drain(&mut resume(&journal, &[victim.directory.path()]))), range(80..100));
}

#[test]
#[ignore = "needs root"]
fn index_that_lists_an_entry_twice() {
    let victim = Victim::new();
    overwrite(
        &victim.path,
        victim.layout.arrays()[1] + 24,
        &(victim.entry(0) as u32).to_le_bytes(),
    );
    victim.assert_reads(0..100, &[(BadIndex, 1)]);
}

#[test]
#[ignore = "needs root"]
fn header_that_claims_endless_entries() {
    let victim = Victim::new();
    victim.set(152, usize::MAX);
    let mut journal = victim.open();
    assert_eq!(numbers(&drain(&mut journal)), range(0..100));
    // No more are said to be lost than the file has room for.
    let room = victim.layout.0.len() as u64 / 64;
    assert!(matches!(problems(&mut journal)[..], [(BadEntry, lost)] if lost < room));
}

#[test]
#[ignore = "needs root"]
fn field_with_a_bad_size() {
    let victim = Victim::new();
    let is_wanted = |at: &usize| victim.layout.0[at + 72..].starts_with(b"MESSAGE=message 50.");
    let field = victim.layout.objects(Layout::DATA).into_iter().find(is_wanted).unwrap();
    for size in [0, 72, 76, usize::MAX] {
        victim.set(field + 8, size);
        assert_eq!(victim.assert_reads(0..100, &[(BadField, 1)])[50].field("MESSAGE"), None);
    }
}

#[test]
#[ignore = "needs root"]
fn compressed_field_that_is_garbled() {
    for algorithm in ["xz", "lz4", "zstd"] {
        let victim = Victim::with(algorithm, &entries(0..100));
        victim.set(victim.layout.compressed(victim.compression)[0] + 72 + 8, usize::MAX);
        let ours = victim.assert_reads(0..100, &[(BadField, 1)]);
        assert_eq!(ours[3].field("MESSAGE"), None);
        assert!(ours[13].field("MESSAGE").unwrap().starts_with(b"long 13 "));
    }
}

#[test]
#[ignore = "needs root"]
fn compressed_field_just_within_and_just_past_the_limit() {
    let entry = |number: u64, len| {
        let message = binary_field("MESSAGE", &vec![b'x'; len - "MESSAGE=".len()]);
        let fields = [format!("NUMBER={number}\n").into_bytes(), message].concat();
        exported(1, number + 1, EPOCH + number, &fields)
    };
    let export = [entry(0, MAX_FIELD_LEN + 1), entry(1, MAX_FIELD_LEN)].concat();
    for algorithm in ["xz", "lz4", "zstd"] {
        let ours = Victim::with(algorithm, &export).assert_reads(0..2, &[(OversizedField, 1)]);
        assert_eq!(ours[0].field("MESSAGE"), None);
        assert_eq!(ours[1].field("MESSAGE").unwrap().len(), MAX_FIELD_LEN - "MESSAGE=".len());
    }
}

#[test]
#[ignore = "needs root"]
fn things_that_are_not_journals_beside_one_that_is() {
    let victim = Victim::new();
    let beside = |name| victim.directory.path().join(name);
    fs::write(beside("empty.journal"), "").unwrap();
    fs::write(beside("short.journal"), &victim.layout.0[..100]).unwrap();
    fs::write(beside("text.journal"), "text ".repeat(100)).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, beside("pipe.journal"), rustix::fs::Mode::RWXU).unwrap();
    victim.assert_reads(0..100, &[(BadHeader, 1), (BadHeader, 1)]);
}

#[test]
#[ignore = "needs root"]
fn journal_that_the_user_may_not_read() {
    let victim = Victim::new();
    fs::set_permissions(&victim.path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let directory = victim.directory.path().to_owned();
    let nobody = std::thread::spawn(move || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
        Journal::open([directory], Start::Beginning).err().unwrap().to_string()
    });
    let error = nobody.join().unwrap();
    assert!(error.ends_with("(permission denied); run as root or in the group systemd-journal"));
}

#[test]
#[ignore = "needs root"]
fn random_damage_never_panics_hangs_or_adds_entries() {
    let mut random = fastrand::Rng::with_seed(7);
    for algorithm in ["xz", "lz4", "zstd"] {
        let victim = Victim::with(algorithm, &entries(0..20));
        let objects = victim.layout.objects(Layout::DATA)[0]..victim.layout.word(136);
        let mut noticed = 0;
        for _ in 0..500 {
            let mut offsets: Vec<_> = (0..30).map(|_| random.usize(objects.clone())).collect();
            offsets.push(random.usize(16..208));
            offsets.iter().for_each(|&at| overwrite(&victim.path, at, &[random.u8(..)]));
            if let Ok(mut journal) = Journal::open_file(&victim.path) {
                let mut count = 0;
                while let Some(mut entry) = journal.next_entry() {
                    entry.for_each_field(|_, value| assert!(value.len() < MAX_FIELD_LEN));
                    count += 1;
                    assert!(count <= 20);
                }
                noticed += usize::from(!journal.take_problems().is_empty());
            }
            offsets.iter().for_each(|&at| overwrite(&victim.path, at, &victim.layout.0[at..=at]));
        }
        assert!(noticed > 250, "{noticed}");
    }
}
