use std::collections::HashMap;
use std::error::Error as _;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tokio::runtime::Handle;
use tokio_postgres::types::private::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{Dialect, Driver, Sql, Value, postgres_url};
use crate::store::{Error, Result, schema};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a failure to connect stands for all who ask.
const CONNECT_PAUSE: Duration = Duration::from_millis(500);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const CACHED_STATEMENTS: usize = 128;

/// A replica that is paused or cut off in a transaction holds its locks for at most 4 s.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '4s'; SET tcp_user_timeout = '4s';
    SET statement_timeout = '25s'; SET client_min_messages = warning";

/// How to reach a PostgreSQL server.
pub(in crate::store) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    runtime: Handle,
    /// Held while dialling. Each attempt costs the server a process, so a crowd of them can keep
    /// a struggling server from ever answering one in time.
    last_failure: Mutex<Option<(Instant, String)>>,
}

impl Postgres {
    /// Checks `url`, without dialling.
    pub(in crate::store) fn new(url: &str) -> Result<Self> {
        let (config, tls) = postgres_url::parse(url)?;
        let (tls, runtime) = (MakeRustlsConnect::new(tls), Handle::current());
        Ok(Self { config, tls, runtime, last_failure: Mutex::default() })
    }

    pub(super) fn connect(&self) -> Result<Box<Sql>> {
        let mut last_failure = self.last_failure.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((at, reason)) = &*last_failure
            && at.elapsed() < CONNECT_PAUSE
        {
            return Err(Error::Connect(reason.clone()));
        }
        let connecting = self.config.connect(self.tls.clone());
        let connected = wait(&self.runtime, CONNECT_TIMEOUT, connecting);
        let (client, connection) = connected.map_err(|error| match error {
            Error::Database(reason) => {
                *last_failure = Some((Instant::now(), reason.clone()));
                Error::Connect(reason)
            }
            error => error,
        })?;
        drop(last_failure);
        let mut sql: Box<Sql> = Box::new(Session {
            client,
            statements: HashMap::new(),
            runtime: self.runtime.clone(),
            // Its errors reach the client as well.
            _socket: AbortOnDropHandle::new(self.runtime.spawn(async { drop(connection.await) })),
        });
        sql.script(SESSION)?;
        // The server may have been down when the collector started.
        schema::migrate(&mut *sql)?;
        Ok(sql)
    }
}

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
    runtime: Handle,
    _socket: AbortOnDropHandle<()>,
}

fn wait<T>(
    runtime: &Handle,
    limit: Duration,
    answer: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let answer = runtime.block_on(async { tokio::time::timeout(limit, answer).await });
    Ok(answer.map_err(|_| Error::Database(format!("no answer in {} s", limit.as_secs())))??)
}

impl Session {
    fn prepare(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= CACHED_STATEMENTS {
            self.statements.clear();
        }
        let statement = wait(&self.runtime, ANSWER_TIMEOUT, self.client.prepare(sql))?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl Driver for Session {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        wait(&self.runtime, ANSWER_TIMEOUT, self.client.batch_execute(sql))
    }

    fn rows(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        let statement = self.prepare(sql)?;
        let params: Vec<_> = params.iter().map(|value| value as &(dyn ToSql + Sync)).collect();
        let rows = wait(&self.runtime, ANSWER_TIMEOUT, self.client.query(&statement, &params))?;
        rows.iter().map(|row| (0..row.len()).map(|index| column(row, index)).collect()).collect()
    }

    fn execute_each(&mut self, sql: &str, params: &[Vec<Value>]) -> Result<Vec<u64>> {
        if params.is_empty() {
            return Ok(Vec::new());
        }
        let statement = self.prepare(sql)?;
        // Each is sent when first polled, which is in this order, so they are pipelined.
        let runs = params.iter().map(|params| self.client.execute_raw(&statement, params));
        let runs = runs.collect::<FuturesOrdered<_>>().collect::<Vec<_>>();
        wait(&self.runtime, ANSWER_TIMEOUT, async { runs.await.into_iter().collect() })
    }
}

fn column(row: &Row, index: usize) -> Result<Value> {
    let value = match *row.columns()[index].type_() {
        Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Value::Integer),
        Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Value::Blob),
        _ => row.try_get::<_, Option<_>>(index)?.map(Value::Text),
    };
    Ok(value.unwrap_or(Value::Null))
}

impl ToSql for Value {
    fn to_sql(
        &self,
        wanted: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(wanted, out),
            Self::Text(text) => text.to_sql_checked(wanted, out),
            Self::Blob(bytes) => bytes.to_sql_checked(wanted, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(match (error.as_db_error(), error.source()) {
            (Some(error), _) => error.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        })
    }
}
