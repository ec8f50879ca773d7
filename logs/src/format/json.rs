//! Reads the top level of a JSON object with no recursion and no allocation.
//!
//! A JSON parser would refuse a line that a pager has cut. This gives the fields that are there.

use memchr::{memchr, memchr2};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    /// What is between a string's quotes, still escaped.
    Text(&'a str),
    /// Any other value, as written.
    Other(&'a str),
}

impl<'a> Value<'a> {
    pub(crate) fn raw(self) -> &'a str {
        let (Self::Text(raw) | Self::Other(raw)) = self;
        raw
    }

    /// Appends the value's text. journalctl writes text with control characters as an array of
    /// bytes, and a repeated field as an array of strings.
    pub(crate) fn decode(self, out: &mut String) {
        match self {
            Self::Text(raw) => unescape(raw, out),
            Self::Other(raw) => match raw.strip_prefix('[').map(str::trim_start) {
                Some(items) if items.starts_with('"') => unescape(string(&items[1..]).0, out),
                Some(items) => {
                    let bytes = items.split([',', ']']).map_while(|byte| byte.trim().parse().ok());
                    out.push_str(&String::from_utf8_lossy(&bytes.collect::<Vec<u8>>()));
                }
                None if raw == "null" => {}
                None => out.push_str(raw),
            },
        }
    }
}

/// The keys and values of an object, whose opening brace may be missing.
pub(crate) fn fields(object: &str) -> impl Iterator<Item = (&str, Value<'_>)> {
    let mut rest = object.strip_prefix('{').unwrap_or(object);
    std::iter::from_fn(move || {
        let (key, after) = string(rest.trim_ascii_start().strip_prefix('"')?);
        let after = after.trim_ascii_start().strip_prefix(':')?.trim_ascii_start();
        let (value, after) = match after.strip_prefix('"').map(string) {
            Some((text, after)) => (Value::Text(text), after),
            None => {
                let (other, after) = after.split_at(value_length(after));
                (Value::Other(other.trim_ascii_end()), after)
            }
        };
        rest = after.trim_ascii_start().strip_prefix(',').unwrap_or("");
        Some((key, value))
    })
}

/// Splits `text`, which follows an opening quote, around the closing one.
fn string(text: &str) -> (&str, &str) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        at += found;
        if bytes[at] == b'"' {
            return (&text[..at], &text[at + 1..]);
        }
        at += 2;
    }
    (text, "")
}

fn value_length(text: &str) -> usize {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b',' | b'}' | b']' if depth == 0 => break,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => at = text.len() - string(&text[at + 1..]).1.len() - 1,
            _ => {}
        }
        at += 1;
    }
    at
}

fn unescape(mut raw: &str, out: &mut String) {
    while let Some(at) = memchr(b'\\', raw.as_bytes()) {
        out.push_str(&raw[..at]);
        let mut chars = raw[at + 1..].chars();
        let escaped = chars.next();
        raw = chars.as_str();
        out.extend(escaped.map(|escaped| match escaped {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'b' | 'f' => ' ',
            'u' => code_point(&mut raw).unwrap_or(char::REPLACEMENT_CHARACTER),
            other => other,
        }));
    }
    out.push_str(raw);
}

fn code_point(raw: &mut &str) -> Option<char> {
    let first = code_unit(raw)?;
    char::from_u32(first.into()).or_else(|| {
        *raw = raw.strip_prefix("\\u")?;
        char::decode_utf16([first, code_unit(raw)?]).next()?.ok()
    })
}

fn code_unit(raw: &mut &str) -> Option<u16> {
    let (digits, rest) = raw.split_at_checked(4)?;
    *raw = rest;
    u16::from_str_radix(digits, 16).ok()
}
