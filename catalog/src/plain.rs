//! The form in which lines meet patterns: no quote marks, no escapes, single spaces.
//!
//! Each layer that wraps a Go error quotes it again, so only this form is the same everywhere.

use wide::i8x16;

/// Only the start of a line is read. Errors that matter are far shorter.
pub(crate) const LONGEST_LINE: usize = 64 * 1024;

/// How many bytes are tested at once.
const BLOCK: usize = 16;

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
        self.text.clear();
        for part in around_time(&raw[..raw.len().min(LONGEST_LINE)]) {
            flatten(part, &mut self.text);
        }
        self.lower.clear();
        self.lower.extend(self.text.iter().map(u8::to_ascii_lowercase));
    }
}

/// What stands before and after the time of day in a header of klog, logrus or zap. Rules never
/// see that time, so lines that differ in nothing else mean the same.
pub(crate) fn around_time(message: &[u8]) -> [&[u8]; 2] {
    const DATE: usize = "2026-01-02T".len();
    const ZAP_KEY: &[u8] = b"\"ts\":\"";
    let start = match message {
        [b'I' | b'W' | b'E' | b'F', b'0' | b'1', _, _, _, b' ', ..] => Some("E0102 ".len()),
        [b't', b'i', b'm', b'e', b'=', b'"', ..] => Some("time=\"".len() + DATE),
        [b'{', ..] => {
            let mut opening = message.windows(ZAP_KEY.len()).take(20);
            opening.position(|key| key == ZAP_KEY).map(|at| at + ZAP_KEY.len() + DATE)
        }
        _ => None,
    };
    match start.and_then(|start| message.split_at_checked(start)) {
        Some((before, [_, _, b':', _, _, b':', _, _, after @ ..])) => {
            let fraction = after.iter().take_while(|byte| matches!(byte, b'.' | b'0'..=b'9'));
            [before, &after[fraction.count()..]]
        }
        _ => [&[], message],
    }
}

/// Adds the plain form of `raw` to `out`.
pub(crate) fn flatten(raw: &[u8], out: &mut Vec<u8>) {
    let (mut read, mut written) = (0, out.len());
    // It only shrinks. The spare room lets a whole block be copied and only its start be kept.
    out.resize(written + raw.len() + BLOCK, 0);
    let room = &mut out[..];
    while read < raw.len() {
        let (block, run) = ordinary_run(&raw[read..]);
        let doubles_space = block[0] == b' ' && written > 0 && room[written - 1] == b' ';
        if !doubles_space {
            room[written..written + BLOCK].copy_from_slice(&block);
            (read, written) = (read + run, written + run);
            if run == BLOCK || read == raw.len() {
                continue;
            }
        }
        let (meaning, used) = match raw[read..] {
            [b'\\', b'"', ..] => (b'"', 2),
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
            ..=b' ' => written == 0 || room[written - 1] != b' ',
            _ => true,
        };
        room[written] = meaning.max(b' ');
        written += usize::from(is_kept);
    }
    out.truncate(written);
}

/// The first block of `raw`, and how many of its leading bytes stand for themselves.
fn ordinary_run(raw: &[u8]) -> ([u8; BLOCK], usize) {
    let block = raw.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; BLOCK];
        padded[..raw.len()].copy_from_slice(raw);
        padded
    });
    let bytes = i8x16::from_array(block.map(u8::cast_signed));
    let each = |byte: u8| i8x16::splat(byte.cast_signed());
    let is = |byte| bytes.simd_eq(each(byte));
    // As signed numbers, the bytes that are not ASCII are below a space too.
    let specials = is(b'"') | is(b'\'') | is(b'`') | is(b'\\') | bytes.simd_lt(each(b' '));
    let spaces = is(b' ').to_bitmask();
    let ends = specials.to_bitmask() | (spaces & spaces << 1) | 1 << BLOCK;
    (block, ends.trailing_zeros() as usize)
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
    fn only_the_time_of_day_in_a_header_is_left_out() {
        for (raw, plain) in [
            ("E0102 03:04:05.678901   71 a.go:1] at 03:04:05", "E0102 71 a.go:1] at 03:04:05"),
            (
                r#"time="2026-01-02T03:04:05.6+01:00" level=info"#,
                "time=2026-01-02T+01:00 level=info",
            ),
            (
                r#"{"level":"warn","ts":"2026-01-02T03:04:05Z","n":1}"#,
                "{level:warn,ts:2026-01-02TZ,n:1}",
            ),
            ("expired at 2026-01-02T03:04:05Z", "expired at 2026-01-02T03:04:05Z"),
        ] {
            let mut line = Line::default();
            line.set(raw.as_bytes());
            assert_eq!(String::from_utf8(line.text).unwrap(), plain);
        }
    }

    #[test]
    fn a_special_byte_is_found_at_every_offset() {
        for length in 0..50 {
            let word = "x".repeat(length);
            assert_eq!(flat(&format!("{word}  \"{word}\"")), format!("{word} {word}"));
        }
    }
}
