//! The few colours in use, and wrapping that never breaks a command.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use firstfault_model::{Severity, printable};

/// Prose is wrapped to this many columns.
const WIDTH: usize = 100;

fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub(crate) fn heading(text: impl Display) -> String {
    paint(Style::new().bold(), text)
}

pub(crate) fn dim(text: impl Display) -> String {
    paint(Style::new().dimmed(), text)
}

pub(crate) fn good(text: impl Display) -> String {
    paint(AnsiColor::Green.on_default().bold(), text)
}

pub(crate) fn severity(severity: Severity, text: impl Display) -> String {
    let colour = match severity {
        Severity::Critical => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Info => AnsiColor::Blue,
    };
    paint(colour.on_default().bold(), text)
}

/// `text` wrapped after `lead`, with its later lines indented as far. A command stays on one line.
pub(crate) fn paragraph(lead: &str, text: &str) -> String {
    let indent = lead.chars().count();
    let mut wrapped = lead.to_owned();
    let mut column = indent;
    for word in words(&printable(text)) {
        let width = word.chars().count();
        if column > indent && column + 1 + width > WIDTH {
            wrapped.push_str(&format!("\n{:indent$}", ""));
            column = indent;
        } else if column > indent {
            wrapped.push(' ');
            column += 1;
        }
        column += width;
        match word.contains('`') {
            true => wrapped.push_str(&paint(AnsiColor::Cyan.on_default(), word)),
            false => wrapped.push_str(word),
        }
    }
    wrapped
}

/// Splits at the spaces outside backticks.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut in_command = false;
    let is_break = move |c| {
        in_command ^= c == '`';
        c == ' ' && !in_command
    };
    text.split(is_break).filter(|word| !word.is_empty())
}
