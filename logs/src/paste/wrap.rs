//! Decides whether a line with no header is the rest of the one before, and how to join them.
//!
//! A terminal breaks a line at a fixed column, even inside a word. Editors and mail programs break
//! it between words, a little before some column. Either way the first part is about as long as
//! any line in the paste.

use super::words::{is_connective, is_word};
use super::{Layout, Line};
use crate::scan::{opening, starts_with_any};

/// Nothing wraps at fewer columns than this.
pub(super) const NARROWEST: usize = 40;

/// The last line that went into a record.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Previous {
    pub(crate) length: usize,
    pub(crate) indent: usize,
    pub(crate) quotes: usize,
    pub(crate) ends_in_space: bool,
    /// The indentation of the record's first line.
    pub(crate) first_indent: usize,
    /// Whether the record began as a log's line does, rather than as prose might.
    pub(crate) is_log: bool,
    pub(crate) is_enveloped: bool,
}

/// A line break that may not have been the program's.
pub(crate) struct Break<'a> {
    /// The record so far.
    pub(crate) before: &'a str,
    pub(crate) previous: Previous,
    pub(crate) next: Line<'a>,
    pub(crate) layout: &'a Layout,
}

impl Break<'_> {
    /// Whether the next line continues the record, given that it does not look like a first line.
    pub(crate) fn is_wrap(&self) -> bool {
        let Self { before, previous, next, .. } = self;
        if next.text.starts_with(", ") || next.text.starts_with(": ") {
            return true;
        }
        if is_cut(before) || starts_with_any(next.text, &["- ", "--", "* ", "..."]) {
            return self.is_at_edge() || self.is_mid_sentence();
        }
        if next.indent > previous.first_indent && previous.is_log {
            return true;
        }
        if previous.length < NARROWEST || is_table_row(next.text) && !self.is_at_edge() {
            return false;
        }
        if !previous.is_log && (is_table_row(before) || begin_alike(before, next.text)) {
            return false;
        }
        if next.indent > previous.first_indent {
            return !is_yaml_field(next.text) || self.is_unfinished() && !before.ends_with(':');
        }
        self.is_at_edge() || self.is_unfinished() && self.is_full() || self.reads_on()
    }

    /// Whether the record stopped where nothing but a wrap would stop it.
    pub(crate) fn is_mid_sentence(&self) -> bool {
        let last_word = self.before.rsplit(' ').next().unwrap_or("");
        self.previous.length >= NARROWEST && is_connective(last_word) && self.is_full()
    }

    /// Whether the last line filled the terminal, but for a space that was trimmed.
    pub(crate) fn is_at_edge(&self) -> bool {
        let end = self.previous.indent + self.previous.length;
        self.layout.edge.is_some_and(|edge| end == edge.column || end + 1 == edge.column)
    }

    fn is_unfinished(&self) -> bool {
        let is_open =
            |quote: u8| self.before.bytes().filter(|byte| *byte == quote).count() % 2 == 1;
        self.before.ends_with([':', '=', ',', '-', '/', '\\', '('])
            || self.is_mid_sentence()
            || is_open(b'"')
    }

    /// Whether the next word would have made the last line about as long as the longest.
    fn is_full(&self) -> bool {
        let word = self.next.text.split(' ').next().unwrap_or("");
        let longest = self.layout.longest;
        (self.previous.length + word.len()) * 4 >= longest * 3
    }

    /// Whether the next line begins as the middle of a message does.
    fn reads_on(&self) -> bool {
        let text = self.next.text;
        let is_fresh =
            starts_with_any(text, &["failed ", "error ", "unable ", "stdout:", "stderr:"]);
        let is_error = self.previous.is_log || self.before.contains(": ");
        let is_inside = text
            .starts_with(|c: char| c.is_ascii() && !c.is_ascii_uppercase() && c != '[')
            || self.splits_word();
        is_error && is_inside && !is_fresh && self.is_full() && !self.before.ends_with(['!', '?'])
    }

    /// The letters on either side of the break.
    fn fragments(&self) -> (&str, &str) {
        let is_other = |c: char| !c.is_ascii_alphabetic();
        let tail = self.before.rsplit(is_other).next().unwrap_or("");
        (tail, self.next.text.split(is_other).next().unwrap_or(""))
    }

    fn splits_word(&self) -> bool {
        let (tail, head) = self.fragments();
        !tail.is_empty() && !head.is_empty() && is_word(&[tail, head].concat())
    }

    /// What the break replaced: a space, or nothing.
    pub(crate) fn filler(&self) -> &'static str {
        if self.before.is_empty() || self.is_inside_word() { "" } else { " " }
    }

    fn is_inside_word(&self) -> bool {
        let Self { before, previous, next, layout } = self;
        let (tail, head) = self.fragments();
        if let Some(edge) = layout.edge.filter(|_| self.is_at_edge()) {
            let has_space =
                previous.indent + previous.length < edge.column || next.indent > edge.margin;
            let are_words = tail.len() > 2 && head.len() > 2 && is_word(tail) && is_word(head);
            return !has_space && (!are_words || self.splits_word());
        }
        if next.text.starts_with([',', ':', ';', ')', ']', '&', '?']) {
            return true;
        }
        if previous.ends_in_space
            || next.indent > previous.first_indent
            || previous.length < NARROWEST
        {
            return false;
        }
        let last = before.rsplit(' ').next().unwrap_or("");
        let first = next.text.split(' ').next().unwrap_or("");
        let is_digit = |c: char| c.is_ascii_digit();
        let has_marks =
            |word: &str| word.trim_end_matches([':', ',']).contains(['/', '.', '=', '&']);
        match last.as_bytes() {
            [.., _, b'-' | b'/' | b'_' | b'=' | b'&' | b'\\'] | [.., b'(' | b'[' | b'{'] => true,
            [.., b'.'] => {
                !first.starts_with(char::is_uppercase) && has_marks(&last[..last.len() - 1])
            }
            [.., digit, b':'] => {
                digit.is_ascii_digit() && first.starts_with(is_digit) && first.ends_with(':')
            }
            [.., b'"' | b',' | b')' | b']' | b'}' | b'='] => false,
            _ if self.splits_word() => true,
            _ if is_word(last) || is_word(first.trim_end_matches([':', ','])) => false,
            _ => has_marks(last) && first.len() > 1 || first.starts_with(['.', '/', '-']),
        }
    }
}

/// Whether a pager or systemctl cut the line short.
fn is_cut(text: &str) -> bool {
    text.ends_with(['>', '…']) || text.ends_with("...")
}

pub(super) fn is_table_row(text: &str) -> bool {
    opening(text, 200).split("  ").filter(|cell| !cell.is_empty()).nth(2).is_some()
}

/// Lines that begin alike are two of a kind, not two parts of one.
pub(super) fn begin_alike(one: &str, other: &str) -> bool {
    one.len() >= 6 && opening(one, 6) == opening(other, 6)
}

fn is_yaml_field(text: &str) -> bool {
    text.split(' ').next().is_some_and(|word| word.ends_with(':'))
}

/// `message` without the mark that `less` puts on a line that runs off the screen.
pub(crate) fn without_pager_mark(message: &str) -> &str {
    let closes_nothing =
        |rest: &&str| rest.len() > 8 && !rest.contains('<') && !rest.ends_with(['-', '=']);
    message.strip_suffix('>').filter(closes_nothing).map_or(message, str::trim_ascii_end)
}
