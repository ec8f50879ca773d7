//! The catalog's sentences, in which commands stand between backticks.

use maud::{Markup, html};

use crate::controls::command;

#[derive(Debug, PartialEq, Eq)]
enum Block<'a> {
    /// It may still hold short commands.
    Paragraph(&'a str),
    Command(&'a str),
}

/// A step of a fix. A command that a colon introduces gets a line of its own.
pub(super) fn step(text: &str) -> Markup {
    html! {
        @for block in blocks(text) {
            @match block {
                Block::Paragraph(text) => p { (sentence(text)) },
                Block::Command(text) => (command(text)),
            }
        }
    }
}

/// Running text, whose commands are copied by a click.
pub(super) fn sentence(text: &str) -> Markup {
    html! {
        @if is_balanced(text) {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 0 {
                    (part)
                } @else {
                    code .copyable data-copy=(part) role="button" tabindex="0" title="Copy" {
                        (part)
                    }
                }
            }
        } @else {
            (text)
        }
    }
}

fn is_balanced(text: &str) -> bool {
    text.matches('`').count().is_multiple_of(2)
}

fn blocks(text: &str) -> Vec<Block<'_>> {
    let ticks: Vec<_> = text.match_indices('`').map(|(at, _)| at).collect();
    let (mut blocks, mut start) = (Vec::new(), 0);
    for &[open, close] in ticks.as_chunks().0.iter().filter(|_| is_balanced(text)) {
        let (before, after) = (&text[start..open], &text[close + 1..]);
        let ends_sentence = after.is_empty() || after.starts_with('.');
        if before.ends_with(": ") && ends_sentence {
            blocks.push(Block::Paragraph(before.trim()));
            blocks.push(Block::Command(&text[open + 1..close]));
            start = text.len() - after.trim_start_matches('.').len();
        }
    }
    let rest = text[start..].trim();
    blocks.extend((!rest.is_empty()).then_some(Block::Paragraph(rest)));
    blocks
}

#[cfg(test)]
mod tests {
    use super::Block::{Command, Paragraph};
    use super::*;

    #[test]
    fn a_command_after_a_colon_stands_alone() {
        assert_eq!(
            blocks("Run `a`, then: `b --x`. Or else: `c`"),
            [Paragraph("Run `a`, then:"), Command("b --x"), Paragraph("Or else:"), Command("c")]
        );
    }

    #[test]
    fn a_command_in_mid_sentence_stays_there() {
        assert_eq!(blocks("Try: `a` or `b`."), [Paragraph("Try: `a` or `b`.")]);
    }

    #[test]
    fn a_stray_backtick_offers_nothing_to_copy() {
        assert_eq!(step("Run: `a`. b`").0, "<p>Run: `a`. b`</p>");
    }
}
