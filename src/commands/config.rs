//! `firstfault config`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::FromArgMatches;

use super::client::remark;
use super::rules::RulesFlag;
use crate::render::counted;
use crate::settings::{self, Receivers};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Find mistakes in a configuration file, and in the secrets and rules that it names. Sends nothing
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
    let collector = settings::of_collector(path)?;
    let receivers = Receivers::from_arg_matches(&collector)?;
    let count = receivers.load()?.receivers().len();
    let RulesFlag { rules } = RulesFlag::from_arg_matches(&collector)?;
    receivers.warnings(&rules)?.iter().try_for_each(remark)?;
    let receivers = counted(count, "receiver");
    Ok(writeln!(anstream::stdout(), "{} is valid, with {receivers}", path.display())?)
}
