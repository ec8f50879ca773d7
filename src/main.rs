//! The `firstfault` binary: arguments, wiring and terminal output. The crates do the work.

#[cfg(target_env = "gnu")]
mod allocator;
mod code_pages;
mod commands;
mod logging;
mod moment;
mod render;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod resolver;
mod settings;

use std::io;
use std::process::ExitCode;

use clap::{FromArgMatches, Parser};
use firstfault_model::printable;

use crate::commands::Command;

/// The exit status for anything that kept a command from doing its job.
const TROUBLE: u8 = 2;

/// Finds the root cause when a Kubernetes cluster breaks
#[derive(Debug, Parser)]
#[command(name = "firstfault", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    resolver::use_only_built_in_sources();
    #[cfg(target_env = "gnu")]
    allocator::keep_one_heap_for_each_core();
    match run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            anstream::eprintln!("firstfault: {}", printable(&format!("{error:#}")));
            ExitCode::from(TROUBLE)
        }
    }
}

fn run() -> anyhow::Result<ExitCode> {
    let matches = settings::matches().inspect_err(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
    })?;
    logging::start(settings::innermost(&matches));
    Cli::from_arg_matches(&matches)?.command.run()
}

/// Whether the reader of our output has left, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
