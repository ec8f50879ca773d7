//! `firstfault watch`, alone or around a command.

mod verdict;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitCode, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Context;
use firstfault_agent::{Notice, Watch};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::agent::SourceFlags;
use super::client::remark;
use super::rules::RulesFlag;
use super::service;
use crate::render::{self, style};

/// A longer line of the command's is read in pieces.
const LONGEST_LINE: usize = 64 << 10;
/// A daemon that the command left behind may keep its output open for ever.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    sources: SourceFlags,
    #[command(flatten)]
    rules: RulesFlag,
    /// A command to run, such as `kubeadm init`. Its output is read too, and its status is ours
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let program = args.command.first().and_then(|program| Path::new(program).file_name());
    let program = program.unwrap_or_default().to_string_lossy();
    let (sources, catalog) = (args.sources.options(), args.rules.catalog()?);
    service::on_one_thread(async {
        let node = sources.node.clone();
        let watch = Watch::start(sources, catalog, &program)?;
        match args.command.split_first() {
            Some((program, arguments)) => {
                around(watch, Command::new(program).args(arguments)).await
            }
            None => alone(watch, &node).await,
        }
    })
}

async fn alone(mut watch: Watch, node: &str) -> anyhow::Result<ExitCode> {
    let mut stop = pin!(service::stop_signal()?);
    remark(format!("watching {node}; causes appear here as they are found. Ctrl-C stops."))?;
    loop {
        tokio::select! {
            () = &mut stop => return Ok(ExitCode::SUCCESS),
            notices = watch.next() => tell(&notices)?,
        }
    }
}

/// Nothing that goes wrong with our own output may end the command, so such errors are dropped.
async fn around(mut watch: Watch, command: &mut Command) -> anyhow::Result<ExitCode> {
    // A terminal sends Ctrl-C to the command as well, which decides what to do about it.
    let _interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    let name = command.as_std().get_program().display().to_string();
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child =
        child.with_context(|| format!("cannot run {name} (check its name and PATH)"))?;

    let (sender, mut lines) = mpsc::channel(256);
    let stdout =
        child.stdout.take().map(|from| relay(from, tokio::io::stdout(), false, sender.clone()));
    let stderr = child.stderr.take().map(|from| relay(from, tokio::io::stderr(), true, sender));
    let _relays = (stdout.map(tokio::spawn), stderr.map(tokio::spawn));

    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            Some((is_stderr, line)) = lines.recv() => watch.read_output(is_stderr, &line),
            notices = watch.next() => drop(tell(&notices)),
            _ = terminations.recv() => {
                if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                    // It may have just exited.
                    let _ = kill_process(pid, Signal::TERM);
                }
            }
        }
    };
    let deadline = Instant::now() + LAST_OUTPUT;
    while let Ok(Some((is_stderr, line))) = timeout_at(deadline, lines.recv()).await {
        watch.read_output(is_stderr, &line);
    }
    let ending = watch.finish(!status.success());
    drop(tell(&ending.notices));
    drop(verdict::print(&name, status, &ending));
    Ok(exit_code(status))
}

/// Passes bytes on as they come, since a prompt has no end of line, and sends `lines` each line.
async fn relay(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    is_stderr: bool,
    lines: mpsc::Sender<(bool, Vec<u8>)>,
) -> anyhow::Result<()> {
    let (mut buffer, mut line) = (vec![0; 8 << 10], Vec::new());
    while let length @ 1.. = from.read(&mut buffer).await? {
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
        for piece in buffer[..length].split_inclusive(|&byte| byte == b'\n') {
            line.extend(piece);
            if line.ends_with(b"\n") || line.len() >= LONGEST_LINE {
                lines.send((is_stderr, std::mem::take(&mut line))).await?;
            }
        }
    }
    Ok(lines.send((is_stderr, line)).await?)
}

/// As a shell gives it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

fn tell(notices: &[Notice]) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    for notice in notices {
        match notice {
            Notice::Found(incident) => {
                writeln!(out)?;
                render::incident(&mut out, incident)?;
                writeln!(out)?;
            }
            Notice::Changed(incident) => writeln!(out, "{}", render::headline(incident))?,
            Notice::Cleared(title) => {
                writeln!(out, "{} {}", style::good("CLEARED"), firstfault_model::printable(title))?;
            }
            Notice::Unseen(reason) => remark(reason)?,
        }
    }
    out.flush()
}
