//! Steps that are taken together, or not at all.

use std::fmt;

use crate::Error;
use crate::step::Step;

/// What is to be done. Printed, it is a valid unit file with the steps as comments, and no secret.
#[must_use]
#[derive(Default)]
pub struct Plan {
    pub(crate) steps: Vec<Step>,
    /// What to do once the steps have been undone, such as to start the old version again.
    pub(crate) recovery: Vec<Step>,
    pub(crate) unit_text: String,
}

impl Plan {
    /// Takes each step. If one fails, takes back those before it.
    pub fn apply(self) -> Result<(), Error> {
        let mut undoing = Vec::new();
        for step in self.steps {
            match step.apply() {
                Ok(undo) => undoing.extend(undo),
                Err(cause) => {
                    return Err(undo(cause, undoing.into_iter().rev().chain(self.recovery)));
                }
            }
        }
        Ok(())
    }
}

/// Takes every step, whichever of them fail.
fn undo(cause: Error, steps: impl Iterator<Item = Step>) -> Error {
    let failures: Vec<_> = steps.filter_map(|step| step.apply().err()).collect();
    match failures.into_iter().next() {
        Some(also) => Error::NotUndone { cause: cause.into(), also: also.into() },
        None => cause,
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "# Without --dry-run, this would:")?;
        self.steps.iter().try_for_each(|step| writeln!(formatter, "#   {step}"))?;
        if self.unit_text.is_empty() { Ok(()) } else { write!(formatter, "\n{}", self.unit_text) }
    }
}
