//! The form in which lines meet patterns: no quote marks, no escapes, single spaces.
//!
//! Each layer that wraps a Go error quotes it again, so only this form is the same everywhere.

/// Only the start of a line is read. Errors that matter are far shorter.
const LONGEST_LINE: usize = 64 * 1024;

/// How many bytes are tested at once.
const BLOCK: usize = 8;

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
    let raw = &raw[..raw.len().min(LONGEST_LINE)];
    // It only shrinks. The spare room lets a whole block be copied and only its start be kept.
    out.resize(raw.len() + BLOCK, 0);
    let (mut read, mut written) = (0, 0);
    while read < raw.len() {
        let doubles_space = raw[read] == b' ' && written > 0 && out[written - 1] == b' ';
        while !doubles_space && let Some(block) = raw[read..].first_chunk() {
            out[written..written + BLOCK].copy_from_slice(&block[..BLOCK]);
            let run = ordinary_run(block);
            if run < BLOCK {
                (read, written) = (read + run, written + run);
                break;
            }
            (read, written) = (read + BLOCK, written + BLOCK);
        }
        let (meaning, used) = match raw[read..] {
            [b'\\', b'n' | b't' | b'r', ..] => (b' ', 2),
            [b'\\', b'u', b'0', b'0', high, low, ..] => {
                ascii_escape(high, low).map_or((b'\\', 1), |byte| (byte, 6))
            }
            [0xe2, 0x80, 0x98 | 0x99 | 0x9c | 0x9d, ..] => (b'"', 3),
            [0xc2, 0xa0, ..] => (b' ', 2),
            _ => (raw[read], 1),
        };
        read += used;
        let is_kept = match meaning {
            b'"' | b'\'' | b'`' | b'\\' => false,
            ..=b' ' => written == 0 || out[written - 1] != b' ',
            _ => true,
        };
        out[written] = meaning.max(b' ');
        written += usize::from(is_kept);
    }
    out.truncate(written);
}

/// How many leading bytes of `block` stand for themselves, tested eight at a time in one word.
fn ordinary_run(&[first, middle @ .., last]: &[u8; BLOCK + 1]) -> usize {
    const EACH: u64 = u64::from_le_bytes([1; BLOCK]);
    let [b1, b2, b3, b4, b5, b6, b7] = middle;
    let word = u64::from_le_bytes([first, b1, b2, b3, b4, b5, b6, b7]);
    let next = u64::from_le_bytes([b1, b2, b3, b4, b5, b6, b7, last]);
    // These set the top bit of the first byte that qualifies, and of none before it.
    let zeros = |word: u64| word.wrapping_sub(EACH) & !word;
    let all = |byte: u8| EACH * u64::from(byte);
    let not_printable_ascii = word | word.wrapping_sub(all(b' '));
    let double_space = zeros((word ^ all(b' ')) | (next ^ all(b' ')));
    let special = b"\"'`\\"
        .iter()
        .fold(not_printable_ascii | double_space, |found, byte| found | zeros(word ^ all(*byte)));
    (special & all(0x80)).trailing_zeros() as usize / 8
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
