//! `firstfault backup`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::collector::DataDirFlag;

#[derive(Debug, clap::Args)]
#[command(after_help = "To restore it, put it in an empty data folder as collector.db. \
                        Back up PostgreSQL with pg_dump.")]
pub(crate) struct Args {
    /// A new file for the copy
    file: PathBuf,
    #[command(flatten)]
    data: DataDirFlag,
}

pub(crate) fn run(Args { file, data }: &Args) -> anyhow::Result<ExitCode> {
    let bytes = firstfault_collector::backup(&data.path(), file)?;
    writeln!(anstream::stdout(), "Wrote {} ({} kB).", file.display(), bytes.div_ceil(1_000))?;
    Ok(ExitCode::SUCCESS)
}
