//! Keeps log text text, wherever it is shown.

use std::borrow::Cow;

/// `text` on one line, with nothing that a terminal would obey or that reorders what is shown.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // With no early exit, this compiles to vector instructions.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if is_plain || !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let shown = |c| match c {
        '\n' | '\r' | '\t' => ' ',
        c if is_hidden(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    Cow::Owned(text.chars().map(shown).collect())
}

/// `text` as one shell word. Backticks are replaced, since they delimit commands in a fix.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:@=+,%".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return Cow::Borrowed(text);
    }
    let quoted = printable(text).replace('`', "?").replace('\'', r"'\''");
    Cow::Owned(format!("'{quoted}'"))
}

/// `text` in at most `limit` bytes. The middle goes, since an error chain ends with its cause.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    const GAP: &str = " … ";
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let Some(room) = limit.checked_sub(GAP.len()) else {
        return Cow::Borrowed(&text[..text.floor_char_boundary(limit)]);
    };
    let head = text.floor_char_boundary(room * 2 / 5);
    let tail = text.ceil_char_boundary(text.len() - (room - head));
    Cow::Owned(format!("{}{GAP}{}", &text[..head], &text[tail..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_are_not_printable() {
        assert_eq!(printable("a\x1b[2Jb\nc\u{202e}d\u{9b}"), "a\u{fffd}[2Jb c\u{fffd}d\u{fffd}");
    }

    #[test]
    fn a_shell_sees_one_word_and_runs_nothing() {
        for word in ["plain:1.2", "a b", "'; exit 3; '", "$(exit 3)", "", "a\\", "*"] {
            let script = format!("printf '[%s]' {}", shell_word(word));
            let run = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(run.stdout).unwrap(), format!("[{word}]"));
        }
    }

    #[test]
    fn shortening_keeps_the_end_and_the_limit() {
        let text = format!("{}: connection refused", "é".repeat(100));
        assert!(shorten(&text, 60).ends_with(": connection refused"));
        assert!((0..250).all(|limit| shorten(&text, limit).len() <= limit));
    }
}
