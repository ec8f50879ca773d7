//! `firstfault silence`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use firstfault_proto::{from_wire_time, v1};

use super::client::{ClientFlags, duration, user};
use crate::render::table::{self, Table};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Hold back notifications for a time. In a pattern, * stands for any text
    #[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
    Add {
        /// For these causes, such as 'registry.*'
        #[arg(long, value_name = "PATTERN", group = "what")]
        cause: Option<String>,
        /// For incidents that are only on these nodes
        #[arg(long, value_name = "PATTERN", group = "what")]
        node: Option<String>,
        /// For these clusters
        #[arg(long, value_name = "PATTERN", group = "what")]
        cluster: Option<String>,
        /// For how long, such as 2h
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        length: Duration,
        /// Why
        #[arg(long, value_name = "TEXT")]
        reason: String,
        #[command(flatten)]
        client: ClientFlags,
    },
    /// List the silences in force
    List(ClientFlags),
    /// End a silence early
    End {
        /// The silence's id
        id: String,
        #[command(flatten)]
        client: ClientFlags,
    },
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Add { cause, node, cluster, length, reason, client } => {
            let [cause, node, cluster] = [cause, node, cluster].map(Option::unwrap_or_default);
            let duration = length.try_into().ok();
            let request =
                v1::CreateSilenceRequest { cluster, cause, node, reason, by: user(), duration };
            let connection = client.connect().await?;
            let response =
                connection.answer(connection.operator().create_silence(request).await)?;
            print(Vec::from_iter(response.silence))?;
        }
        Action::List(client) => {
            let (connection, request) = (client.connect().await?, v1::ListSilencesRequest {});
            print(connection.answer(connection.operator().list_silences(request).await)?.silences)?;
        }
        Action::End { id, client } => {
            let (connection, request) = (client.connect().await?, v1::DeleteSilenceRequest { id });
            connection.answer(connection.operator().delete_silence(request).await)?;
            writeln!(
                anstream::stdout(),
                "Ended. What it held back and is still open will be notified."
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print(silences: Vec<v1::Silence>) -> io::Result<()> {
    let mut table = Table::new(["ID", "CLUSTER", "CAUSE", "NODE", "UNTIL", "BY", "REASON"]);
    for v1::Silence { id, cluster, cause, node, reason, by, until } in silences {
        let [cluster, cause, node] =
            [cluster, cause, node].map(|it| if it.is_empty() { "*".into() } else { it });
        table.row([id, cluster, cause, node, table::time(from_wire_time(until)), by, reason]);
    }
    table.write(&mut anstream::stdout(), "No silences.")
}
