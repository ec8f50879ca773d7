//! The headers that programs put on their own messages: klog, zap, logrus, capnslog and the like.

use firstfault_model::Level;

use super::json;
use crate::scan::{Scan, opening, starts_with_any};
use crate::time::{Stamp, When};

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Header<'a> {
    pub(crate) when: When,
    pub(crate) level: Level,
    /// Where another program's header would be, if this one passes its lines on.
    inner: &'a str,
}

/// The level that a program gave its message. Where one program passes on another's line, as k0s
/// and Docker do, it is the graver of the two.
pub fn level_of(message: &str) -> Level {
    let outer = Header::of(message.trim_ascii_start());
    let headers = std::iter::successors(outer, |header| Header::of(header.inner));
    let stated = headers.take(3).map(|header| header.level).max().unwrap_or_default();
    stated.max(bare_level(outer.map_or(message, |header| header.inner)))
}

/// The level of what Go's runtime and command-line tools print as they fail.
fn bare_level(text: &str) -> Level {
    if starts_with_any(text, &["panic: ", "fatal error: ", "error execution phase "]) {
        Level::Fatal
    } else if starts_with_any(text, &["error: ", "Error: ", "Error from server"]) {
        Level::Error
    } else {
        Level::Unstated
    }
}

impl<'a> Header<'a> {
    pub(crate) fn of(message: &'a str) -> Option<Self> {
        let scan = Scan(message);
        match scan.peek()? {
            b'{' => json_object(message),
            b'0'..=b'9' => dated(scan).or_else(|| klog_after(Level::Unstated, scan)),
            b'A'..=b'Z' => klog(scan).or_else(|| labelled(scan)),
            b'[' => labelled(scan),
            b't' | b'l' => logfmt(scan),
            b'r' => dated(Scan(message.strip_prefix("raft")?)),
            _ => None,
        }
    }
}

fn klog(scan: Scan<'_>) -> Option<Header<'_>> {
    let level = match scan.peek()? {
        b'I' => Level::Info,
        b'W' => Level::Warning,
        b'E' => Level::Error,
        b'F' => Level::Fatal,
        _ => return None,
    };
    klog_after(level, Scan(&scan.0[1..]))
}

fn klog_after(level: Level, mut scan: Scan<'_>) -> Option<Header<'_>> {
    Some(Header { when: When::Written(Stamp::klog(&mut scan)?), level, inner: "" })
}

/// A time and then perhaps a level: capnslog, zap's console form, Go's `log`, Calico.
fn dated(mut scan: Scan<'_>) -> Option<Header<'_>> {
    let written = Stamp::iso(&mut scan).map(When::Written);
    let when = written.or_else(|| When::epoch(&mut scan).filter(|_| scan.peek() == Some(b'\t')))?;
    scan.blanks();
    let level = scan.attempt(capnslog_level).or_else(|| {
        scan.attempt(|scan| {
            scan.eat("[");
            let level = named_level(scan.run(|byte| byte.is_ascii_alphabetic()))?;
            scan.word();
            Some(level)
        })
    });
    Some(Header { when, level: level.unwrap_or_default(), inner: scan.0 })
}

fn capnslog_level(scan: &mut Scan<'_>) -> Option<Level> {
    let level = match scan.peek()? {
        b'C' => Level::Fatal,
        b'E' => Level::Error,
        b'W' => Level::Warning,
        b'N' | b'I' | b'D' | b'T' => Level::Info,
        _ => return None,
    };
    scan.0 = scan.0[1..].strip_prefix(" | ")?;
    Some(level)
}

/// A level in capitals: `FATA[0000]`, `[ERROR] `, `[WARNING Swap]: `, `INFO `.
fn labelled(mut scan: Scan<'_>) -> Option<Header<'_>> {
    scan.eat("[");
    let level = named_level(scan.run(|byte| byte.is_ascii_uppercase()))?;
    matches!(scan.peek()?, b'[' | b']' | b':' | b' ' | b'\t').then_some(())?;
    let stamp = scan.eat("[").then(|| Stamp::iso(&mut scan)).flatten();
    scan.word();
    Some(Header { when: stamp.map_or(When::Unstated, When::Written), level, inner: scan.0 })
}

/// `time="…" level=error msg="…"`, however deeply its quotes are escaped.
fn logfmt(mut scan: Scan<'_>) -> Option<Header<'_>> {
    let is_quote = |byte| byte == b'"' || byte == b'\\';
    let mut header = Header::default();
    for _ in 0..3 {
        let key = scan.run(|byte| byte.is_ascii_lowercase());
        if !scan.eat("=") {
            break;
        }
        scan.run(is_quote);
        match key {
            "time" | "ts" | "t" => header.when = time_value(&mut scan),
            "level" | "lvl" => {
                header.level = named_level(scan.run(|byte| byte.is_ascii_alphabetic()))?;
            }
            "msg" => header.inner = scan.0,
            _ => break,
        }
        scan.word();
    }
    header.states_something().then_some(header)
}

/// zap, and the JSON forms of klog and logrus.
fn json_object(message: &str) -> Option<Header<'_>> {
    let mut header = Header::default();
    let (mut has_error, mut has_verbosity) = (false, false);
    for (key, value) in json::fields(message).take(32) {
        match key {
            "level" | "severity" | "lvl" => {
                header.level = named_level(value.raw()).unwrap_or_default();
            }
            "ts" | "time" | "timestamp" | "@timestamp" => {
                header.when = time_value(&mut Scan(opening(value.raw(), 40)));
            }
            "msg" | "message" => header.inner = value.raw(),
            "err" => has_error = true,
            "v" => has_verbosity = true,
            _ => {}
        }
        if header.level != Level::Unstated && header.when != When::Unstated {
            return Some(header);
        }
    }
    // klog's JSON has no level: errors are the messages with no verbosity.
    if header.level == Level::Unstated && !header.inner.is_empty() && (has_error || has_verbosity) {
        header.level = if has_verbosity { Level::Info } else { Level::Error };
    }
    header.states_something().then_some(header)
}

impl Header<'_> {
    fn states_something(&self) -> bool {
        self.level != Level::Unstated || self.when != When::Unstated
    }
}

fn time_value(scan: &mut Scan<'_>) -> When {
    Stamp::iso(scan).map(When::Written).or_else(|| When::epoch(scan)).unwrap_or_default()
}

pub(super) fn named_level(name: &str) -> Option<Level> {
    let mut lower = [0; 8];
    let lower = lower.get_mut(..name.len())?;
    lower.copy_from_slice(name.as_bytes());
    lower.make_ascii_lowercase();
    match &*lower {
        b"trace" | b"trac" | b"debug" | b"debu" | b"info" | b"notice" => Some(Level::Info),
        b"warn" | b"warning" => Some(Level::Warning),
        b"error" | b"erro" | b"err" | b"crit" | b"critical" | b"dpanic" => Some(Level::Error),
        b"fatal" | b"fata" | b"panic" | b"pani" => Some(Level::Fatal),
        _ => None,
    }
}
