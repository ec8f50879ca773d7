//! `firstfault notify`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use firstfault_model::Severity;
use firstfault_notify::{Config, Kind, Notification, Receiver, Verdict, unknown_name};
use jiff::Timestamp;

use crate::render::style;
use crate::settings::Receivers;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Open and resolve a sample incident at each receiver, and print its answers
    Test {
        /// The receivers to try [default: all]
        #[arg(value_name = "RECEIVER")]
        names: Vec<String>,
        #[command(flatten)]
        receivers: Receivers,
    },
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Test { names, receivers } => test(&receivers.load()?, &names).await,
    }
}

async fn test(config: &Config, names: &[String]) -> anyhow::Result<ExitCode> {
    let known: Vec<_> = config.receivers().iter().map(Receiver::name).collect();
    ensure!(!known.is_empty(), "there is no receiver to try; give --config FILE or --webhook URL");
    let names = if names.is_empty() { known.clone() } else { names.iter().map(|n| &**n).collect() };
    let find = |name: &str| {
        config
            .receiver(name)
            .with_context(|| format!("{name}: {}", unknown_name("receiver", name, &known)))
    };
    let mut status = ExitCode::SUCCESS;
    for receiver in names.into_iter().map(find).collect::<Result<Vec<_>, _>>()? {
        let (name, started) = (receiver.name(), Timestamp::now());
        for kind in [Kind::Opened, Kind::Resolved] {
            if kind == Kind::Resolved {
                tokio::time::sleep(receiver.pace()).await;
            }
            let sample = Notification::sample(kind, name, started);
            let attempt = receiver.deliver(&sample, Timestamp::now()).await;
            let is_delivered = attempt.verdict == Verdict::Delivered;
            let outcome = match is_delivered {
                true => style::good("delivered"),
                false => style::severity(Severity::Critical, "failed"),
            };
            writeln!(
                anstream::stdout(),
                "{name}: {} {outcome}: {}",
                kind.as_str(),
                attempt.answer
            )?;
            if !is_delivered {
                status = ExitCode::FAILURE;
                break;
            }
        }
    }
    Ok(status)
}
