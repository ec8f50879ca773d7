//! `firstfault doctor`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use firstfault_agent::checkup::{Check, Verdict, check_collector, check_machine};
use firstfault_model::{Severity, printable};
use firstfault_proto::client::DEFAULT_URL;
use rustix::fs::{Access, access, statvfs};

use super::agent::{AgentDirFlag, NodeFlags};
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
    data: AgentDirFlag,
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
        checks.push(check_data_dir(&args.data.path()));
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

/// Makes nothing: a folder that root left behind would lock the service's own user out.
fn check_data_dir(dir: &Path) -> Check {
    let path = dir.display();
    let (verdict, detail) = match has_room(dir) {
        Ok(true) => (Verdict::Ok, format!("{path} can be written")),
        Ok(false) => {
            (Verdict::Limited, format!("{path} is full, so events wait in memory; free some space"))
        }
        Err(error) => {
            (Verdict::Failed, format!("cannot write to {path}: {error}; give another --data-dir"))
        }
    };
    Check { name: "data folder", verdict, detail, items: Vec::new() }
}

/// Fails unless `dir` can be written, or made.
fn has_room(dir: &Path) -> io::Result<bool> {
    let dir = std::path::absolute(dir)?;
    // The dot makes a plain file an error.
    let nearest = dir.ancestors().find(|path| path.exists()).unwrap_or(&dir).join(".");
    access(&nearest, Access::WRITE_OK)?;
    Ok(statvfs(&nearest)?.f_bavail > 0)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_folder_need_not_exist_and_is_not_made() {
        let parent = tempfile::tempdir().unwrap();
        let dir = parent.path().join("a/b");
        assert_eq!(check_data_dir(&dir).verdict, Verdict::Ok);
        std::fs::File::create_new(parent.path().join("a")).unwrap();
        let Check { verdict, detail, .. } = check_data_dir(&dir);
        assert_eq!(verdict, Verdict::Failed);
        assert!(detail.contains("Not a directory") && detail.contains("--data-dir"), "{detail}");
    }
}
