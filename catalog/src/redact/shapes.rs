//! Finds secrets by their shape, or by what stands in front of them.

use std::ops::Range;

use memchr::memmem;

use super::syntax::{begins_word, bounded, is_delimiter, is_token_byte, run_end, trimmed};
use super::table::{Command, Parser, SecretMark, Table, Token};
use super::{command, named, url};

pub(super) fn find(text: &[u8], table: &Table) -> Vec<Range<usize>> {
    let mut secrets: Vec<Range<usize>> = Vec::new();
    // The rows of the programs that the line has named so far.
    let mut programs: Vec<usize> = Vec::new();
    let mut next = 0;
    while let Some(at) = table.secret_marks.next_candidate(text, next) {
        let secret = table.secret_marks.at(text, at).find_map(|(mark, end)| match mark {
            SecretMark::Syntax(parser) => parse(parser, text, at..end, table),
            SecretMark::Token(row) => token(&table.rows.token[row], text, at..end),
            SecretMark::Phrase(row) if table.rows.phrase[row].pairs => command::pairs(text, end),
            SecretMark::Phrase(row) => named::after_phrase(text, end, table.rows.phrase[row].skip),
            SecretMark::Sign => named::field(text, at, table).or_else(|| {
                let takes_variables = programs.iter().any(|row| table.rows.command[*row].variables);
                takes_variables.then(|| command::variable(text, at))?
            }),
            SecretMark::Program(row) => {
                let is_whole = text[end - 1] == b'=' || is_delimiter(text, end);
                if is_whole && !programs.contains(&row) {
                    programs.push(row);
                }
                None
            }
            SecretMark::Keyword(row) => programs
                .contains(&row)
                .then(|| command::flag(text, at, &table.rows.command[row]))?,
            SecretMark::Dash if begins_argument(text, at) => {
                let is_named = |(row, command): &(usize, &Command)| {
                    command.programs.is_empty() || programs.contains(row)
                };
                let mut commands = table.rows.command.iter().enumerate().filter(is_named);
                named::flag(text, at, table)
                    .or_else(|| commands.find_map(|(_, it)| command::flag(text, at, it)))
            }
            SecretMark::Dash => None,
        });
        next = at + 1;
        if let Some(mut secret) = secret.filter(|secret| !secret.is_empty()) {
            // A parser that looks backwards may reach over what was found before.
            while let Some(earlier) = secrets.pop_if(|earlier| earlier.end > secret.start) {
                secret = secret.start.min(earlier.start)..secret.end.max(earlier.end);
            }
            next = next.max(secret.end);
            secrets.push(secret);
        }
    }
    secrets
}

fn begins_argument(text: &[u8], at: usize) -> bool {
    begins_word(text, at) && !matches!(text[..at], [.., b'-' | b'_' | b'.' | b'/'])
}

fn parse(parser: Parser, text: &[u8], mark: Range<usize>, table: &Table) -> Option<Range<usize>> {
    match parser {
        Parser::Url => url::userinfo(text, mark),
        Parser::EncodedUrl => url::encoded_userinfo(text, mark),
        Parser::RelativeUrl => url::relative_userinfo(text, mark),
        Parser::EncodedField => named::encoded_field(text, mark, table),
        Parser::Dsn => url::dsn_password(text, mark.start),
        Parser::SignedQuery => url::signed_query(text, mark.end),
        Parser::BootstrapToken => bootstrap_token(text, mark.start),
        Parser::Pem => pem_key(text, mark.start),
        Parser::EncodedWord => encoded_word(text, mark.end),
        Parser::EntraSecret => entra_secret(text, mark.start),
    }
}

/// The token that begins with the row's `prefix`.
fn token(row: &Token, text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let is_inside = |byte| is_token_byte(byte) || row.also_has.as_bytes().contains(&byte);
    let opening = text.get(prefix.end..prefix.start + row.min_length)?;
    let is_token = if row.unbroken {
        opening.iter().all(u8::is_ascii_alphanumeric)
    } else {
        // The name of a pod or a host may begin alike, but has no capitals and only short parts.
        opening.iter().all(|byte| is_inside(*byte))
            && (opening.iter().any(u8::is_ascii_uppercase)
                || opening.split(|byte| b"-./".contains(byte)).any(|part| part.len() > 10))
    };
    is_token.then(|| trimmed(text, prefix.start..run_end(text, prefix.end, is_inside)))
}

/// The secret half of `abcdef.0123456789abcdef`, whose dot is at `dot`. The other is its name.
fn bootstrap_token(text: &[u8], dot: usize) -> Option<Range<usize>> {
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

/// The inside of the private key whose first line begins at `at`. A key cut short has no end.
fn pem_key(text: &[u8], at: usize) -> Option<Range<usize>> {
    const LABEL: &[u8] = b"PRIVATE KEY";
    let label_end = at + memmem::find(&bounded(text, at, 48)[at..], LABEL)? + LABEL.len();
    let dashes = label_end + memmem::find(&bounded(text, label_end, 12)[label_end..], b"-----")?;
    let start = dashes + "-----".len();
    Some(start..memmem::find(&text[start..], b"-----END").map_or(text.len(), |end| start + end))
}

/// An Azure application's secret: three characters, a digit, `Q`, the `~` at `tilde`, and the rest.
fn entra_secret(text: &[u8], tilde: usize) -> Option<Range<usize>> {
    const SHORTEST_REST: usize = 31;
    let start = tilde.checked_sub(5)?;
    let opening = text.get(start..=tilde + SHORTEST_REST)?;
    let is_secret = matches!(opening, [_, _, _, b'0'..=b'9', b'Q', ..])
        && opening.iter().all(|byte| is_token_byte(*byte));
    is_secret.then(|| start..run_end(text, tilde, is_token_byte))
}

/// The word at `start`, unless it is one of a sentence, as after "Bearer" or "token" it may be.
fn encoded_word(text: &[u8], start: usize) -> Option<Range<usize>> {
    let is_inside = |byte| is_token_byte(byte) || b"!@#$%^*".contains(&byte);
    let secret = trimmed(text, start..run_end(text, start, is_inside));
    let word = &text[secret.clone()];
    let is_encoded = word.iter().skip(1).any(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
    let is_parameter =
        [&b"realm="[..], b"error=", b"/", b"-"].iter().any(|it| word.starts_with(it));
    (word.len() >= 8 && is_encoded && !is_parameter).then_some(secret)
}
