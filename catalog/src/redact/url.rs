//! Credentials in URLs and in connection strings that look like them.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};

use super::syntax::{
    bounded, is_name_byte, is_quote, is_random, run_end, run_start, trimmed, word_end,
};

/// The longest `user:password` that is looked for. Cloud databases take long tokens as passwords.
const LONGEST_USERINFO: usize = 2048;
const LONGEST_DSN_USERINFO: usize = 256;

/// What Git hosts take as the password when the user is a token.
const NO_PASSWORDS: [&[u8]; 2] = [b"", b"x-oauth-basic"];

/// The credential in `scheme://user:password@host` or `scheme://token@host`.
pub(super) fn userinfo(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let (start, is_http) = (mark.end, ends_with_any(&text[..mark.start], &["http", "https"]));
    let password = password(text, mark);
    if !is_http {
        return password;
    }
    // HTTP has no use for a name alone, so a user with no password is a token, however it looks.
    let url = bounded(text, start, LONGEST_USERINFO);
    let end = run_end(url, start, |b| b > b' ' && !is_quote(b) && !br":/?#[,;\".contains(&b));
    let sign = (start..end).rfind(|at| url[*at] == b'@' && !is_digest(&text[*at..]));
    match password {
        Some(password) if sign.is_some() => Some(start..password.end),
        Some(password) if text.get(password.end) == Some(&b'@') => {
            let is_token = NO_PASSWORDS.contains(&&text[password.clone()]);
            Some(if is_token { start..password.end } else { password })
        }
        password => password.or(sign.map(|sign| start..sign)),
    }
}

/// The password in `//user:password@host`, a URL that leaves out its scheme.
pub(super) fn relative_userinfo(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let is_inside = |byte: &u8| b":/".contains(byte);
    if text[..mark.start].last().is_some_and(is_inside) {
        return None;
    }
    password(text, mark).filter(|password| text.get(password.end) == Some(&b'@'))
}

/// The password after the `//` that `mark` ends with, or a user that is plainly a token.
fn password(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let start = mark.end;
    let url = bounded(text, start, LONGEST_USERINFO);
    let colon = run_end(url, start, |b| b > b' ' && !is_quote(b) && !b":/[;".contains(&b));
    let user = &url[start..colon];
    // For these, a name with no password after it is the password.
    let has_no_users = ends_with_any(&text[..mark.start], &["redis", "rediss", "nats"]);
    let is_token = |sign: &usize| has_no_users || is_random(&user[..*sign]);
    if let Some(sign) = memchr(b'@', user).filter(is_token) {
        return Some(start..start + sign);
    }
    (url.get(colon) == Some(&b':')).then_some(())?;
    let port_end = run_end(url, colon + 1, |byte| byte.is_ascii_digit());
    let may_be_port = port_end > colon + 1
        && url.get(port_end).is_none_or(|byte| *byte <= b' ' || br#"/,?;:)"'\"#.contains(byte));
    if may_be_port && (user.contains(&b'.') || user == b"localhost") {
        return None;
    }
    let end =
        if may_be_port { word_end(url, colon, b";") } else { run_end(url, colon, |b| b > b' ') };
    let is_sign = |at: &usize| url[*at] == b'@' && !is_digest(&url[*at..]);
    let Some(first) = (colon..end).find(is_sign) else {
        // What is no port is a password that was cut short, or else an image's tag.
        let is_image = text[..mark.start].ends_with(b"docker") || user.contains(&b'.');
        let is_cut = end == text.len() && end == word_end(url, colon, b"");
        return (is_cut && !may_be_port && !is_image).then_some(colon + 1..end);
    };
    // People leave `@` and `/` unescaped in passwords, so the last `@` before the next URL ends it.
    let end = run_end(url, first, |byte| byte > b' ');
    let end = memmem::find(&url[first..end], b"://").map_or(end, |next| first + next);
    let end =
        (first..end).find(|at| is_quote(url[*at]) && url.get(at + 1) == Some(&b',')).unwrap_or(end);
    Some(colon + 1..(first..end).rfind(is_sign)?)
}

/// The password in `user%3Apassword%40host`, or the token in `token%40host`, which follows the
/// `mark` of a percent-encoded URL.
pub(super) fn encoded_userinfo(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let start = mark.end;
    let near = bounded(text, start, LONGEST_DSN_USERINFO);
    let url = &text[start..word_end(near, start, b"&")];
    let sign = memmem::rfind(url, b"%40").filter(|at| !url[*at..].starts_with(b"%40sha256"))?;
    let find = |code: &[u8]| url[..sign].windows(3).position(|it| it.eq_ignore_ascii_case(code));
    let is_token = ends_with_any(&text[..mark.start], &["http", "https"])
        && find(b"%2F").or(find(b"%3F")).or(memchr(b'/', &url[..sign])).is_none();
    let skipped = find(b"%3A").map(|colon| colon + 3).or(is_token.then_some(0))?;
    Some(start + skipped..start + sign)
}

/// The password in front of the `@` at `sign`, where there is no scheme: `user:password@tcp(host)`,
/// `user:password@proxy:3128`, or Oracle's `user/password@host:1521`.
pub(super) fn dsn_password(text: &[u8], sign: usize) -> Option<Range<usize>> {
    let target = &bounded(text, sign, LONGEST_DSN_USERINFO)[sign + 1..];
    let host_end = run_end(target, 0, |byte| is_name_byte(byte) || byte == b'.');
    let has_address = match target[host_end..] {
        [b'(', ..] => true,
        [b'/', ..] => host_end == 0,
        [b':', b'0'..=b'9', ..] => host_end > 0 && !is_digest(&text[sign..]),
        _ => false,
    };
    let earliest = sign.saturating_sub(LONGEST_DSN_USERINFO);
    let word_start = earliest + run_start(&text[earliest..], sign - earliest, |byte| byte > b' ');
    let word = &text[word_start..sign];
    let is_named = || {
        let name = &word[..memchr(b'=', word).unwrap_or(0)];
        let name = name.to_ascii_lowercase();
        ["proxy", "dsn", "url", "uri"].iter().any(|ending| name.ends_with(ending.as_bytes()))
    };
    if !has_address && !is_named() {
        return None;
    }
    // In JSON the word may hold earlier fields. The value begins after the last `":"`.
    let is_opening = |at: &usize| word[*at] == b'"' && ends_key(&word[..*at]);
    let start = (0..word.len()).rfind(is_opening).map_or(0, |quote| quote + 1);
    let oracle = memmem::find(&word[start..], b"jdbc:oracle:").map(|at| start + at);
    let separator = match oracle {
        Some(driver) => driver + memchr(b'/', &word[driver..])?,
        None => start + memchr(b':', &word[start..]).or_else(|| memchr(b'/', &word[start..]))?,
    };
    let is_url = memmem::find(&word[start..], b"://").is_some();
    (!is_url).then_some(word_start + separator + 1..sign)
}

/// Whether `text` ends with a JSON key and its colon.
fn ends_key(text: &[u8]) -> bool {
    text[..run_start(text, text.len(), |byte| byte == b'\\')].ends_with(b"\":")
}

fn is_digest(from_sign: &[u8]) -> bool {
    from_sign.starts_with(b"@sha256:") || from_sign.starts_with(b"@sha512:")
}

/// The whole query that begins at `start`, if it is signed. Together its parts are a credential.
pub(super) fn signed_query(text: &[u8], start: usize) -> Option<Range<usize>> {
    const ENDINGS: [&str; 5] = ["signature", "-credential", "hmac", "accesskeyid", "__token__"];
    const NAMES: [&str; 2] = ["sig", "verify"];
    let end = word_end(text, start, b"?");
    let query = &text[start..end];
    let is_signed = memchr_iter(b'=', query).any(|at| {
        let name = &query[..at];
        let is_named = |short: &str| {
            let before = name.strip_suffix(short.as_bytes());
            before.is_some_and(|b| b.is_empty() || ends_with_any(b, &["&", "u0026", "&amp;"]))
        };
        ends_with_any(name, &ENDINGS) || NAMES.into_iter().any(is_named)
    });
    is_signed.then(|| trimmed(text, start..end))
}

fn ends_with_any(name: &[u8], endings: &[&str]) -> bool {
    endings.iter().any(|ending| {
        let start = name.len().checked_sub(ending.len());
        start.is_some_and(|start| name[start..].eq_ignore_ascii_case(ending.as_bytes()))
    })
}
