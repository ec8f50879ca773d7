//! What the collector, its database and this program use, from `/proc` and PostgreSQL's own counts.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio_postgres::{Client, NoTls};

pub(crate) struct Meter {
    collector: u32,
    database: Option<Client>,
}

pub(crate) struct Reading {
    at: Instant,
    collector_cpu: f64,
    own_cpu: f64,
    peak_kb: f64,
    written: f64,
    /// CPU seconds, transactions that wrote, and bytes of write-ahead log.
    database: Option<[f64; 3]>,
}

impl Meter {
    pub(crate) async fn new(collector: u32, url: Option<&str>) -> Result<Self> {
        let Some(url) = url else { return Ok(Self { collector, database: None }) };
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        Ok(Self { collector, database: Some(client) })
    }

    pub(crate) async fn read(&self) -> Result<Reading> {
        let database = match &self.database {
            Some(client) => Some(database(client).await?),
            None => None,
        };
        Ok(Reading {
            at: Instant::now(),
            collector_cpu: cpu_seconds(self.collector)?,
            own_cpu: cpu_seconds(std::process::id())?,
            peak_kb: field(self.collector, "status", "VmHWM:")?,
            written: field(self.collector, "io", "write_bytes:")?,
            database,
        })
    }
}

impl Reading {
    pub(crate) fn print_since(&self, before: &Self) {
        let rate = |now: f64, then: f64| (now - then) / (self.at - before.at).as_secs_f64();
        println!(
            "  collector: {:.3} cores, {:.0} MB at its peak, {:.2} MB/s written",
            rate(self.collector_cpu, before.collector_cpu),
            self.peak_kb * 1_024.0 / 1e6,
            rate(self.written, before.written) / 1e6
        );
        if let Some((now, then)) = self.database.zip(before.database) {
            let [cores, writes, log] = [0, 1, 2].map(|index| rate(now[index], then[index]));
            println!(
                "  PostgreSQL: {cores:.3} cores, {writes:.0} commits/s, {:.2} MB/s of WAL",
                log / 1e6
            );
        }
        println!("  this program: {:.3} cores", rate(self.own_cpu, before.own_cpu));
    }
}

async fn database(client: &Client) -> Result<[f64; 3]> {
    let query =
        "SELECT array_agg(pid), txid_current()::float8, (pg_current_wal_lsn() - '0/0')::float8
                 FROM pg_stat_activity";
    let row = client.query_one(query, &[]).await?;
    let pids: Vec<u32> = row.get::<_, Vec<i32>>(0).into_iter().map(|pid| pid as u32).collect();
    // The server's first process is charged with those of its children that have ended.
    let server =
        field(*pids.first().context("PostgreSQL has no process")?, "status", "PPid:")? as u32;
    let cpu = pids.into_iter().chain([server]).filter_map(|pid| cpu_seconds(pid).ok()).sum();
    Ok([cpu, row.get(1), row.get(2)])
}

fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    let ticks =
        after_name.split(' ').skip(11).take(4).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
}

fn field(pid: u32, file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(value.with_context(|| format!("/proc/{pid}/{file} has no {name}"))?.parse()?)
}

pub(crate) fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    let millis = |percent: usize| {
        times.get(times.len() * percent / 100).map_or(f64::NAN, |it| it.as_secs_f64() * 1e3)
    };
    format!("median {:.1} ms, p99 {:.1} ms", millis(50), millis(99))
}
