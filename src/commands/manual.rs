//! `firstfault completions` and `firstfault man`, both made from the arguments' definitions.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use crate::settings;

#[derive(Debug, clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ManArgs {
    /// Where to write them, such as /usr/local/share/man/man1
    dir: PathBuf,
}

pub(crate) fn completions(args: &CompletionsArgs) -> anyhow::Result<ExitCode> {
    // Given a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut settings::command(), "firstfault", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn man(ManArgs { dir }: &ManArgs) -> anyhow::Result<ExitCode> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(settings::command(), dir))
        .with_context(|| format!("cannot write man pages in {}", dir.display()))?;
    Ok(ExitCode::SUCCESS)
}
