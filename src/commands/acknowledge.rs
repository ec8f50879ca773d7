//! `firstfault acknowledge`.

use std::io::Write;
use std::process::ExitCode;

use firstfault_model::printable;
use firstfault_proto::v1;

use super::client::{ClientFlags, user};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The incident's id
    id: String,
    /// A word for whoever looks next
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    client: ClientFlags,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(Args { id, note, client }: Args) -> anyhow::Result<ExitCode> {
    let connection = client.connect().await?;
    let request = v1::AcknowledgeIncidentRequest { id, by: user(), note: note.unwrap_or_default() };
    let response = connection.answer(connection.operator().acknowledge_incident(request).await)?;
    let title = response.incident.unwrap_or_default().title;
    writeln!(anstream::stdout(), "Acknowledged: {}", printable(&title))?;
    Ok(ExitCode::SUCCESS)
}
