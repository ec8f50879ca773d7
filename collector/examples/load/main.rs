//! A load generator. It starts a collector, connects many agents to it over the real protocol, lets
//! them idle, and then has them all report one registry outage. Its own CPU is reported apart.
//!
//! ```text
//! cargo build --release && cargo run --release -p firstfault-collector --example load -- --help
//! ```

mod agent;
mod history;
mod meter;

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use firstfault_collector::credentials::{Authority, Role};
use firstfault_proto::client::{Connection, Credentials, Target};
use firstfault_proto::v1;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use self::agent::Fleet;
use self::meter::{Meter, percentiles};

const PATIENCE: Duration = Duration::from_secs(120);

/// Measures a collector under many agents
#[derive(Parser)]
struct Args {
    /// The binary to measure
    #[arg(long, default_value = "target/release/firstfault")]
    binary: PathBuf,
    /// How many agents, each on its own connection
    #[arg(long, default_value = "5000")]
    agents: u32,
    /// How many clusters they are spread over
    #[arg(long, default_value = "1")]
    clusters: u32,
    /// How many signals each sends in a second of the outage
    #[arg(long, default_value = "20")]
    signals: usize,
    /// How long the idling and the outage each last
    #[arg(long, default_value = "30")]
    seconds: u64,
    /// How many resolved incidents to put in SQLite first
    #[arg(long, default_value = "0", conflicts_with = "database")]
    history: u32,
    /// An empty database of a PostgreSQL on this machine, in place of SQLite
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Use TLS and tokens
    #[arg(long)]
    tls: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (args, dir) = (Args::parse(), tempfile::tempdir()?);
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let (collector, [for_agents, for_reader]) = start(&args, dir.path())?;
    let reader =
        until("the collector to listen", async || Ok(for_reader.connect().await.ok())).await?;
    until("the database", async || Ok(live(&reader).await.ok())).await?;
    if args.history > 0 {
        history::fill(&dir.path().join("collector.db"), args.history)?;
    }

    let (fleet, mut agents) = (Arc::new(Fleet::new(args.signals)), JoinSet::new());
    for number in 0..args.agents {
        let connection = for_agents.connect().await?;
        agents.spawn(agent::run(fleet.clone(), connection, number, number % args.clusters));
    }
    until("every agent", async || Ok((fleet.connected() == u64::from(args.agents)).then_some(())))
        .await?;
    let pid = collector.id().context("the collector has exited")?;
    let meter = Meter::new(pid, args.database.as_deref()).await?;
    let length = Duration::from_secs(args.seconds);

    println!("Idle: {} agents in {} cluster(s)", args.agents, args.clusters);
    let before = meter.read().await?;
    sleep(length).await;
    meter.read().await?.print_since(&before);

    println!("Outage: {} signals a second offered", args.agents as usize * args.signals);
    let (before, began) = (meter.read().await?, Instant::now());
    fleet.begin_outage();
    // On a thread of its own, so that it does not time this program's queue of agents.
    let listings = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(time_listings(&for_reader, length))
    });
    let widest = time_to_cover(&reader, &args).await?;
    let listings = listings.await??;
    fleet.stop();
    let mut acks = Vec::new();
    while let Some(outcome) = agents.join_next().await {
        acks.extend(outcome??);
    }
    let signals = (acks.len() * args.signals) as u64;
    println!(
        "  acknowledged: {:.0} signals a second",
        signals as f64 / began.elapsed().as_secs_f64()
    );
    println!("  time to acknowledge: {}", percentiles(acks));
    println!("  one incident in each cluster named every node after {:.1} s", widest.as_secs_f64());
    println!("  time to list 100 of the history: {}", percentiles(listings));
    meter.read().await?.print_since(&before);

    let ended = Instant::now();
    let counted =
        async || Ok::<u64, anyhow::Error>(live(&reader).await?.iter().map(|it| it.count).sum());
    until("every signal to be counted once", async || {
        Ok((counted().await? == signals).then_some(()))
    })
    .await?;
    println!(
        "  all {signals} were counted once, {:.1} s after the last",
        ended.elapsed().as_secs_f64()
    );
    Ok(())
}

/// The collector, and how an agent and a reader reach it.
fn start(args: &Args, dir: &std::path::Path) -> Result<(Child, [Target; 2])> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut command = Command::new(&args.binary);
    command.args(["collector", "--listen", &address.to_string(), "--http", "127.0.0.1:0"]);
    command.args(["--log-level", "warn", "--history-mb", "100000", "--data-dir"]).arg(dir);
    command.args(args.database.iter().flat_map(|url| ["--database", url]));
    let authority = Authority::in_data_dir(dir);
    authority.init(&[])?;
    command.args(args.tls.then_some("--secure-loopback")).stdin(Stdio::null()).kill_on_drop(true);
    let target = |role| {
        let (token_file, ca_file) = (Some(authority.token_file(role)), Some(authority.ca_file()));
        let url = format!("{}://{address}", if args.tls { "https" } else { "http" });
        Target::new(&url, Credentials { token_file, ca_file, ..Credentials::default() })
    };
    let collector =
        command.spawn().with_context(|| format!("cannot run {}", args.binary.display()))?;
    Ok((collector, [target(Role::Agent)?, target(Role::Reader)?]))
}

async fn live(reader: &Connection) -> Result<Vec<v1::Incident>> {
    let (mut request, mut incidents) = (v1::ListIncidentsRequest::default(), Vec::new());
    loop {
        let page = reader.answer(reader.query().list_incidents(request.clone()).await)?;
        incidents.extend(page.incidents);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(incidents);
        }
    }
}

async fn time_to_cover(reader: &Connection, args: &Args) -> Result<Duration> {
    let began = Instant::now();
    until("one incident in each cluster", async || {
        let incidents = live(reader).await?;
        let nodes: usize = incidents.iter().map(|incident| incident.nodes.len()).sum();
        Ok(((incidents.len(), nodes) == (args.clusters as usize, args.agents as usize))
            .then(|| began.elapsed()))
    })
    .await
}

/// Lists all that there is, then by a cause, then by a node, in turn.
async fn time_listings(target: &Target, length: Duration) -> Result<Vec<Duration>> {
    let reader = target.connect().await?;
    let states = [v1::State::Pending, v1::State::Open, v1::State::Resolved].map(i32::from).into();
    let all = v1::IncidentFilter { states, ..Default::default() };
    let by_cause = v1::IncidentFilter { cause: "etcd.*".into(), ..all.clone() };
    let filters = [all.clone(), by_cause, v1::IncidentFilter { node: "node-7".into(), ..all }];
    let (end, mut times) = (Instant::now() + length, Vec::new());
    for filter in filters.into_iter().cycle().take_while(|_| Instant::now() < end) {
        let request = v1::ListIncidentsRequest { filter: Some(filter), ..Default::default() };
        let began = Instant::now();
        reader.answer(reader.query().list_incidents(request).await)?;
        times.push(began.elapsed());
        sleep(Duration::from_millis(100)).await;
    }
    Ok(times)
}

async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check().await? {
            return Ok(found);
        }
        ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(200)).await;
    }
}
