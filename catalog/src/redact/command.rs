//! Credentials that a program takes as arguments or as variables.

use std::ops::Range;

use super::named::{LONGEST_ARGUMENT, glance, next_argument, value};
use super::syntax::{Key, bounded, closing_quote, is_delimiter, is_quote, quote_start, run_end};
use super::table::Command;

/// The most arguments without a `=` that stand in a row in a command.
const MOST_PLAIN_ARGUMENTS: usize = 8;
/// The longest group of short flags, such as `-fsSLu`.
const LONGEST_GROUP: usize = 8;

/// The credential in one of `command`'s flags at `at`: `-p value`, `-pvalue` or `--flag=value`.
pub(super) fn flag(text: &[u8], at: usize, command: &Command) -> Option<Range<usize>> {
    let mut flags = command.flags.iter().filter(|flag| text[at..].starts_with(flag.as_bytes()));
    let start = flags.find_map(|flag| {
        let end = at + flag.len();
        let is_short = flag.len() == "-p".len();
        match text.get(end)? {
            b'=' => Some(end + 1),
            _ => next_argument(text, end).or((is_short && text[end] > b' ').then_some(end)),
        }
    });
    if command.separators.is_empty() {
        return value(text, start?, b"");
    }
    // A group looks like a long flag with one dash, so it takes a separator to tell them apart.
    let start = start.or_else(|| next_argument(text, group_end(text, at, command)?))?;
    // A flag without a dash is one of a list of options, as those of `mount` are.
    let option_end: &[u8] = if text[at] == b'-' { b"" } else { b"," };
    let argument = value(bounded(text, start, LONGEST_ARGUMENT), start, option_end)?;
    let separator =
        argument.clone().find(|at| command.separators.as_bytes().contains(&text[*at]))?;
    // `--user 1000:1000` names a user and a group.
    let is_numeric = text[argument.start..separator].iter().all(u8::is_ascii_digit);
    if is_numeric && separator > argument.start {
        return None;
    }
    value(text, start, b"").map(|whole| separator + 1..whole.end.max(separator + 1))
}

/// Where the group of short flags at `dash` ends, if its last is one of `command`'s.
fn group_end(text: &[u8], dash: usize, command: &Command) -> Option<usize> {
    let end = run_end(bounded(text, dash, LONGEST_GROUP), dash + 1, |b| b.is_ascii_alphabetic());
    let is_last = |flag: &String| flag.as_bytes() == [text[dash], text[end - 1]];
    command.flags.iter().any(is_last).then_some(end)
}

/// The value in `NAME=value`, whose sign is at `sign`, unless it is a path.
pub(super) fn variable(text: &[u8], sign: usize) -> Option<Range<usize>> {
    let name = Key::before(text, sign).name;
    let is_variable = text[sign] == b'='
        && name.first().is_some_and(u8::is_ascii_uppercase)
        && !name.iter().any(u8::is_ascii_lowercase);
    (is_variable && !glance(text, sign + 1).starts_with(b"/"))
        .then(|| value(text, sign + 1, b""))?
}

/// From the first `name=value` to the last, among the arguments that begin at `start`.
pub(super) fn pairs(text: &[u8], mut start: usize) -> Option<Range<usize>> {
    let (mut found, mut plain) = (None::<Range<usize>>, 0);
    while plain < MOST_PLAIN_ARGUMENTS {
        start = run_end(text, start, |byte| byte == b' ');
        // A shell's line may go on after a backslash.
        let gap = run_end(text, start, |byte| byte == b'\\');
        if gap > start && text.get(gap).is_some_and(u8::is_ascii_whitespace) {
            start = run_end(text, gap, |byte| byte.is_ascii_whitespace());
        }
        // Until there is a pair, nothing is skipped afterwards, so the search must stay short.
        let near = if found.is_some() { text } else { bounded(text, start, LONGEST_ARGUMENT) };
        let is_pair = near[start..argument_end(near, start)].contains(&b'=') && text[start] != b'-';
        let end = argument_end(if is_pair { text } else { near }, start);
        if end == start || matches!(&text[start..end], b"&&" | b"||" | b"|" | b";") {
            break;
        }
        plain = if is_pair { 0 } else { plain + 1 };
        if is_pair {
            found = Some(found.map_or(start, |pairs| pairs.start)..end);
        }
        if text.get(end) != Some(&b' ') {
            break;
        }
        start = end;
    }
    found
}

/// Where the shell's word at `start` ends: at a space outside its own quotes, or at the quote that
/// closes a string around the command.
fn argument_end(text: &[u8], start: usize) -> usize {
    let mut at = start;
    loop {
        at = run_end(text, at, |byte| byte > b' ' && !is_quote(byte));
        if !text.get(at).copied().is_some_and(is_quote) {
            return at;
        }
        let escapes = quote_start(text, at);
        let opens = escapes == start || text[..escapes].ends_with(b"=");
        at = match closing_quote(text, at) {
            closing if opens && !is_delimiter(text, at + 1) => {
                closing.map_or(text.len(), |it| it + 1)
            }
            Some(closing) if opens => closing + 1,
            _ if is_delimiter(text, at + 1) => return escapes.max(start),
            _ => at + 1,
        };
    }
}
