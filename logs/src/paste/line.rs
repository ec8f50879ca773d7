//! A line of a paste, apart from its decoration.

use crate::format::header::Header;
use crate::format::{envelope, tool};

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Line<'a> {
    pub(crate) text: &'a str,
    /// How many quote marks were in front.
    pub(crate) quotes: usize,
    /// Columns of white space after the last of them.
    pub(crate) indent: usize,
    /// The white space after the text.
    pub(crate) trailing: &'a str,
    /// Whether a code block begins or ends here.
    pub(crate) has_fence: bool,
}

impl<'a> Line<'a> {
    pub(crate) fn new(raw: &'a str) -> Self {
        let mut line = Self::default();
        let mut rest = raw;
        loop {
            let text = rest.trim_ascii_start();
            let blanks = rest[..rest.len() - text.len()].bytes();
            line.indent = blanks.map(|byte| if byte == b'\t' { 8 } else { 1 }).sum();
            // k9s draws a frame around what it shows.
            let Some(quoted) = text.strip_prefix(['>', '│']) else {
                line.text = text.trim_ascii_end();
                line.trailing = &text[line.text.len()..];
                break;
            };
            rest = quoted.strip_prefix(' ').unwrap_or(quoted);
            line.quotes += 1;
        }
        if let Some(framed) = line.text.strip_suffix('│') {
            (line.text, line.trailing) = (framed.trim_ascii_end(), "");
        }
        line.remove_markup();
        line
    }

    fn remove_markup(&mut self) {
        let text = self.text;
        if text.starts_with("```") || text.ends_with("```") || text == "~~~" {
            let inside = text.trim_matches(['`', '~']).trim_ascii();
            let is_language = text.starts_with('`') && !inside.contains(' ');
            self.text = if is_language { "" } else { inside };
            self.has_fence = true;
        } else if let Some(inside) = text.strip_prefix(['`', '"', '\'']) {
            // Inline code, or an item in a list of lines such as Ansible prints.
            let inside = inside.strip_suffix(',').unwrap_or(inside);
            let inside = inside.strip_suffix(&text[..1]).unwrap_or(&text[1..]);
            if is_log(inside) {
                self.text = inside.trim_ascii_end();
            }
        }
    }

    /// The line's length in characters, indentation apart.
    pub(crate) fn length(&self) -> usize {
        if self.text.is_ascii() { self.text.len() } else { self.text.chars().count() }
    }
}

fn is_log(text: &str) -> bool {
    Header::of(text).is_some() || envelope::open(text).is_some() || tool::is_kubeadm(text)
}

/// `line` without the marks of bold type around its beginning.
pub(crate) fn without_bold(line: &str) -> Option<String> {
    let (bold, rest) = line.strip_prefix("**")?.split_once("**")?;
    Some([bold, rest].concat())
}
