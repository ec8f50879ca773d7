//! `firstfault notify`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use firstfault_model::Severity;
use firstfault_notify::{Config, Kind, Notification, Receiver, Verdict, unknown_name};
use firstfault_proto::{from_wire_time, v1};
use jiff::Timestamp;

use super::client::{ClientFlags, remark};
use crate::render::style;
use crate::render::table::{self, Table};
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
    /// List notifications, the latest first
    List {
        /// Only this incident's
        #[arg(long, value_name = "ID")]
        incident: Option<String>,
        /// Only those that were given up on
        #[arg(long)]
        failed: bool,
        /// How many to show
        #[arg(long, default_value = "50", value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
        #[command(flatten)]
        client: ClientFlags,
    },
    /// Send a notification again, and then the incident's later ones
    Resend {
        /// The notification's id
        id: String,
        #[command(flatten)]
        client: ClientFlags,
    },
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Test { names, receivers } => return test(&receivers.load()?, &names).await,
        Action::List { incident, failed, limit, client } => {
            let mut request = v1::ListDeliveriesRequest {
                incident_id: incident.unwrap_or_default(),
                page_size: limit,
                ..Default::default()
            };
            if failed {
                request.set_state(v1::DeliveryState::Failed);
            }
            let connection = client.connect().await?;
            let page = connection.answer(connection.operator().list_deliveries(request).await)?;
            print(page.deliveries)?;
            if !page.next_page_token.is_empty() {
                remark("there are older ones; raise --limit, or name an --incident")?;
            }
        }
        Action::Resend { id, client } => {
            let (connection, request) = (client.connect().await?, v1::ResendDeliveryRequest { id });
            connection.answer(connection.operator().resend_delivery(request).await)?;
            writeln!(anstream::stdout(), "Queued. `firstfault notify list` shows how it goes.")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print(deliveries: Vec<v1::Delivery>) -> std::io::Result<()> {
    let mut table =
        Table::new(["ID", "DUE", "INCIDENT", "TYPE", "RECEIVER", "STATE", "ATTEMPTS", "ERROR"]);
    for delivery in deliveries {
        let state = match delivery.state() {
            v1::DeliveryState::Pending => "pending",
            v1::DeliveryState::Delivered => "delivered",
            v1::DeliveryState::Failed => "failed",
            v1::DeliveryState::Unspecified => "unknown",
        };
        table.row([
            delivery.id,
            table::time(from_wire_time(delivery.created)),
            delivery.incident_id,
            delivery.r#type.trim_start_matches("incident.").to_owned(),
            delivery.receiver,
            state.to_owned(),
            delivery.attempts.to_string(),
            delivery.error,
        ]);
    }
    table.write(&mut anstream::stdout(), "No notifications.")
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
