//! Secrets that are known by the name in front of them.

use std::ops::Range;

use super::{ends_with_any, ends_word, is_token_byte, run_end, trimmed};

/// How much of a name or a value is looked at to judge it.
const GLANCE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    /// People choose the value, so it may look like anything.
    Password,
    /// A machine chose the value.
    Token,
    /// The value may instead be the name of something, such as a Kubernetes Secret.
    Doubtful,
}

impl Name {
    fn of(name: &[u8]) -> Option<Self> {
        let (kind, endings): (_, &[_]) = match name.last()?.to_ascii_lowercase() {
            b'd' => (Self::Password, &["password", "passwd"]),
            b'e' if ends_with_any(name, &["passphrase"]) => return Some(Self::Password),
            b'e' => (Self::Token, &["cookie"]),
            b's' => (Self::Password, &["creds", "_pass"]),
            b'n' => (Self::Token, &["token", "dockerconfigjson"]),
            b't' if name.len() == "secret".len() => (Self::Doubtful, &["secret"]),
            b't' => (Self::Token, &["_secret", "client-secret", "clientsecret"]),
            b'a' => (Self::Token, &["key-data"]),
            b'h' if name.len() == "auth".len() => (Self::Doubtful, &["auth"]),
            b'y' if ends_with_any(name, &["key"]) => {
                let owner = &name[..name.len() - "key".len()];
                let owner = owner.strip_suffix(b"-").or(owner.strip_suffix(b"_")).unwrap_or(owner);
                let owners = ["api", "access", "secret", "private", "account", "certificate"];
                return ends_with_any(owner, &owners).then_some(Self::Token);
            }
            _ => return None,
        };
        ends_with_any(name, endings).then_some(kind)
    }
}

/// The value in `name=value`, `name: value` or `"name":"value"`, whose sign is at `at`.
pub(super) fn field(text: &[u8], at: usize) -> Option<Range<usize>> {
    let before = text[at.saturating_sub(GLANCE)..at].trim_ascii_end();
    let quotes =
        before.iter().rev().take_while(|byte| matches!(byte, b'"' | b'\\' | b'\'')).count();
    let before = &before[..before.len() - quotes];
    let length = before.iter().rev().take_while(|byte| is_name_byte(**byte)).count();
    let (leading, name) = before.split_at(before.len() - length);
    let kind = Name::of(name)?;

    let is_json = quotes > 0;
    let is_assignment = text[at] == b'=';
    let start =
        run_end(text, at + 1, |byte| byte == b' ' && (!is_assignment || text[at - 1] == b' '));
    let sample = glance(text, start);
    let is_quoted = opening_quote(text, start).is_some();
    let is_secret = match kind {
        Name::Doubtful => is_random(sample) && sample.iter().any(u8::is_ascii_uppercase),
        _ if is_assignment || is_json && is_quoted => true,
        // `Password:value`, as Go prints a struct.
        _ if start == at + 1 && name[0].is_ascii_uppercase() => true,
        // YAML, or else a sentence such as "failed to get token: timed out".
        Name::Password => leading.trim_ascii().is_empty() || is_quoted || is_mixed(sample),
        Name::Token => is_random(sample),
    };
    let in_list = !is_assignment || leading.ends_with(b"?") || leading.ends_with(b"&");
    is_secret.then(|| value(text, start, kind != Name::Password || in_list)).flatten()
}

/// The value in `--name value`, whose name begins at `start`.
pub(super) fn flag(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = run_end(&text[..text.len().min(start + GLANCE)], start, is_name_byte);
    let kind = Name::of(&text[start..end]).filter(|kind| *kind != Name::Doubtful)?;
    let start = run_end(text, end, |byte| byte == b' ');
    let word = glance(text, start);
    let is_prose =
        ["is", "or", "and", "flag", "must", "to", "was"].map(str::as_bytes).contains(&word);
    let is_value = start > end && !word.starts_with(b"-") && !is_prose;
    is_value.then(|| value(text, start, kind == Name::Token)).flatten()
}

/// The credential in `Bearer value` or `Basic value`.
pub(super) fn authorization(text: &[u8], at: usize) -> Option<Range<usize>> {
    let rest = &text[at + 1..];
    let scheme = [&b"earer "[..], b"asic "].into_iter().find(|scheme| rest.starts_with(scheme))?;
    let start = at + 1 + scheme.len();
    let secret = trimmed(text, start..run_end(text, start, is_token_byte));
    let word = &text[secret.clone()];
    let is_header = text[..at].rchunks(24).next().is_some_and(|before| {
        before.windows(12).any(|window| window.eq_ignore_ascii_case(b"uthorization"))
    });
    let has_capital = word.iter().skip(1).any(u8::is_ascii_uppercase);
    let is_encoded = word.len() >= 8 && (has_capital || word.iter().any(u8::is_ascii_digit));
    let is_word = [&b"token"[..], b"realm=", b"auth"].iter().any(|known| word.starts_with(known));
    (is_encoded && !word.starts_with(b"realm=") || is_header && !is_word).then_some(secret)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// The beginning of the value at `start`, without its quote.
fn glance(text: &[u8], start: usize) -> &[u8] {
    let text = &text[..text.len().min(start + GLANCE)];
    let start = opening_quote(text, start).map_or(start, |quote| quote + 1);
    &text[trimmed(text, start..run_end(text, start, |byte| !ends_word(byte)))]
}

/// Whether `word` is long, and has letters and digits but nothing of an address or a path.
fn is_random(word: &[u8]) -> bool {
    let is_path = word.starts_with(b"/");
    word.len() >= 16 && word.iter().all(|byte| is_token_byte(*byte)) && is_mixed(word) && !is_path
}

fn is_mixed(word: &[u8]) -> bool {
    word.len() >= 6
        && word.iter().any(u8::is_ascii_digit)
        && word.iter().any(u8::is_ascii_alphabetic)
}

/// Where the quote is, if the value at `start` opens with one, however deeply it is escaped.
fn opening_quote(text: &[u8], start: usize) -> Option<usize> {
    let quote = run_end(text, start, |byte| byte == b'\\');
    matches!(text.get(quote), Some(b'"' | b'\'')).then_some(quote)
}

/// The value at `start`, unless it is a placeholder or a switch.
fn value(text: &[u8], start: usize, ends_at_separator: bool) -> Option<Range<usize>> {
    let word = glance(text, start);
    let is_empty =
        ["true", "false", "null", "nil", "<nil>", "<none>"].map(str::as_bytes).contains(&word);
    if is_empty || word.starts_with(b"${") || word.starts_with(b"$(") {
        return None;
    }
    let Some(quote) = opening_quote(text, start) else {
        let ends =
            |byte| ends_word(byte) || ends_at_separator && matches!(byte, b'&' | b',' | b';');
        return Some(trimmed(text, start..run_end(text, start, |byte| !ends(byte))));
    };
    // `password=` may be the last thing inside someone else's quotes.
    if text.get(quote + 1).is_none_or(|byte| *byte == b' ') {
        return None;
    }
    // A quote inside the value has one more level of backslashes than the one that ends it.
    let escapes = quote - start;
    let mut backslashes = 0;
    for (at, byte) in text.iter().enumerate().skip(quote + 1) {
        if *byte == text[quote] && backslashes % (2 * escapes + 2) <= escapes {
            return Some(quote + 1..at - backslashes.min(escapes));
        }
        backslashes = if *byte == b'\\' { backslashes + 1 } else { 0 };
    }
    Some(quote + 1..text.len())
}
