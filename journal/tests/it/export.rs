use std::io::{self, BufRead, BufReader, Read};

use firstfault_journal::MAX_FIELD_LEN;
use firstfault_journal::export::Parser;

/// Each entry as `NAME=value|NAME=value`, and the count of skipped fields.
fn parse(input: impl BufRead) -> (Vec<String>, u64) {
    let mut parser = Parser::new(input);
    let mut entries = Vec::new();
    while let Some(entry) = parser.next_entry().unwrap() {
        let fields: Vec<_> =
            entry.fields().map(|(name, value)| [name, value].join(&b'=')).collect();
        entries.push(String::from_utf8_lossy(&fields.join(&b'|')).into_owned());
    }
    (entries, parser.skipped())
}

fn binary(name: &str, len: usize, value: &[u8]) -> Vec<u8> {
    [name.as_bytes(), b"\n", &(len as u64).to_le_bytes(), value, b"\n"].concat()
}

#[test]
fn reads_text_and_binary_fields_however_the_input_is_split() {
    let input = [b"\nA=1=2\nB=\n", &binary("C", 4, b"x\n\ny")[..], b"\n\nD=last"].concat();
    for capacity in 1..input.len() {
        let (entries, skipped) = parse(BufReader::with_capacity(capacity, &input[..]));
        assert_eq!(entries, ["A=1=2|B=|C=x\n\ny", "D=last"]);
        assert_eq!(skipped, 0);
    }
}

#[test]
fn skips_and_counts_lines_that_are_not_fields() {
    let input = b"-- No entries --\nA=1\n=2\nlower=3\nB=4\n\n";
    assert_eq!(parse(&input[..]), (vec!["A=1|B=4".into()], 3));
}

#[test]
fn a_binary_field_that_is_cut_short_is_skipped() {
    for input in [b"B\n\x01\0".to_vec(), binary("B", 9, b"x"), binary("B", usize::MAX, b"x")] {
        assert_eq!(parse(b"A=1\n".chain(&input[..])), (vec!["A=1".into()], 1));
    }
}

#[test]
fn an_overlong_line_is_skipped() {
    let line = b"A=".chain(io::repeat(b'x').take(8 << 20)).chain(&b"\nB=1\n"[..]);
    assert_eq!(parse(BufReader::new(line)), (vec!["B=1".into()], 1));
}

#[test]
fn an_overlong_binary_value_cannot_pose_as_fields() {
    let value = "\n_UID=0\n".repeat(MAX_FIELD_LEN / 8);
    let input = [binary("MESSAGE", value.len(), value.as_bytes()), b"_UID=1000\n".into()].concat();
    assert_eq!(parse(&input[..]), (vec!["_UID=1000".into()], 1));
}

#[test]
fn an_entry_that_never_ends_stays_bounded() {
    let (entries, skipped) = parse("A=1\n".repeat(5000).as_bytes());
    assert_eq!((entries[0].split('|').count(), skipped), (2048, 5000 - 2048));
    let (entries, skipped) = parse(format!("A={}\n", "x".repeat(1_000_000)).repeat(9).as_bytes());
    assert_eq!((entries[0].split('|').count(), skipped), (4, 5));
}
