//! One module for each subcommand: its arguments, and a `run` that wires the crates together.

mod config;
mod diagnose;
mod explain;
mod notify;
mod rules;

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Find the root cause in saved logs, or in this machine's
    Diagnose(diagnose::Args),
    /// Say what a cause or a log line means, and how to fix it
    Explain(explain::Args),
    /// Check your own rules
    Rules(rules::Args),
    /// Try receivers, and list and resend notifications
    Notify(notify::Args),
    /// Check a configuration file
    Config(config::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Diagnose(args) => diagnose::run(&args),
            Self::Explain(args) => explain::run(&args),
            Self::Rules(args) => rules::run(args),
            Self::Notify(args) => notify::run(args),
            Self::Config(args) => config::run(args),
        }
    }
}
