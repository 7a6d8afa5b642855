//! Queries on SQLite, with a connection for each worker, that stop when their task is cancelled.

use std::num::NonZeroU64;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use pool_executors::{WorkerLocal, current};
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

/// Bounds the memory of one query. Its time grows sixfold with each leg.
pub(crate) const MAX_LEGS: u32 = 20;

/// The order makes the search depth-first, so that few unfinished trips are held at once.
const COUNT_TRIPS: &str = "
    WITH RECURSIVE trips(town, legs) AS (
        VALUES (?1, 0)
        UNION ALL
        SELECT destination, legs + 1 FROM trips JOIN roads ON origin = town WHERE legs < ?2
        ORDER BY 2 DESC
    )
    SELECT count(*) FROM trips WHERE legs = ?2";

/// The section `[database]`.
#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatabaseSettings {
    pub(crate) path: PathBuf,
    pub(crate) timeout_ms: Option<NonZeroU64>,
}

#[derive(Clone)]
pub(crate) struct Database {
    path: PathBuf,
    /// Empty until a connection has been made, so that after a failure the next task tries again.
    connection: WorkerLocal<Option<Connection>>,
    /// The longest that a request may take.
    pub(crate) timeout: Duration,
}

impl Database {
    /// Makes the database if there is none yet.
    pub(crate) fn open(settings: &DatabaseSettings) -> anyhow::Result<Self> {
        let blame = || format!("cannot use the database {:?}", settings.path);
        // SQLite gives some relative names, such as ":memory:", a meaning of their own.
        let path = path::absolute(&settings.path).with_context(blame)?;
        set_up(&path).with_context(blame)?;
        let timeout = settings.timeout_ms.map(|time| Duration::from_millis(time.get()));
        let connection = WorkerLocal::new(|| None);
        Ok(Self { path, connection, timeout: timeout.unwrap_or(Duration::MAX) })
    }

    /// In how many ways one can leave `town` and follow that many roads.
    pub(crate) fn count_trips(&self, town: &str, legs: u32) -> rusqlite::Result<i64> {
        self.query(|connection| {
            connection.prepare_cached(COUNT_TRIPS)?.query_one((town, legs), |row| row.get(0))
        })
    }

    fn query<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let existing_only = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        self.connection.with(|slot| {
            let connection = match slot {
                Some(connection) => connection,
                None => slot.insert(Connection::open_with_flags(&self.path, existing_only)?),
            };
            until_cancelled(connection, query)
        })
    }
}

fn set_up(path: &Path) -> rusqlite::Result<()> {
    let connection = Connection::open(path)?;
    connection.execute_batch(include_str!("schema.sql"))?;
    // A table of another shape is found now, and not by the first request.
    connection.prepare(COUNT_TRIPS).map(drop)
}

fn until_cancelled<T>(
    connection: &Connection,
    query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    // SQLite forgets an interrupt that finds no statement running. With this one left unfinished,
    // a cancellation that comes just before the query starts still stops it.
    let mut placeholder = connection.prepare_cached("SELECT 1")?;
    let mut unfinished = placeholder.query(())?;
    unfinished.next()?;

    let handle = connection.get_interrupt_handle();
    let _guard = current::on_cancel(move || handle.interrupt());
    query(connection)
}
