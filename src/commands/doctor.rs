//! `firstfault doctor`.

use std::io::Write;
use std::process::ExitCode;

use firstfault_agent::checkup::{Check, Verdict, check_collector, check_machine};
use firstfault_model::{Severity, printable};
use firstfault_proto::client::DEFAULT_URL;

use super::agent::NodeFlags;
use super::client::{ClientFlags, Format};
use super::rules::RulesFlag;
use super::service;
use crate::render::{self, style};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    collectors: ClientFlags,
    #[command(flatten)]
    node: NodeFlags,
    #[command(flatten)]
    rules: RulesFlag,
    /// How to print the checks
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (catalog, collectors) = (args.rules.catalog()?, args.collectors.targets()?);
    let sources = args.node.sources.options();
    let checks = service::on_one_thread(async {
        let mut checks = check_machine(&sources, catalog);
        for collector in collectors {
            let is_a_guess = collector.to_string() == DEFAULT_URL;
            for mut check in check_collector(collector, &args.node.cluster, &sources.node).await {
                // `watch` and `diagnose` need none, and nobody has said that there is one.
                if is_a_guess && check.verdict == Verdict::Failed {
                    check.verdict = Verdict::Limited;
                }
                checks.push(check);
            }
        }
        Ok(checks)
    })?;
    let mut out = anstream::stdout().lock();
    match args.format {
        Format::Json => render::json(&mut out, &serde_json::json!({ "checks": checks }))?,
        Format::Text => checks.iter().try_for_each(|check| write!(out, "{}", text(check)))?,
    }
    let has_failed = checks.iter().any(|check| check.verdict == Verdict::Failed);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn text(Check { name, verdict, detail, items }: &Check) -> String {
    const VERDICT_WIDTH: usize = "limited  ".len();
    let verdict = match verdict {
        Verdict::Ok => style::good("ok       "),
        Verdict::Limited => style::severity(Severity::Warning, "limited  "),
        Verdict::Failed => style::severity(Severity::Critical, "FAILED   "),
    };
    let lead = format!("{:VERDICT_WIDTH$}{name:14}", "");
    let items =
        items.iter().map(|item| format!("{:1$}{2}\n", "", lead.len(), style::dim(printable(item))));
    let paragraph = style::paragraph(&lead, detail);
    format!("{verdict}{}\n{}", &paragraph[VERDICT_WIDTH..], items.collect::<String>())
}
