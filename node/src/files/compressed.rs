//! The logs that the kubelet has rotated and compressed. They never grow, so only a scan reads them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use firstfault_catalog::Catalog;
use firstfault_logs::LineParser;
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::FileSource;
use super::find::Found;
use super::pods::origin_of;
use super::tail::{BYTES_PER_TURN, LONGEST_LINE};
use crate::buffer::{EventBuffer, LineSink, Rules};
use crate::progress::Loss;
use crate::source::{Health, Inputs, Source, SourceHealth};

pub(crate) struct CompressedFiles {
    zone: TimeZone,
    waiting: Vec<Found>,
    current: Option<OpenFile>,
    opened: Vec<PathBuf>,
    problems: Vec<String>,
}

struct OpenFile {
    path: PathBuf,
    reader: BufReader<MultiGzDecoder<File>>,
    parser: LineParser,
    written: Timestamp,
    rules: Rules,
}

impl CompressedFiles {
    /// Those that lie beside the logs that `files` follows.
    pub(crate) fn beside(files: &mut FileSource, catalog: &Catalog) -> Self {
        let (zone, waiting) = (files.zone.clone(), files.finder.find(catalog).compressed);
        Self { zone, waiting, current: None, opened: Vec::new(), problems: Vec::new() }
    }

    fn open_next(&mut self) -> Option<OpenFile> {
        let Found { path, live_path, metadata, rules, .. } = self.waiting.pop()?;
        let file = File::open(&path)
            .map_err(|error| self.problems.push(format!("cannot read {}: {error}", path.display())))
            .ok()?;
        self.opened.push(path.clone());
        let written = metadata.modified().ok().and_then(|time| time.try_into().ok());
        Some(OpenFile {
            path,
            reader: BufReader::new(MultiGzDecoder::new(file)),
            parser: LineParser::new(origin_of(&live_path, rules), self.zone.clone()),
            written: written.unwrap_or_else(Timestamp::now),
            rules,
        })
    }
}

impl Source for CompressedFiles {
    fn read(&mut self, events: &mut EventBuffer) -> bool {
        if let Some(mut file) = self.current.take().or_else(|| self.open_next()) {
            let sink =
                &mut LineSink { events, written: file.written, are_new: false, rules: file.rules };
            match file.read(sink) {
                Ok(true) => self.current = Some(file),
                Ok(false) => file.parser.flush(sink),
                Err(error) => {
                    file.parser.flush(sink);
                    let path = file.path.display();
                    self.problems.push(format!("{path} was read only in part: {error}"));
                }
            }
        }
        self.current.is_some() || !self.waiting.is_empty()
    }

    fn health(&self, _: bool) -> SourceHealth {
        let health = if self.problems.is_empty() { Health::Ok } else { Health::Degraded };
        SourceHealth::new("compressed files", health, &self.problems.join("; "))
    }

    fn inputs(&self) -> Inputs {
        Inputs { paths: self.opened.clone(), ..Inputs::default() }
    }
}

impl OpenFile {
    /// Reads for one turn, and returns whether there is more.
    fn read(&mut self, sink: &mut LineSink<'_>) -> io::Result<bool> {
        let (mut line, mut bytes) = (Vec::new(), 0);
        while bytes < BYTES_PER_TURN && !sink.events.is_full() {
            line.clear();
            let length =
                self.reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
            if length == 0 {
                return Ok(false);
            }
            self.parser.line(&line, self.written, sink);
            if length == LONGEST_LINE && !line.ends_with(b"\n") {
                sink.events.lose(Loss::TooLong, 1);
                self.reader.skip_until(b'\n')?;
            }
            bytes += length;
        }
        Ok(true)
    }
}
