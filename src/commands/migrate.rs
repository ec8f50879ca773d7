//! `firstfault migrate`.

use std::io::Write;
use std::process::ExitCode;

use super::collector::DataDirFlag;
use crate::render::counted;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The postgres:// URL of an empty database
    #[arg(long, value_name = "URL")]
    database: String,
    #[command(flatten)]
    data: DataDirFlag,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(Args { database, data }: Args) -> anyhow::Result<ExitCode> {
    let out = &mut anstream::stdout();
    for (table, rows) in firstfault_collector::migrate(&data.path(), &database).await? {
        writeln!(out, "{table}: {}", counted(rows, "row"))?;
    }
    writeln!(out, "Done. Start collectors with --database; the SQLite file is no longer needed.")?;
    Ok(ExitCode::SUCCESS)
}
