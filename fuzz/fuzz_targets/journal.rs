//! Any bytes as a journal file: no panic, no hang, and a cursor resumes where it was taken.

#![no_main]

use firstfault_journal::{Journal, MAX_FIELD_LEN, Start};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.journal");
    std::fs::write(&path, bytes).unwrap();
    let Ok(journal) = Journal::open_file(&path) else { return };
    // An unknown flag must not start a real journalctl on these bytes.
    let no_program = directory.path().join("none");
    let mut journal = journal.with_journalctl(&no_program);

    let mut entries = 0;
    let mut last_time = None;
    while let Some(mut entry) = journal.next_entry() {
        entries += 1;
        assert!(entries * 64 <= bytes.len(), "more entries than the file has room for");
        last_time = Some(entry.realtime());
        entry.message();
        entry.fields(["_UID", "_SYSTEMD_UNIT"]);
        entry.for_each_field(|name, value| assert!(name.len() + value.len() < MAX_FIELD_LEN));
    }

    let cursor = journal.cursor();
    assert_eq!(cursor.to_string().parse().as_ref(), Ok(&cursor));
    let was_whole = journal.take_problems().is_empty();
    let open =
        |start| Journal::open([directory.path()], start).unwrap().with_journalctl(&no_program);
    let is_drained = open(Start::After(cursor)).next_entry().is_none();
    assert!(is_drained || !was_whole, "an entry came again after its cursor");
    if let Some(time) = last_time {
        open(Start::Since(time)).next_entry();
    }
});
