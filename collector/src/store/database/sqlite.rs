use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, params_from_iter};

use super::{Dialect, Driver, Sql, Value};
use crate::store::{Error, Result, schema};

const DATABASE: &str = "collector.db";
const LOCK: &str = "collector.lock";

/// A database file that no other collector is using.
pub(in crate::store) struct Sqlite {
    path: PathBuf,
    lock: File,
}

impl Sqlite {
    pub(in crate::store) fn open(dir: &Path) -> Result<Self> {
        let unusable = |reason| Error::DataDir { path: dir.to_owned(), reason };
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(unusable)?;
        let lock = private().create(true).open(dir.join(LOCK)).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(dir.to_owned()),
            TryLockError::Error(reason) => unusable(reason),
        })?;
        // SQLite gives its other files the mode of this one.
        let path = dir.join(DATABASE);
        private().create(true).open(&path).map_err(unusable)?;

        let migrate = || {
            let sql: &mut Sql = &mut connect(&path)?;
            schema::version(sql)?;
            sql.script("PRAGMA journal_mode = WAL")?;
            schema::migrate(sql)
        };
        migrate().map_err(|error| match error {
            Error::Database(reason) => Error::Open { path: path.clone(), reason },
            error => error,
        })?;
        Ok(Self { path, lock })
    }

    /// Fails unless a collector has run in `dir`.
    pub(in crate::store) fn existing(dir: &Path) -> Result<PathBuf> {
        let path = dir.join(DATABASE);
        match fs::metadata(&path) {
            Ok(_) => Ok(path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::Missing(path)),
            Err(reason) => Err(Error::DataDir { path: dir.to_owned(), reason }),
        }
    }

    pub(super) fn connect(&self) -> Result<Box<Sql>> {
        Ok(Box::new(connect(&self.path)?))
    }

    /// Lets another collector use the folder.
    pub(in crate::store) fn unlock(&self) {
        // Exiting releases it in any case.
        let _ = self.lock.unlock();
    }

    /// Copies the database in `dir` as it is at one moment, while a collector may be writing it.
    pub(in crate::store) fn backup(dir: &Path, to: &Path) -> Result<u64> {
        let from = connect(&Self::existing(dir)?)?;
        let unwritable = |reason| Error::Backup { path: to.to_owned(), reason };
        let file = private().create_new(true).open(to).map_err(unwritable)?;
        let copy = || {
            let to = std::path::absolute(to)?;
            let to = to.to_str().ok_or(io::ErrorKind::InvalidFilename)?;
            from.execute("VACUUM INTO ?1", [to]).map_err(io::Error::other)?;
            file.sync_all()?;
            Ok(file.metadata()?.len())
        };
        copy().map_err(|reason| {
            // Half a copy must not pass for a backup.
            let _ = fs::remove_file(to);
            unwritable(reason)
        })
    }
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    connection.set_prepared_statement_cache_capacity(64);
    // An acknowledged batch must survive a power cut.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 33554432")?;
    Ok(connection)
}

impl Driver for Connection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn is_closed(&self) -> bool {
        false
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.execute_batch(sql)?)
    }

    fn rows(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        let mut statement = self.prepare_cached(&sql.replace('$', "?"))?;
        let columns = statement.column_count();
        let rows = statement.query_map(params_from_iter(params), |row| {
            (0..columns).map(|column| row.get_ref(column).map(owned)).collect()
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn execute_each(&mut self, sql: &str, params: &[Vec<Value>]) -> Result<Vec<u64>> {
        let mut statement = self.prepare_cached(&sql.replace('$', "?"))?;
        params
            .iter()
            .map(|params| Ok(statement.execute(params_from_iter(params))? as u64))
            .collect()
    }
}

fn owned(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null | ValueRef::Real(_) => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
    }
}

impl ToSql for Value {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let borrowed = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        borrowed.to_sql(assign)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.to_string())
    }
}
