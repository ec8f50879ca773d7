//! Removes terminal escapes and invisible characters.

/// How the escape character is shown by `cat -v`, rsyslog, and editors.
const SHOWN_ESCAPES: [&str; 4] = ["^[", "#033", "\u{241b}", "\u{fffd}"];

/// `text` without colours, with ordinary spaces, and on one line. `buffer` holds it if need be.
pub(crate) fn plain<'a>(text: &'a str, buffer: &'a mut String) -> &'a str {
    // With no early exit, this compiles to vector instructions.
    if !text.bytes().fold(false, |found, byte| found | is_suspect(byte)) {
        return text;
    }
    buffer.clear();
    let mut rest = text;
    while let Some(at) = rest.bytes().position(is_suspect) {
        buffer.push_str(&rest[..at]);
        rest = replace_one(&rest[at..], buffer);
    }
    buffer.push_str(rest);
    buffer
}

#[inline]
fn is_suspect(byte: u8) -> bool {
    ((byte < b' ') & (byte != b'\t')) | (byte >= 0x7f) | (byte == b'#') | (byte == b'^')
}

/// Deals with the first character or escape of `text`, and returns the rest.
fn replace_one<'a>(text: &'a str, out: &mut String) -> &'a str {
    let shown = SHOWN_ESCAPES.iter().find_map(|escape| text.strip_prefix(escape));
    if let Some(rest) = shown.and_then(control_sequence) {
        return rest;
    }
    // rsyslog writes a tab and a line feed in octal.
    if let Some(rest) = text.strip_prefix("#011").or_else(|| text.strip_prefix("#012")) {
        out.push(if text.starts_with("#011") { '\t' } else { ' ' });
        return rest;
    }
    let mut chars = text.chars();
    match chars.next() {
        Some('\x1b') => return after_escape(chars.as_str()),
        Some('\n' | '\r') => {
            out.truncate(out.trim_ascii_end().len());
            out.push(' ');
            return chars.as_str().trim_ascii_start();
        }
        Some('\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{3000}') => out.push(' '),
        Some('\u{feff}' | '\u{200b}') | None => {}
        Some(other) if other.is_control() => {}
        Some(other) => out.push(other),
    }
    chars.as_str()
}

fn after_escape(text: &str) -> &str {
    // A title or a link runs to a bell or to another escape.
    if let Some(command) = text.strip_prefix(']') {
        return command.find(['\x07', '\x1b']).map_or("", |end| &command[end..]);
    }
    let short = || text.strip_prefix("(B").or_else(|| text.strip_prefix(['\\', '=', '>']));
    control_sequence(text).or_else(short).unwrap_or(text)
}

/// What follows `[1;31m` or the like.
fn control_sequence(text: &str) -> Option<&str> {
    let is_parameter = |c: char| c.is_ascii_digit() || matches!(c, ';' | ':' | '?');
    let after = text.strip_prefix('[')?.trim_start_matches(is_parameter);
    after.strip_prefix(|c: char| c.is_ascii_alphabetic())
}
