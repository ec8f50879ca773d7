//! Finds where a line break was lost.

use firstfault_model::Level;
use memchr::{memchr_iter, memchr2_iter};

use crate::format::header::Header;
use crate::format::{Entry, envelope, event_row, tool};
use crate::scan::{Scan, opening, starts_with_any};
use crate::time::When;

/// How far ahead a header is looked for from where one might begin.
const REACH: usize = 400;

/// As much of `text` as shows where its first line ends. Searching all of a very long line for
/// each of its parts would take quadratic time.
pub(crate) fn window(text: &str) -> &str {
    let sizes = std::iter::successors(Some(1024), |size| Some(size * 8));
    let mut windows = sizes.take_while(|size| *size < text.len()).map(|size| opening(text, size));
    let shows_end = |window: &&str| {
        let end = match envelope::open(window) {
            Some(Entry { message, .. }) => {
                in_enveloped(window, message).map(|at| window.len() - message.len() + at)
            }
            None => in_bare(window, event_row::parse(window).is_some()),
        };
        end.is_some_and(|end| end + REACH <= window.len())
    };
    windows.find(shows_end).unwrap_or(text)
}

/// Where the next line begins in `message`, the part of `line` that follows its envelope.
pub(crate) fn in_enveloped(line: &str, message: &str) -> Option<usize> {
    if line.starts_with('[') {
        let opens = |at: usize| envelope::bracketed(Scan(opening(&message[at..], REACH))).is_some();
        return memchr_iter(b'[', message.as_bytes()).find(|at| *at > 0 && opens(*at));
    }
    let mut starts = clock_times(message).filter_map(|time| envelope_before(message, time));
    starts.find(|at| *at > 0 && !is_introduced(&message[..*at], false))
}

/// Where the next line begins in `line`, which has no envelope. A header that is quoted, or that
/// a colon introduces, is part of the message.
pub(crate) fn in_bare(line: &str, is_event: bool) -> Option<usize> {
    let mut quotes = Quotes::default();
    let mut times = clock_times(line).filter_map(|time| {
        let at = envelope_before(line, time).or_else(|| header_before(line, time))?;
        (at > 0).then_some(at)
    });
    let timed = times.find(|at| {
        let before = &line[..*at];
        // `grep` puts a file's name and a colon in front.
        let is_file = before.ends_with(':') && before.len() < REACH && !before.contains(' ');
        is_file || !is_introduced(before, true) && !quotes.are_open(line, *at)
    });
    let tagged = next_bracket(line, timed.unwrap_or(line.len())).or(timed);
    next_event(line, tagged.unwrap_or(line.len()), is_event).or(tagged)
}

/// A tag of kubeadm's, or the next of several JSON objects.
fn next_bracket(line: &str, end: usize) -> Option<usize> {
    let mut quotes = Quotes::default();
    memchr2_iter(b'[', b'{', &line.as_bytes()[..end]).filter(|at| *at > 0).find(|at| {
        let (before, rest) = (&line[..*at], opening(&line[*at..], REACH));
        if rest.starts_with('{') {
            let follows_object = line.starts_with('{') && before.trim_ascii_end().ends_with('}');
            return follows_object && !quotes.are_open(line, *at);
        }
        let is_check = rest.starts_with("[ERROR ") || rest.starts_with("[WARNING ");
        (is_check || !is_introduced(before, true) && !before.ends_with("] "))
            && tool::is_kubeadm(rest)
    })
}

/// The next row of a table of events. If `line` begins with a row, the first type is its own.
fn next_event(line: &str, end: usize, is_event: bool) -> Option<usize> {
    let starts = memchr2_iter(b'N', b'W', &line.as_bytes()[..end]);
    let types = starts.filter(|at| starts_with_any(&line[*at..], &["Normal ", "Warning "]));
    types.skip(usize::from(is_event)).find_map(|at| {
        let before = line[..at].strip_suffix(' ')?.trim_ascii_end();
        let row = event_row::parse(opening(&line[at..], REACH))?;
        // In `get events` the age comes first, and in `describe` it comes later.
        let age = before.rsplit(' ').next().filter(|word| event_row::is_age(word));
        let start =
            age.filter(|_| row.program.is_empty()).map_or(at, |age| before.len() - age.len());
        (start > 0).then_some(start)
    })
}

/// Where each `hh:mm:ss` begins.
fn clock_times(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    memchr_iter(b':', bytes).filter_map(move |colon| {
        let start = colon.checked_sub(2)?;
        let time = bytes.get(start..start + 8)?;
        (time[5] == b':' && [0, 1, 3, 4, 6, 7].iter().all(|at| time[*at].is_ascii_digit()))
            .then_some(start)
    })
}

/// Where the envelope begins whose time of day is at `time`.
fn envelope_before(text: &str, time: usize) -> Option<usize> {
    let opens = |at: usize, open: fn(Scan<'_>) -> Option<Entry<'_>>| {
        let entry = open(Scan(opening(text.get(at..)?, REACH)))?;
        (!entry.program.is_empty() && matches!(entry.when, When::Written(_))).then_some(at)
    };
    let before = text[..time].strip_suffix([' ', 'T'])?;
    if before.len() >= 10 && before.as_bytes()[before.len() - 3] == b'-' {
        return opens(before.len() - 10, envelope::numeric);
    }
    let without_day = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let month = without_day.strip_suffix(' ')?.trim_ascii_end();
    (before.len() - without_day.len() <= 2).then_some(())?;
    let word = month.bytes().rev().take(16).take_while(|b| !b" :".contains(b)).count();
    // The month may be stuck to the end of the last line.
    opens(month.len() - word, envelope::syslog)
        .or_else(|| opens(month.len().checked_sub(3)?, envelope::syslog))
}

/// Where the program's own header begins whose time of day is at `time`.
fn header_before(text: &str, time: usize) -> Option<usize> {
    // The lengths of `I1225 `, `time="2026-12-25T`, `INFO[2026-12-25T` and `2026-12-25 `.
    [6, 17, 16, 11].into_iter().find_map(|length| {
        let at = time.checked_sub(length)?;
        let rest = opening(text.get(at..)?, REACH);
        let header = Header::of(rest)?;
        let is_whole = header.when != When::Unstated && header.level != Level::Unstated;
        // A date in a sentence may be followed by a word such as "error".
        let is_sure = length != 11 || at == 0 || opening(rest, 48).contains(['|', '\t', '[']);
        (is_whole && is_sure).then_some(at)
    })
}

/// Whether `before` leads up to a quotation.
fn is_introduced(before: &str, by_colon: bool) -> bool {
    let marks: &[char] = if by_colon { &[':', '=', '|', '('] } else { &['=', '('] };
    let opens_quote =
        before.strip_suffix(['"', '\'']).is_some_and(|b| b.ends_with(['=', ' ', ':', '\\']));
    opens_quote || before.trim_ascii_end().ends_with(marks)
}

/// Counts quotes from left to right, once however often it is asked.
#[derive(Default)]
struct Quotes {
    counted_to: usize,
    are_open: bool,
}

impl Quotes {
    fn are_open(&mut self, text: &str, at: usize) -> bool {
        let (bytes, from) = (text.as_bytes(), self.counted_to.min(at));
        for quote in memchr_iter(b'"', &bytes[from..at]) {
            self.are_open ^= bytes[..from + quote].last() != Some(&b'\\');
        }
        self.counted_to = self.counted_to.max(at);
        self.are_open
    }
}
