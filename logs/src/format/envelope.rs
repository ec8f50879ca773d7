//! What syslog, journalctl, dmesg and kubectl put in front of a message.

use super::header::{Header, named_level};
use super::{Entry, priority_level};
use crate::names;
use crate::scan::{Scan, is_blank, opening};
use crate::time::{Stamp, When};

/// Opens the envelope that `line` begins with. The message keeps its indentation.
pub(crate) fn open(line: &str) -> Option<Entry<'_>> {
    let scan = Scan(line);
    let entry = match scan.peek()? {
        b'<' => with_priority(scan),
        b'[' => bracketed(scan).or_else(|| pod_prefix(scan)),
        b'0'..=b'9' => numeric(scan).or_else(|| syslog(scan)).or_else(|| talos(scan)),
        _ => syslog(scan).or_else(|| short_full(scan)).or_else(|| decoded_dmesg(scan)),
    };
    entry.or_else(|| undated(scan))
}

/// `Dec 25 08:00:00 host program[1]: `
pub(crate) fn syslog(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    let when = When::syslog(&mut scan)?;
    scan.blanks().then_some(())?;
    sender(when, scan).or_else(|| {
        // Some senders have no tag, and a pager may cut a line anywhere.
        let node = Some(scan.word()).filter(|word| word.bytes().all(is_host_byte))?;
        matches!(when, When::Written(_)).then_some(())?;
        Some(Entry { when, node, message: scan.0, ..Entry::default() })
    })
}

/// `Fri 2026-12-25 08:00:00 UTC host program[1]: `
fn short_full(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    let when = When::Written(Stamp::systemd(&mut scan)?);
    scan.blanks();
    sender(when, scan)
}

/// `2026-12-25T08:00:00+01:00 host program[1]: `, or a time in front of a container's line.
pub(crate) fn numeric(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    let line = scan.0;
    if let Some(stamp) = Stamp::american(&mut scan) {
        scan.eat(" ");
        return Some(Entry { when: When::Written(stamp), message: scan.0, ..Entry::default() });
    }
    let when = Stamp::iso(&mut scan).map(When::Written).or_else(|| When::epoch(&mut scan))?;
    let time = &line[..line.len() - scan.0.len()];
    (scan.eat(" ") || scan.0.is_empty()).then_some(())?;
    let is_rfc3339 = time.as_bytes().get(10) == Some(&b'T');
    let bare = Entry { when, message: scan.0, ..Entry::default() };
    if is_rfc3339 && time.as_bytes().get(19) == Some(&b',') {
        return Some(Entry { program: "kernel", ..bare });
    }
    // Only container runtimes write nanoseconds, and what follows them is free text.
    let is_runtime = is_rfc3339 && time.ends_with('Z') && time.len() > 27;
    let sent = sender(when, scan).filter(|entry| {
        let tag = &scan.0[..scan.0.len() - entry.message.len()];
        let is_sure = tag.contains('[') || names::is_known(entry.program);
        let is_likely = is_rfc3339 && !time.ends_with('Z') && !entry.node.is_empty();
        !is_runtime && !entry.node.is_empty() && (is_sure || is_likely)
    });
    let wraps = || Header::of(scan.0).is_some_and(|header| header.when != When::Unstated);
    sent.or_else(|| (is_runtime || is_rfc3339 && wraps()).then_some(bare))
}

/// `[   12.345678] ` or `[Fri Dec 25 08:00:00 2026] `, from dmesg or `-o short-monotonic`.
pub(crate) fn bracketed(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    let when = kernel_time(&mut scan)?;
    let journal = sender(when, scan).filter(|entry| {
        let has_pid = scan.0[..scan.0.len() - entry.message.len()].contains('[');
        !entry.node.is_empty() && (entry.program == "kernel" || has_pid)
    });
    // systemd logs to the kernel's buffer while it starts.
    let systemd = || tagged(when, "", scan).filter(|entry| entry.program == "systemd");
    let kernel = Entry { when, program: "kernel", message: scan.0, ..Entry::default() };
    Some(journal.or_else(systemd).unwrap_or(kernel))
}

fn kernel_time(scan: &mut Scan<'_>) -> Option<When> {
    scan.attempt(|scan| {
        scan.expect("[")?;
        scan.blanks();
        let uptime = scan.attempt(|scan| {
            scan.eat("+");
            (!scan.digits().is_empty() && scan.eat(".") && scan.digits().len() == 6).then_some(())
        });
        let when = uptime.map(|()| When::Unplaceable).or_else(|| When::ctime(scan))?;
        scan.expect("]")?;
        scan.eat(" ");
        Some(when)
    })
}

/// `kern  :err   : [   12.345678] `, from `dmesg -x`.
fn decoded_dmesg(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    scan.expect("kern  :")?;
    let level = named_level(scan.run(|byte| byte.is_ascii_lowercase())).unwrap_or_default();
    scan.blanks();
    scan.expect(": ")?;
    Some(Entry { level, ..bracketed(scan)? })
}

/// `10.0.0.1: kern: warning: [2026-12-25T08:00:00Z]: `, from `talosctl dmesg`.
fn talos(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    let mut field = || scan.word().strip_suffix(':');
    let (node, facility, level) = (field()?, field()?, field()?);
    scan.expect("[")?;
    let when = When::Written(Stamp::iso(&mut scan)?);
    scan.expect("]: ")?;
    let program = if facility == "kern" { "kernel" } else { "" };
    let level = named_level(level).unwrap_or_default();
    Some(Entry { when, node, program, level, message: scan.0, ..Entry::default() })
}

/// `[pod/name/container] `, from `kubectl logs --prefix`.
fn pod_prefix(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    scan.expect("[pod/")?;
    let (_, program) = scan.run(|byte| !is_blank(byte)).strip_suffix(']')?.split_once('/')?;
    scan.eat(" ");
    let untimed = Entry { message: scan.0, ..Entry::default() };
    Some(Entry { program, ..numeric(scan).unwrap_or(untimed) })
}

/// RFC 5424, or RFC 3164 or the kernel's buffer with the priority still in front.
fn with_priority(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    scan.expect("<")?;
    let level = priority_level(scan.number(1, 3)?);
    scan.expect(">")?;
    let entry = rfc5424(scan).or_else(|| syslog(scan)).or_else(|| numeric(scan));
    Some(Entry { level, ..entry.or_else(|| bracketed(scan))? })
}

fn rfc5424(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    scan.expect("1 ")?;
    let when = Stamp::iso(&mut Scan(scan.word())).map_or(When::Unstated, When::Written);
    let [node, program, _pid, _id] = [(); 4].map(|()| Some(scan.word()).filter(|w| *w != "-"));
    while scan.peek() == Some(b'[') {
        let mut ends = scan.0.match_indices(']').map(|(at, _)| at);
        scan.0 = &scan.0[ends.find(|at| !scan.0[..*at].ends_with('\\'))? + 1..];
    }
    scan.eat("-");
    scan.eat(" ");
    scan.eat("\u{feff}");
    let (node, program) = (node.unwrap_or(""), names::program(program.unwrap_or("")));
    Some(Entry { when, node, program, message: scan.0, ..Entry::default() })
}

/// `host program[1]: ` whose time, or part of it, was lost in copying.
fn undated(mut scan: Scan<'_>) -> Option<Entry<'_>> {
    let start = opening(scan.0, 120);
    let tag_end = memchr::memchr(b']', start.as_bytes());
    if !tag_end.is_some_and(|at| start[at..].starts_with("]:")) {
        let message = scan.0.strip_prefix("kernel: ")?;
        return Some(Entry { program: "kernel", message, ..Entry::default() });
    }
    while opening(scan.0, 16).split(' ').next()?.bytes().all(|b| b"0123456789:.".contains(&b)) {
        scan.word().bytes().next()?;
    }
    let entry = sender(When::Unstated, scan)?;
    scan.0[..scan.0.len() - entry.message.len()].contains('[').then_some(entry)
}

/// `host program[1]: `, or the same with no host.
fn sender(when: When, scan: Scan<'_>) -> Option<Entry<'_>> {
    let mut after_host = scan;
    // People mask names with stars and brackets.
    let node = after_host
        .run(|byte| is_host_byte(byte) || matches!(byte, b'*' | b'<' | b'>' | b'$' | b'{' | b'}'));
    let is_level = node.bytes().all(|b| b.is_ascii_uppercase()) && named_level(node).is_some();
    if after_host.blanks() && !is_level {
        tagged(when, node, after_host)
    } else {
        tagged(when, "", scan)
    }
}

fn tagged<'a>(when: When, node: &'a str, mut scan: Scan<'a>) -> Option<Entry<'a>> {
    let tag = scan.run(|byte| is_host_byte(byte) || matches!(byte, b'/' | b'@' | b'(' | b')'));
    let mut pid = None;
    if scan.eat("[") {
        pid = Some(scan.digits());
        (pid != Some("") && scan.eat("]")).then_some(())?;
    }
    (!tag.is_empty() && scan.eat(":") && (scan.eat(" ") || scan.0.is_empty())).then_some(())?;
    let mut program = names::program(tag);
    match program {
        "kernel" => _ = kernel_time(&mut scan),
        // Its pid alone does not tell, since a child of the machine's systemd logs under that name.
        "systemd"
            if pid.is_some_and(|pid| pid != "1") && scan.0.starts_with("Startup finished") =>
        {
            program = names::USER_MANAGER;
        }
        _ => {}
    }
    Some(Entry { when, node, program, message: scan.0, ..Entry::default() })
}

fn is_host_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_')
}
