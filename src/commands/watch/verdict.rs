//! The last words of `watch -- COMMAND`.

use std::io::{self, Write};
use std::process::ExitStatus;

use firstfault_agent::Ending;
use firstfault_catalog::UNKNOWN;
use firstfault_model::{Incident, Severity, printable};

use crate::commands::client::remark;
use crate::render::{self, style};

/// Says how the command `name` ended, and why. With no fault that is one line on standard error,
/// so that the command's own output can still be piped.
pub(super) fn print(name: &str, status: ExitStatus, ending: &Ending) -> io::Result<()> {
    let ended = match status.code() {
        Some(0) => format!("{name} succeeded"),
        Some(code) => format!("{name} failed with exit status {code}"),
        None => format!("{name} was ended by a signal"),
    };
    let is_cause =
        |fault: &&Incident| fault.severity == Severity::Critical && fault.cause != UNKNOWN;
    let (fault, verdict) = match (ending.faults.iter().find(is_cause), ending.faults.first()) {
        (_, None) => return remark(without_fault(&ended, status.success(), ending.is_blind)),
        (cause, Some(first)) if status.success() => {
            (cause.unwrap_or(first), format!("{ended}, but this is wrong:"))
        }
        (Some(cause), _) => (cause, format!("{ended}. The likely cause:")),
        (None, Some(first)) => (first, format!("{ended}. No cause is known, but this is wrong:")),
    };
    let mut out = anstream::stdout().lock();
    writeln!(out, "{}", style::heading(printable(&verdict)))?;
    writeln!(out, "{}", render::headline(fault))?;
    render::fix(&mut out, fault)?;
    for (index, other) in ending.faults.iter().filter(|other| other.id != fault.id).enumerate() {
        let lead = if index == 0 { "\nAlso, as shown above:\n" } else { "" };
        writeln!(out, "{lead}{}", render::headline(other))?;
    }
    out.flush()
}

fn without_fault(ended: &str, has_succeeded: bool, is_blind: bool) -> String {
    match (has_succeeded, is_blind) {
        (true, false) => format!("{ended}, and all is well: no fault was seen."),
        (true, true) => format!(
            "{ended}, and no fault was seen, but some logs cannot be read; see `firstfault doctor`."
        ),
        (false, _) => format!(
            "{ended}, and no cause is known. Read its last lines above, then run \
             `sudo firstfault check` here and on the control plane."
        ),
    }
}
