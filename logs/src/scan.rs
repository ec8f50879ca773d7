//! A cursor over text, for the small hand-written grammars of log headers.

/// What is left of the text. Copy it to look ahead.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scan<'a>(pub(crate) &'a str);

impl<'a> Scan<'a> {
    pub(crate) fn peek(self) -> Option<u8> {
        self.0.as_bytes().first().copied()
    }

    /// Takes `literal` if it comes next.
    #[inline]
    pub(crate) fn eat(&mut self, literal: &str) -> bool {
        self.expect(literal).is_some()
    }

    #[inline]
    pub(crate) fn expect(&mut self, literal: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(literal)?;
        Some(())
    }

    /// Takes a run of bytes. `accepts` must treat all non-ASCII bytes alike.
    #[inline]
    pub(crate) fn run(&mut self, accepts: impl Fn(u8) -> bool) -> &'a str {
        let length = self.0.bytes().position(|byte| !accepts(byte)).unwrap_or(self.0.len());
        let (run, rest) = self.0.split_at(length);
        self.0 = rest;
        run
    }

    pub(crate) fn digits(&mut self) -> &'a str {
        self.run(|byte| byte.is_ascii_digit())
    }

    /// Takes a number of `least` to `most` digits, where `most` is at most nine.
    #[inline]
    pub(crate) fn number(&mut self, least: usize, most: usize) -> Option<i32> {
        let (mut value, mut length) = (0, 0);
        for digit in self.0.bytes().take(most).take_while(u8::is_ascii_digit) {
            value = value * 10 + i32::from(digit - b'0');
            length += 1;
        }
        self.0 = &self.0[length..];
        (length >= least).then_some(value)
    }

    /// Takes any spaces and tabs, and says whether there were some.
    pub(crate) fn blanks(&mut self) -> bool {
        !self.run(is_blank).is_empty()
    }

    /// Takes the next word and the blanks after it.
    pub(crate) fn word(&mut self) -> &'a str {
        let word = self.run(|byte| !is_blank(byte));
        self.blanks();
        word
    }

    /// Runs `parse`, and moves only if it succeeds.
    #[inline]
    pub(crate) fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let parsed = parse(&mut ahead)?;
        *self = ahead;
        Some(parsed)
    }
}

pub(crate) fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

pub(crate) fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    let first = text.as_bytes().first();
    prefixes.iter().any(|prefix| prefix.as_bytes().first() == first && text.starts_with(prefix))
}

/// At most the first `limit` bytes of `text`.
pub(crate) fn opening(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// Makes `string` a copy of `text`, keeping its allocation.
pub(crate) fn assign(string: &mut String, text: &str) {
    string.clear();
    string.push_str(text);
}
