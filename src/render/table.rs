//! Aligned columns. A column that is empty in every row is left out.

use std::io::{self, Write};

use firstfault_model::printable;
use jiff::Timestamp;

use super::style;

pub(crate) struct Table<const COLUMNS: usize> {
    headings: [&'static str; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub(crate) fn new(headings: [&'static str; COLUMNS]) -> Self {
        Self { headings, rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, cells: [String; COLUMNS]) {
        self.rows.push(cells.map(|cell| printable(&cell).into_owned()));
    }

    /// Writes it, or the line `if_empty`.
    pub(crate) fn write(&self, out: &mut impl Write, if_empty: &str) -> io::Result<()> {
        if self.rows.is_empty() {
            return writeln!(out, "{if_empty}");
        }
        let widths = (0..COLUMNS).filter_map(|column| {
            let widest = self.rows.iter().map(|row| row[column].chars().count()).max()?;
            (widest > 0).then(|| (column, widest.max(self.headings[column].len())))
        });
        let widths: Vec<_> = widths.collect();
        let line = |cells: [&str; COLUMNS]| {
            let cells = widths.iter().map(|&(column, width)| format!("{:width$}  ", cells[column]));
            cells.collect::<String>().trim_end().to_owned()
        };
        writeln!(out, "{}", style::heading(line(self.headings)))?;
        self.rows
            .iter()
            .try_for_each(|row| writeln!(out, "{}", line(row.each_ref().map(|it| &**it))))
    }
}

/// A time to the minute, or nothing.
pub(crate) fn time(time: Option<Timestamp>) -> String {
    time.map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string()).unwrap_or_default()
}
