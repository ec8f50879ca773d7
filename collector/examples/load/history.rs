//! Writes a long history straight into SQLite, since living through one takes months.

use std::path::Path;

use anyhow::Result;
use firstfault_model::{Incident, Severity, State};
use jiff::Timestamp;

pub(crate) fn fill(database: &Path, count: u32) -> Result<()> {
    let mut connection = rusqlite::Connection::open(database)?;
    connection.execute_batch("PRAGMA cache_size = -400000")?;
    let (transaction, now) = (connection.transaction()?, Timestamp::now().as_millisecond());
    for number in 0..count {
        let (family, cause) =
            [("registry", "registry.dns"), ("etcd", "etcd.tls")][number as usize % 2];
        let (id, node) =
            (format!("{:014x}", fastrand::u64(..1 << 56)), format!("node-{}", number % 5_000));
        let body = serde_json::to_vec(&Incident {
            id: id.clone(),
            cluster: "cluster-0".into(),
            cause: cause.into(),
            state: State::Resolved,
            severity: Severity::Critical,
            nodes: vec![node.clone()],
            explanation: "words ".repeat(150),
            ..Incident::default()
        })?;
        let ended = now - i64::from(count - number) * 1_000;
        transaction
            .prepare_cached(
                "INSERT INTO incidents VALUES (?, 'cluster-0', ?, ?, 'resolved', 2, ?, 0, ?, ?)",
            )?
            .execute((&id, family, cause, ended, body.len() as i64, body))?;
        transaction
            .prepare_cached("INSERT INTO incident_nodes VALUES (?, ?, ?)")?
            .execute((id, node, ended))?;
    }
    transaction.commit()?;
    Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}
