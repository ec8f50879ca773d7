//! `firstfault resolve`.

use std::io::Write;
use std::process::ExitCode;

use firstfault_proto::v1;

use super::client::ClientFlags;
use crate::render;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The incident's id
    id: String,
    #[command(flatten)]
    client: ClientFlags,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(Args { id, client }: Args) -> anyhow::Result<ExitCode> {
    let connection = client.connect().await?;
    let request = v1::ResolveIncidentRequest { id };
    let response = connection.answer(connection.operator().resolve_incident(request).await)?;
    let incident = response.incident.unwrap_or_default().into();
    writeln!(anstream::stdout(), "{}", render::headline(&incident))?;
    Ok(ExitCode::SUCCESS)
}
