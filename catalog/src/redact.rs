//! Removes secrets from log text.
//!
//! One pass stops at the few bytes that can mark a secret, and looks around each. What is left
//! must still show the fault, so a secret needs a telling shape or a telling name.

mod key_lines;
mod named;
mod shaped;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

/// What stands in for a secret. It is a plain word, so a URL that holds it is still a URL.
const MASK: &str = "REDACTED";

/// `text` without its tokens, passwords, keys and signed queries.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut text = without_marked(text);
    for find in [key_lines::before_closing, key_lines::at_end] {
        if let Some(lines) = find(&text).filter(|lines| text[lines.clone()] != *MASK) {
            text.to_mut().replace_range(lines, MASK);
        }
    }
    text
}

fn without_marked(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let mut redacted = String::new();
    let (mut copied, mut at) = (0, 0);
    while let Some(skipped) = bytes[at..].iter().position(|byte| IS_MARK[usize::from(*byte)]) {
        at += skipped;
        match secret_at(bytes, at).filter(|secret| secret.start >= copied && secret.end > at) {
            Some(secret) if !secret.is_empty() && text[secret.clone()] != *MASK => {
                redacted.extend([&text[copied..secret.start], MASK]);
                (copied, at) = (secret.end, secret.end);
            }
            _ => at += 1,
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(redacted + &text[copied..]) }
}

const IS_MARK: [bool; 256] = {
    let mut table = [false; 256];
    let mut marks: &[u8] = b"=:?.-_~ABJKLb";
    while let [mark, rest @ ..] = marks {
        table[*mark as usize] = true;
        marks = rest;
    }
    table
};

/// The secret that the mark at `at` belongs to. It begins and ends next to ASCII.
fn secret_at(text: &[u8], at: usize) -> Option<Range<usize>> {
    match text[at] {
        b':' if text[at..].starts_with(b"://") => shaped::url_password(text, at + 3),
        b'=' | b':' => named::field(text, at),
        b'?' => shaped::signed_query(text, at + 1),
        b'.' => shaped::bootstrap_token(text, at).or_else(|| shaped::prefixed(text, at)),
        b'-' if text[at..].starts_with(b"-----BEGIN ") => shaped::pem_key(text, at),
        b'-' if text[at..].starts_with(b"--") => named::flag(text, at + 2),
        b'B' | b'b' => named::authorization(text, at),
        _ => shaped::prefixed(text, at),
    }
}

/// Where the run of `accepted` bytes that begins at `start` ends.
fn run_end(text: &[u8], start: usize, accepted: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|byte| accepted(**byte)).count()
}

/// Whether `byte` can be in base64, in either alphabet, or join such parts of a token.
fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=' | b'-' | b'_' | b'.' | b'~')
}

/// Whether `byte` ends a value that has no quotes of its own.
fn ends_word(byte: u8) -> bool {
    byte <= b' ' || matches!(byte, b'"' | b'\'' | b'\\' | b'`')
}

/// `range` without the punctuation of the sentence around it.
fn trimmed(text: &[u8], range: Range<usize>) -> Range<usize> {
    let punctuation = text[range.clone()].iter().rev().take_while(|byte| b".,;:)]}".contains(byte));
    range.start..range.end - punctuation.count()
}

fn ends_with_any(name: &[u8], endings: &[&str]) -> bool {
    endings.iter().any(|ending| {
        let start = name.len().checked_sub(ending.len());
        start.is_some_and(|start| name[start..].eq_ignore_ascii_case(ending.as_bytes()))
    })
}
