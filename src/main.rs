//! The `firstfault` binary: arguments, wiring and terminal output. The crates do the work.

mod commands;
mod render;

use std::io;
use std::process::ExitCode;

use clap::Parser;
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
    match Cli::parse().command.run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            anstream::eprintln!("firstfault: {}", printable(&format!("{error:#}")));
            ExitCode::from(TROUBLE)
        }
    }
}

/// Whether the reader of our output has left, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
