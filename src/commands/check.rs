//! `firstfault check`: whether this machine is fit, by its state and by probes.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use firstfault_agent::Fitness;
use firstfault_model::Incident;
use firstfault_node::{Findings, Inspection, Plan, Purpose};
use jiff::Timestamp;

use super::report::{Format, Report};
use super::rules::RulesFlag;
use super::service;
use crate::render::counted;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exits 0 with no incident, 1 with one or more, and 2 when it could not run."
)]
pub(crate) struct Args {
    /// Judge it as a machine on which this kubeadm command is about to run
    #[arg(long = "for", value_name = "COMMAND", value_enum)]
    command: Option<KubeadmCommand>,
    /// The file that you will give to kubeadm's --config
    #[arg(long, alias = "config", value_name = "FILE", requires = "command")]
    kubeadm_config: Option<PathBuf>,
    /// Where the cluster's images come from, as for kubeadm
    #[arg(long, value_name = "REPOSITORY", requires = "command")]
    image_repository: Option<String>,
    /// The address of the cluster's API: the one to set up, or the one to join
    #[arg(long, value_name = "HOST[:PORT]", requires = "command")]
    control_plane_endpoint: Option<String>,
    /// How to print the answer
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    rules: RulesFlag,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum KubeadmCommand {
    Init,
    Join,
    Upgrade,
}

impl Args {
    fn plan(&self) -> anyhow::Result<Option<Plan>> {
        let purpose = match self.command {
            None => return Ok(None),
            Some(KubeadmCommand::Init) => Purpose::Init,
            Some(KubeadmCommand::Join) => Purpose::Join,
            Some(KubeadmCommand::Upgrade) => Purpose::Upgrade,
        };
        let mut plan = match &self.kubeadm_config {
            None => Plan::new(purpose),
            Some(path) => Plan::read(purpose, path)
                .map_err(|error| anyhow::anyhow!("{error}; check --kubeadm-config"))
                .with_context(|| format!("cannot use {}", path.display()))?,
        };
        plan.image_repository = self.image_repository.clone().or(plan.image_repository);
        plan.control_plane_endpoint =
            self.control_plane_endpoint.clone().or(plan.control_plane_endpoint);
        Ok(Some(plan))
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (plan, catalog) = (args.plan()?, args.rules.catalog()?);
    let inspection = Inspection { node: firstfault_node::host_name(), root: "/".into(), plan };
    let (Findings { events, checked, unchecked }, mut logs) = service::on_one_thread(async {
        Ok(firstfault_node::inspect(&inspection, &catalog).await)
    })?;
    let node = &inspection.node;
    let Fitness { incidents, earlier } =
        Fitness::of(node, &events, inspection.plan.as_ref(), &catalog, Timestamp::now());

    let verdict = match incidents.len() {
        0 if Report::is_complete(&logs, &unchecked) => format!("No fault found on {node}."),
        0 => format!("No fault found on {node}, in what could be checked."),
        count => format!("{} on {node}.", counted(count, "incident")),
    };
    let verdict = format!("{verdict} Checked: {}.", checked.join(", "));
    logs.warnings.extend(earlier.iter().map(|Incident { title, .. }| {
        format!("logged earlier, and not seen now: {title}. `firstfault diagnose` shows it.")
    }));
    let (incidents, checked, unchecked) = (&incidents, &checked, &unchecked);
    Report { incidents, verdict, coverage: Vec::new(), logs: &logs, checked, unchecked }
        .print(args.format)?;
    Ok(ExitCode::from(u8::from(!incidents.is_empty())))
}
