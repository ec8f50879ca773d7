//! Decides whether a line with no header is the rest of the one before, and how to join them.
//!
//! A terminal breaks a line at a fixed column, even inside a word. Editors and mail programs break
//! it between words, a little before some column. Either way the first part is about as long as
//! any line in the paste.

use std::net::Ipv4Addr;

use super::layout::Wrapping;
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
        let is_indented = next.indent > previous.first_indent;
        if starts_with_any(next.text, &[", ", ": "]) || previous.is_log && self.is_at_edge() {
            return true;
        }
        if is_cut(before) || starts_with_any(next.text, &["- ", "--", "* ", "..."]) {
            return self.is_mid_sentence();
        }
        if is_indented && previous.is_log {
            return true;
        }
        if self.length_with_word() < NARROWEST || is_table_row(next.text) {
            return false;
        }
        if !previous.is_log && (is_table_row(before) || begin_alike(before, next.text)) {
            return false;
        }
        if is_yaml_field(next.text) && is_yaml_field(before) && !previous.is_log {
            return self.is_mid_sentence();
        }
        is_indented && previous.length >= NARROWEST
            || self.is_at_edge() && (before.contains(": ") || before.contains("fail"))
            || self.is_full() && (self.is_unfinished() || self.reads_on())
    }

    /// Whether the record stopped where nothing but a wrap would stop it.
    pub(crate) fn is_mid_sentence(&self) -> bool {
        self.previous.length >= NARROWEST && is_connective(self.last_word()) && self.is_full()
    }

    /// Whether the last line ended where this paste's lines are wrapped.
    pub(crate) fn is_at_edge(&self) -> bool {
        let end = self.previous.indent + self.previous.length;
        match self.layout.wrapping {
            Wrapping::Unknown => false,
            // A space in the last column has been trimmed.
            Wrapping::Anywhere { column, .. } => end == column || end + 1 == column,
            Wrapping::BetweenWords { column } => {
                self.previous.indent + self.length_with_word() > column
            }
        }
    }

    fn is_unfinished(&self) -> bool {
        let is_in_quotes = self.before.bytes().filter(|byte| *byte == b'"').count() % 2 == 1;
        self.before.ends_with([':', '=', ',', '-', '/', '\\', '('])
            || is_connective(self.last_word())
            || is_in_quotes
    }

    fn last_word(&self) -> &str {
        self.before.rsplit(' ').next().unwrap_or("")
    }

    fn length_with_word(&self) -> usize {
        self.previous.length + 1 + first_word(self.next.text).len()
    }

    /// Whether the next word would have made the last line about as long as the longest.
    fn is_full(&self) -> bool {
        self.length_with_word() * 4 >= self.layout.longest * 3
    }

    /// Whether the next line begins as the middle of an error does.
    fn reads_on(&self) -> bool {
        let text = self.next.text;
        let is_fresh =
            starts_with_any(text, &["failed ", "error ", "unable ", "stdout:", "stderr:"]);
        let is_error = self.previous.is_log || self.before.contains(": ");
        let is_inside =
            text.starts_with(|c: char| c.is_ascii() && !c.is_ascii_uppercase() && c != '[');
        is_error
            && (is_inside || self.splits_word())
            && !is_fresh
            && !self.before.ends_with(['!', '?'])
    }

    /// What the break replaced: a space, or nothing.
    pub(crate) fn filler(&self) -> &'static str {
        if self.before.is_empty() || self.is_inside_word() { "" } else { " " }
    }

    fn is_inside_word(&self) -> bool {
        let Self { previous, next, .. } = self;
        let (last, first) = (self.last_word(), first_word(next.text));
        if first.starts_with([',', ':', ';', ')', ']', '?']) || is_address(last, first) {
            return true;
        }
        if let Wrapping::Anywhere { column, margin } = self.layout.wrapping
            && self.is_at_edge()
        {
            let has_space = previous.indent + previous.length < column || next.indent > margin;
            // Lines of one kind are alike, so breaks between their words can also line up.
            let ends_word = last.len() > 1
                && last.ends_with(|c: char| c.is_ascii_lowercase() || c == '"')
                && !last.contains('=');
            let are_words = ends_word
                && first.len() > 2
                && first.starts_with(char::is_lowercase)
                && is_word(first);
            return !has_space && (!are_words || self.splits_word());
        }
        if previous.ends_in_space
            || next.indent > previous.first_indent
            || previous.length < NARROWEST
        {
            return false;
        }
        // Whatever breaks only between words leaves a ragged edge.
        let may_split = previous.length + 4 >= self.layout.longest;
        let is_ragged = matches!(self.layout.wrapping, Wrapping::BetweenWords { .. });
        let has_marks = |word: &str| word.trim_end_matches([':', ',']).contains(['/', '.', '&']);
        match last.as_bytes() {
            [.., _, b'-' | b'/' | b'_' | b'=' | b'&' | b'\\'] | [.., b'(' | b'[' | b'{'] => true,
            [.., b'.'] => {
                !first.starts_with(char::is_uppercase) && has_marks(&last[..last.len() - 1])
            }
            [.., b'"' | b':' | b',' | b')' | b']' | b'}' | b'='] => false,
            _ if self.splits_word() => true,
            _ if is_word(last) || is_word(first.trim_end_matches([':', ','])) => false,
            _ if is_ragged => {
                may_split && has_marks(last) && (has_marks(first) || first.contains('='))
            }
            _ => may_split || has_marks(last) && (has_marks(first) || first.contains('=')),
        }
    }

    /// Whether the letters on either side of the break make a known word.
    fn splits_word(&self) -> bool {
        let is_other = |c: char| !c.is_ascii_alphabetic();
        let tail = self.before.rsplit(is_other).next().unwrap_or("");
        let head = self.next.text.split(is_other).next().unwrap_or("");
        !tail.is_empty() && !head.is_empty() && is_word(&[tail, head].concat())
    }
}

pub(super) fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or(text)
}

/// Whether these are the halves of `10.0.0.1:443:`.
fn is_address(host: &str, port: &str) -> bool {
    host.strip_suffix(':').is_some_and(|host| host.parse::<Ipv4Addr>().is_ok())
        && port.strip_suffix(':').is_some_and(|port| port.parse::<u16>().is_ok())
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
    first_word(text).ends_with(':')
}

/// `message` without the mark that `less` puts on a line that runs off the screen.
pub(crate) fn without_pager_mark(message: &str) -> &str {
    let closes_nothing =
        |rest: &&str| rest.len() > 8 && !rest.contains('<') && !rest.ends_with(['-', '=']);
    message.strip_suffix('>').filter(closes_nothing).map_or(message, str::trim_ascii_end)
}
