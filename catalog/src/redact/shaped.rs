//! Secrets that are known by their shape.

use std::ops::Range;

use memchr::memmem;

use super::{ends_with_any, ends_word, is_token_byte, run_end, trimmed};

/// A token with its issuer's prefix, in which the byte at `at` is the mark that we stop for.
pub(super) fn prefixed(text: &[u8], at: usize) -> Option<Range<usize>> {
    // Each prefix, where its mark is, and the least length of such a token.
    let kinds: &[(&str, usize, usize)] = match (text[at], at.checked_sub(1).map(|at| text[at])) {
        // JSON in base64: JWTs, and registries' credentials.
        (b'J', _) => &[("eyJ", 2, 24)],
        // AWS and Google.
        (b'A', _) => &[("AKIA", 0, 20), ("ASIA", 0, 20), ("AIza", 0, 39)],
        (b'.', Some(b'9')) => &[("ya29.", 4, 24)],
        // k3s and RKE2.
        (b'K', _) => &[("K10", 0, 67)],
        // PEM in base64, as in a kubeconfig.
        (b'L', _) => &[("LS0tLS1CRUdJTi", 0, 24)],
        // OpenShift.
        (b'~', _) => &[("sha256~", 6, 40)],
        // GitHub, Docker Hub and GitLab.
        (b'_', Some(b'p' | b's' | b'o')) => &[("ghp_", 3, 40), ("ghs_", 3, 40), ("gho_", 3, 40)],
        (b'_', Some(b't')) => &[("github_pat_", 10, 40), ("dckr_pat_", 8, 30)],
        (b'-', Some(b't')) => &[("glpat-", 5, 26)],
        _ => return None,
    };
    kinds.iter().find_map(|(prefix, mark, least)| {
        let start =
            at.checked_sub(*mark).filter(|at| text[*at..].starts_with(prefix.as_bytes()))?;
        begins_word(text, start).then_some(())?;
        let is_inside = |byte| is_token_byte(byte) || byte == b':' && *prefix == "K10";
        Some(trimmed(text, start..run_end(text, start, is_inside))).filter(|t| t.len() >= *least)
    })
}

/// Whether a word begins at `at`, perhaps after an escape such as `\n`, `\u0026` or `%3D`.
fn begins_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [] | [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// The secret half of `abcdef.0123456789abcdef`, whose dot is at `dot`. The other is its name.
pub(super) fn bootstrap_token(text: &[u8], dot: usize) -> Option<Range<usize>> {
    let is_part = |part: &[u8]| part.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    let (start, end) = (dot.checked_sub(6)?, dot + 17);
    let secret = text.get(dot + 1..end)?;
    let goes_on = match text[end..] {
        [b'.', next, ..] | [next, ..] => next.is_ascii_alphanumeric() || next == b'-',
        [] => false,
    };
    let is_alone =
        !goes_on && begins_word(text, start) && !matches!(text[..start], [.., b'-' | b'.']);
    if !is_alone || !is_part(secret) || !is_part(&text[start..dot]) {
        return None;
    }
    // An Event is named after its object, a dot, and the time in hexadecimal.
    let is_event = secret[0] == b'1' && secret.iter().all(u8::is_ascii_hexdigit);
    (!is_event && secret.iter().any(u8::is_ascii_digit)).then_some(dot + 1..end)
}

/// The password in `user:password@host`, which begins at `start`.
pub(super) fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let url = &text[start..text.len().min(start + 512)];
    let colon = run_end(url, 0, |byte| !ends_word(byte) && !matches!(byte, b':' | b'/' | b'['));
    (url.get(colon) == Some(&b':')).then_some(())?;
    let port_end = run_end(url, colon + 1, |byte| byte.is_ascii_digit());
    if port_end > colon + 1 && matches!(url.get(port_end), Some(b'/' | b',' | b'?')) {
        return None;
    }
    // People leave `@` and `/` unescaped in passwords, so the last `@` ends it.
    let url = &url[..run_end(url, colon, |byte| !ends_word(byte))];
    let first = colon + url[colon..].iter().position(|byte| *byte == b'@')?;
    let mut signs = first..run_end(url, first, |byte| byte != b',');
    let last = signs.rfind(|at| url[*at] == b'@' && !url[*at..].starts_with(b"@sha256:"))?;
    Some(start + colon + 1..start + last)
}

/// The whole query that begins at `start`, if it is signed. Together its parts are a credential.
pub(super) fn signed_query(text: &[u8], start: usize) -> Option<Range<usize>> {
    let mut end = start;
    loop {
        end = run_end(text, end, |byte| !ends_word(byte) && byte != b'?');
        // Go's JSON writes `&` as `\u0026`.
        let escaped = run_end(text, end, |byte| byte == b'\\');
        if escaped == end || !text[escaped..].starts_with(b"u00") {
            break;
        }
        end = escaped;
    }
    let query = &text[start..end];
    let is_signed = memchr::memchr_iter(b'=', query).any(|at| {
        let name = &query[..at];
        let is_named = |short: &str| {
            let before = name.strip_suffix(short.as_bytes());
            before.is_some_and(|b| b.is_empty() || ends_with_any(b, &["&", "u0026", "&amp;"]))
        };
        ends_with_any(name, &["signature", "-credential", "hmac", "accesskeyid", "__token__"])
            || is_named("sig")
            || is_named("verify")
    });
    is_signed.then(|| trimmed(text, start..end))
}

/// The inside of the private key whose first line begins at `at`. A key cut short has no end.
pub(super) fn pem_key(text: &[u8], at: usize) -> Option<Range<usize>> {
    const OPENING: &[u8] = b"PRIVATE KEY-----";
    let label = &text[at..text.len().min(at + 48)];
    let start = at + memmem::find(label, OPENING)? + OPENING.len();
    Some(start..memmem::find(&text[start..], b"-----END").map_or(text.len(), |end| start + end))
}
