//! Reads one input, through whatever layers it is packed in.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use memchr::memchr3;

use crate::bytes::{Budget, Content, Head, Lines, Refusal, Utf16};
use crate::draft::Output;
use crate::paste::{colour, survey};
use crate::text::Text;
use crate::time::Clues;
use crate::{Options, Origin, limits};

/// A file or a stream that the user named, or that is in a folder that they named.
pub(crate) struct Input<'a> {
    pub(crate) options: &'a Options,
    /// What the files around it say about time.
    pub(crate) clues: &'a Clues,
    pub(crate) budget: &'a Budget,
    /// The bytes in the inputs before it.
    pub(crate) done: u64,
    pub(crate) out: Output<'a>,
}

impl Input<'_> {
    /// Reads the input itself, from a file.
    pub(crate) fn file(&mut self, path: &Path, file: &File) {
        let name = &path.to_string_lossy();
        let is_seekable = file.metadata().is_ok_and(|metadata| metadata.is_file());
        self.reporting(name, |input| {
            let head = Head::read_from(input.budget.earning(file))?;
            match head.content() {
                Content::Zip if is_seekable => input.zip(name, input.budget.earning(file), 1),
                Content::Journal if is_seekable => {
                    input.budget.earn(file.metadata()?.len());
                    input.journal_file(name, path)
                }
                _ => input.unpack(name, head, 0),
            }
        });
    }

    /// Reads a stream that lies under `depth` layers.
    pub(crate) fn stream(&mut self, name: &str, reader: &mut dyn Read, depth: usize) {
        self.reporting(name, |input| input.layer(name, reader, depth));
    }

    /// Reports a failure of `read`: as a warning if it read something, and else as a skipped file.
    fn reporting(&mut self, name: &str, read: impl FnOnce(&mut Self) -> io::Result<()>) {
        let before = self.out.tally.lines;
        let result = read(self);
        // Every layer fails once the budget is spent. The innermost says so.
        let is_news = result.is_err() && self.budget.is_news();
        match result {
            Err(error) if is_news && self.out.tally.lines > before => {
                self.out.tally.warn(name, format_args!("read only in part: {}", reason(&error)));
            }
            Err(error) if is_news => self.out.tally.skip(name, reason(&error)),
            _ => {}
        }
        self.report_progress();
    }

    pub(crate) fn report_progress(&mut self) {
        self.out.sink.progress(self.done + self.budget.stored());
    }

    fn layer(&mut self, name: &str, reader: &mut dyn Read, depth: usize) -> io::Result<()> {
        self.unpack(name, Head::read_from(reader)?, depth)
    }

    fn unpack(&mut self, name: &str, mut head: Head<impl Read>, depth: usize) -> io::Result<()> {
        if depth > limits::NESTING {
            return Err(io::Error::other(Refusal::Nesting));
        }
        let (budget, inner) = (self.budget, depth + 1);
        match head.content() {
            Content::Text => self.text(name, head),
            Content::Utf16 { is_big_endian } => {
                self.text(name, Head::read_from(Utf16::new(head, is_big_endian))?)
            }
            Content::Gzip => {
                self.layer(name, &mut budget.spending(MultiGzDecoder::new(head)), inner)
            }
            Content::Zstd => {
                let mut decoder = zstd::Decoder::new(head)?;
                decoder.window_log_max(limits::WINDOW_LOG)?;
                self.layer(name, &mut budget.spending(decoder), inner)
            }
            Content::Xz => {
                let kibibytes = 1 << (limits::WINDOW_LOG - 10);
                let decoder =
                    lzma_rust2::XzReader::new_mem_limit(io::BufReader::new(head), true, kibibytes);
                self.layer(name, &mut budget.spending(decoder), inner)
            }
            Content::Tar => self.tar(name, &mut head, inner),
            Content::Zip => self.zip_stream(name, &mut head, inner),
            Content::Journal => self.journal_stream(name, &mut head),
            Content::JournalExport => self.journal_export(name, &mut head),
            Content::Unreadable(reason) => Err(io::Error::other(reason)),
        }
    }

    fn text(&mut self, name: &str, head: Head<impl Read>) -> io::Result<()> {
        let mut clues = Clues::default();
        let layout = survey(head.beginning(), &mut clues);
        let clock = clues.clock(self.clues, head.is_whole(), self.options);
        let mut text = Text::new(Origin::of(name.as_ref()), layout, clock);
        let capacity = head.beginning().len() * 2;
        let mut lines = Lines::new(head, capacity);
        let (mut is_valid, mut buffer) = (true, String::new());
        let before = self.out.tally.lines;
        while let Some(block) = lines.next_block() {
            let block = str::from_utf8(block).map(Cow::Borrowed).unwrap_or_else(|_| {
                is_valid = false;
                String::from_utf8_lossy(block)
            });
            self.block(&block, &mut text, &mut buffer);
            self.report_progress();
        }
        let cut = lines.cut + text.finish(&mut self.out);
        let tally = &mut self.out.tally;
        if tally.lines == before {
            return Err(lines.error.unwrap_or_else(|| io::Error::other("it is blank")));
        }
        tally.files += 1;
        if cut > 0 {
            let limit = limits::LINE >> 20;
            tally.warn(name, format_args!("lines longer than {limit} MiB were cut short: {cut}"));
        }
        if !is_valid {
            tally.warn(name, "some bytes are not UTF-8, and were replaced");
        }
        lines.error.map_or(Ok(()), Err)
    }

    fn block(&mut self, mut block: &str, text: &mut Text, buffer: &mut String) {
        loop {
            let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r' | 0);
            let (breaks, rest) = block.split_at(block.bytes().take_while(is_break).count());
            text.line_feeds(breaks.bytes().filter(|byte| *byte == b'\n').count() as u64);
            if rest.is_empty() {
                return;
            }
            let line;
            (line, block) =
                rest.split_at(memchr3(b'\n', b'\r', 0, rest.as_bytes()).unwrap_or(rest.len()));
            text.line(colour::plain(line, buffer), &mut self.out);
            self.budget.add_line();
        }
    }
}

/// `error` as a reason for people.
pub(crate) fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "it ends too soon; copy it again".to_owned(),
        io::ErrorKind::PermissionDenied => "permission denied; try again with sudo".to_owned(),
        io::ErrorKind::NotFound => "there is no such file or folder".to_owned(),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            format!("it is damaged ({error})")
        }
        _ => error.to_string(),
    }
}
