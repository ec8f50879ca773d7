//! `firstfault config`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use firstfault_notify::{Config, ConfigFile};

use crate::render::counted;
use crate::settings;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Find mistakes in a configuration file, and in the secrets that it names. Sends nothing
    Check {
        /// The file
        file: Option<PathBuf>,
        /// The file, named as the other commands name it
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Print every key, as Markdown
    Reference,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Check { file, config } => {
            check(&file.or(config).context("name the file: firstfault config check FILE")?)?;
        }
        Action::Reference => write!(anstream::stdout(), "{}", settings::reference())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn check(path: &Path) -> anyhow::Result<()> {
    let file = ConfigFile::read(path)?;
    settings::check(&file)?;
    let receivers = counted(Config::load(&file)?.receivers().len(), "receiver");
    Ok(writeln!(anstream::stdout(), "{} is valid, with {receivers}", path.display())?)
}
