//! The files that container runtimes write: CRI's format and Docker's JSON.

use super::json;
use crate::limits;
use crate::scan::{Scan, opening};
use crate::time::{Stamp, When};

/// A line, or a part of one that was too long for the runtime's buffer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub(crate) when: When,
    is_stderr: bool,
    pub(crate) is_partial: bool,
    pub(crate) text: &'a str,
}

impl<'a> Chunk<'a> {
    /// `2026-12-25T08:00:00.000000000Z stderr F text`
    pub(crate) fn cri(line: &'a str) -> Option<Self> {
        // Many formats begin with a time, and the next word is quicker to check.
        line[memchr::memchr(b' ', line.as_bytes())?..].starts_with(" std").then_some(())?;
        let mut scan = Scan(line);
        let when = When::Written(Stamp::iso(&mut scan)?);
        let is_stderr = scan.eat(" stderr ");
        (is_stderr || scan.eat(" stdout ")).then_some(())?;
        let is_partial = scan.eat("P");
        (is_partial || scan.eat("F")).then_some(())?;
        (scan.eat(" ") || scan.0.is_empty()).then_some(())?;
        Some(Self { when, is_stderr, is_partial, text: scan.0 })
    }

    /// `{"log":"text\n","stream":"stderr","time":"…"}`, with its text decoded into `buffer`.
    pub(crate) fn docker(line: &str, buffer: &'a mut String) -> Option<Self> {
        let mut fields = json::fields(line.strip_prefix('{')?).peekable();
        fields.peek().filter(|(key, _)| matches!(*key, "log" | "stream"))?;
        let (mut log, mut stream, mut when) = (None, None, When::Unstated);
        for (key, value) in fields {
            match key {
                "log" => log = Some(value),
                "stream" => stream = Some(value.raw()),
                "time" => when = Stamp::iso(&mut Scan(value.raw())).map_or(when, When::Written),
                _ => {}
            }
        }
        buffer.clear();
        log?.decode(buffer);
        // A line that was cut short has lost its line feed too, but nothing will complete it.
        let is_partial = stream.is_some() && !buffer.ends_with('\n');
        Some(Self { when, is_stderr: stream == Some("stderr"), is_partial, text: buffer })
    }
}

/// The beginnings of lines, on standard output and standard error, whose ends are yet to come.
#[derive(Debug, Default)]
pub(crate) struct Partials {
    streams: [Partial; 2],
    /// How many lines were too long to keep whole.
    pub(crate) cut: u64,
}

#[derive(Debug, Default)]
struct Partial {
    when: When,
    text: String,
    is_cut: bool,
}

impl Partials {
    /// Calls `whole` with the line that `chunk` ends, if any.
    pub(crate) fn add(&mut self, chunk: Chunk<'_>, whole: impl FnOnce(When, &str)) {
        let partial = &mut self.streams[usize::from(chunk.is_stderr)];
        if partial.text.is_empty() {
            if !chunk.is_partial {
                return whole(chunk.when, chunk.text);
            }
            partial.when = chunk.when;
        }
        if !partial.is_cut {
            let kept = opening(chunk.text, limits::LINE - partial.text.len());
            partial.text.push_str(kept);
            partial.is_cut = kept.len() < chunk.text.len();
            self.cut += u64::from(partial.is_cut);
        }
        if !chunk.is_partial {
            let Partial { when, text, .. } = std::mem::take(partial);
            whole(when, &text);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.streams.iter().all(|partial| partial.text.is_empty())
    }

    /// Gives up waiting.
    pub(crate) fn take(&mut self) -> [(When, String); 2] {
        std::mem::take(&mut self.streams).map(|partial| (partial.when, partial.text))
    }
}
