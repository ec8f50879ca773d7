//! `firstfault rules`, and the `--rules` flag that other commands share.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use firstfault_catalog::{Catalog, RuleFile, RulesError};
use firstfault_model::printable;

use crate::render::counted;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct RulesFlag {
    /// A folder of your own causes, added to the built-in ones (repeatable)
    #[arg(long, value_name = "DIR", env = "FIRSTFAULT_RULES", value_delimiter = ':')]
    pub(crate) rules: Vec<PathBuf>,
}

impl RulesFlag {
    pub(crate) fn catalog(&self) -> Result<Arc<Catalog>, RulesError> {
        Catalog::load(&self.rules).map(Arc::new)
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Find the mistakes in a folder of rules, and run its examples
    Check {
        /// The folder, with one FAMILY.NAME.toml for each cause
        #[arg(value_name = "DIR", required = true)]
        dirs: Vec<PathBuf>,
    },
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Check { dirs } => check(&dirs),
    }
}

fn check(dirs: &[PathBuf]) -> anyhow::Result<ExitCode> {
    let mut files = Vec::new();
    for dir in dirs {
        let found = RuleFile::read_dir(dir)?;
        anyhow::ensure!(!found.is_empty(), "{} holds no .toml file", dir.display());
        files.extend(found);
    }
    let errors = firstfault_catalog::check(&files);
    let mut out = anstream::stdout().lock();
    for error in &errors {
        writeln!(out, "{}", printable(&error.to_string()))?;
    }
    writeln!(out, "{}, {}", counted(files.len(), "file"), counted(errors.len(), "error"))?;
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
