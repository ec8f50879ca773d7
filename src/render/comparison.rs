//! How one node differs from another, or from the rest.

use std::io::{self, Write};

use firstfault_model::{Comparison, printable};

use super::counted;
use super::table::Table;

/// Writes the differences, and with `all` the other attributes too.
pub(crate) fn comparison(out: &mut impl Write, it: &Comparison, all: bool) -> io::Result<()> {
    let summary = format!(
        "{} compared with {}: {}.",
        it.node,
        it.peers(),
        counted(it.differences.len(), "difference")
    );
    writeln!(out, "{}", printable(&summary))?;
    let others = if it.other.is_some() { "THE OTHER" } else { "THE OTHERS" };
    let mut table = Table::new(["ATTRIBUTE", "THIS NODE", others]);
    for difference in &it.differences {
        table.row([
            difference.attribute.clone(),
            difference.value.clone(),
            it.others_in(difference),
        ]);
    }
    for (attribute, value) in it.same.iter().filter(|_| all) {
        table.row([attribute.clone(), value.clone(), String::new()]);
    }
    if all || !it.differences.is_empty() {
        writeln!(out)?;
        table.write(out, "")?;
    }
    if !all {
        writeln!(out, "\n--all lists its {} too.", counted(it.same.len(), "other attribute"))?;
    }
    Ok(())
}
