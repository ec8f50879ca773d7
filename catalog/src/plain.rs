//! The form in which lines meet patterns: no quote marks, no escapes, single spaces.
//!
//! Each layer that wraps a Go error quotes it again, so only this form is the same everywhere.

/// Only the start of a line is read. Errors that matter are far shorter.
const LONGEST_LINE: usize = 64 * 1024;

/// A line in plain form. Reused from line to line.
#[derive(Debug, Default)]
pub(crate) struct Line {
    /// As written, for captures.
    pub(crate) text: Vec<u8>,
    /// In lower case, for matching. Offsets are the same as in `text`.
    pub(crate) lower: Vec<u8>,
}

impl Line {
    pub(crate) fn set(&mut self, raw: &[u8]) {
        flatten(raw, &mut self.text);
        self.lower.clear();
        self.lower.extend(self.text.iter().map(u8::to_ascii_lowercase));
    }
}

/// Replaces `out` with the plain form of `raw`.
pub(crate) fn flatten(raw: &[u8], out: &mut Vec<u8>) {
    let mut rest = &raw[..raw.len().min(LONGEST_LINE)];
    out.clear();
    loop {
        let run = ordinary_run(rest, out.last() == Some(&b' '));
        out.extend_from_slice(&rest[..run]);
        let (meaning, used) = match &rest[run..] {
            [] => return,
            [b'\\', b'n' | b't' | b'r', ..] => (Some(b' '), 2),
            [b'\\', b'u', b'0', b'0', high, low, ..] => match ascii_escape(*high, *low) {
                Some(byte) => (Some(byte), 6),
                None => (None, 1),
            },
            [0xe2, 0x80, 0x98 | 0x99 | 0x9c | 0x9d, ..] => (None, 3),
            [0xc2, 0xa0, ..] => (Some(b' '), 2),
            [byte, ..] => (Some(*byte), 1),
        };
        rest = &rest[run + used..];
        match meaning {
            None | Some(b'"' | b'\'' | b'`' | b'\\') => {}
            Some(..=b' ') if out.last() == Some(&b' ') => {}
            Some(..=b' ') => out.push(b' '),
            Some(byte) => out.push(byte),
        }
    }
}

/// How many leading bytes stand for themselves.
fn ordinary_run(bytes: &[u8], after_space: bool) -> usize {
    const BLOCK: usize = 16;
    let is_special = |previous: u8, byte: u8| {
        (byte.cast_signed() < 0x20)
            | (byte == b'"')
            | (byte == b'\'')
            | (byte == b'`')
            | (byte == b'\\')
            | ((byte == b' ') & (previous == b' '))
    };
    match bytes.first() {
        Some(&first) if !is_special(if after_space { b' ' } else { 0 }, first) => {}
        _ => return 0,
    }
    // Whole blocks are tested without branches, which the compiler turns into vector code.
    let mut run = 1;
    while let Some(block) = bytes[run - 1..].first_chunk::<{ BLOCK + 1 }>() {
        let flags: [u8; BLOCK] = std::array::from_fn(|i| is_special(block[i], block[i + 1]).into());
        let flags = u128::from_le_bytes(flags);
        if flags != 0 {
            return run + flags.trailing_zeros() as usize / 8;
        }
        run += BLOCK;
    }
    run + bytes[run - 1..].windows(2).take_while(|pair| !is_special(pair[0], pair[1])).count()
}

fn ascii_escape(high: u8, low: u8) -> Option<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    u8::try_from(digit(high)? * 16 + digit(low)?).ok().filter(u8::is_ascii)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flat(raw: &str) -> String {
        let mut out = Vec::new();
        flatten(raw.as_bytes(), &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn quoting_at_any_depth_reads_the_same() {
        for line in
            [r#"node "a" gone"#, r#"node \\\"a\\\" gone"#, "node  “a”\t gone", "node 'a' gone"]
        {
            assert_eq!(flat(line), "node a gone");
        }
    }

    #[test]
    fn escapes_are_read_and_other_text_is_kept() {
        assert_eq!(flat(r"a-\u003eb\n\tc \u00e9 集群 ©"), "a->b c u00e9 集群 ©");
    }

    #[test]
    fn a_special_byte_is_found_at_every_offset() {
        for length in 0..50 {
            let word = "x".repeat(length);
            assert_eq!(flat(&format!("{word}  \"{word}\"")), format!("{word} {word}"));
        }
    }
}
