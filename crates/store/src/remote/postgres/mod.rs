//! A store in a PostgreSQL table, with a row for each cell.
//!
//! A round is one statement, and a commit is one transaction. Neither keeps anything in the
//! session, so a pooler in transaction mode can stand between.

mod budget;
mod connection;
mod database;
mod register;

use std::sync::Mutex;

use connection::{Connection, Connector, Parameters};
pub(super) use database::Database;
use futures::{StreamExt, TryStreamExt, stream};
pub use register::Register;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type};

use super::retry::{Fault, Retries};
use super::spans::{self, Plan};
use super::{ConnectOptions, block_on, runs_within};
use crate::wire::MAX_AREAS;
use crate::{Area, Error, Gather, Put, Store, lock};

const CREATE: &str = "CREATE TABLE IF NOT EXISTS veilrag_cells (
    area bytea NOT NULL, cell bigint NOT NULL, version bigint NOT NULL, bytes bytea NOT NULL,
    PRIMARY KEY (area, cell))";
/// The inner `SELECT`s hide the arrays' length from the planner, which would otherwise compile
/// the statement to machine code, for longer than it runs.
const FETCH: &str = "SELECT (
    SELECT substring(bytes FROM span.start FOR span.length) FROM veilrag_cells
    WHERE area = $1[span.area] AND cell = span.cell)
    FROM unnest((SELECT $2), (SELECT $3), (SELECT $4), (SELECT $5))
    WITH ORDINALITY AS span (area, cell, start, length, position) ORDER BY span.position";
const WRITE: &str = "INSERT INTO veilrag_cells (area, cell, version, bytes)
    SELECT $1[new.area], new.cell, $5, $4[new.position]
    FROM unnest($2, $3) WITH ORDINALITY AS new (area, cell, position)
    ON CONFLICT (area, cell) DO UPDATE SET version = excluded.version, bytes = excluded.bytes
    WHERE veilrag_cells.version <= excluded.version";
/// If the client is cut off, the server lets go of the rows that its next attempt needs.
const BEGIN: [&str; 2] = ["BEGIN", "SET LOCAL idle_in_transaction_session_timeout = 30000"];
const LIST: &str = "SELECT DISTINCT area FROM veilrag_cells WHERE area >= $1 AND area < $2";
const SIZE: &str =
    "SELECT coalesce(sum(length(bytes)), 0)::bigint FROM veilrag_cells WHERE area = $1";
const REMOVE: &str = "DELETE FROM veilrag_cells WHERE (area, cell) IN (
    SELECT area, cell FROM veilrag_cells WHERE area = $1 LIMIT $2) RETURNING cell";
const VACUUM: &str = "VACUUM (SKIP_LOCKED, TRUNCATE false) veilrag_cells";
/// A vacuum gives way to an autovacuum, which by default is throttled and falls far behind.
const UNTHROTTLE: &str = "ALTER TABLE veilrag_cells
    SET (autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_cost_delay = 0)";
const OWNERSHIP: &str = "SELECT pg_has_role(relowner, 'USAGE'), reloptions IS NULL
    FROM pg_class WHERE oid = 'veilrag_cells'::regclass";

/// A large value lies in chunks of about this size, each of which is read whole.
const GAP_BYTES: usize = 2000;
/// Above the widest eviction.
const REPLY_BYTES: usize = 128 << 20;
/// Above one query's commit, and below the 16 MiB that CockroachDB takes in one message.
const STATEMENT_BYTES: usize = 12 << 20;
const STATEMENTS_AT_ONCE: usize = 3;
/// What a row takes in a reply, beyond its value.
const ROW_BYTES: usize = 16;
const ROWS_IN_A_DELETE: i64 = 1000;
/// About how much is overwritten between two vacuums.
const GARBAGE_BYTES: usize = 48 << 20;

pub(super) struct PostgresStore {
    connector: Connector,
    idle: Mutex<Vec<Connection>>,
    retries: Retries,
}

impl PostgresStore {
    pub(super) fn new(
        database: &Database,
        name: String,
        options: &ConnectOptions,
    ) -> Result<Self, Error> {
        let retries = Retries::new(name, options);
        let connector = Connector::new(database, options).map_err(|fault| retries.error(fault))?;
        Ok(Self { connector, idle: Mutex::default(), retries })
    }

    /// A role that may not create tables can still use one that was made for it.
    pub(super) fn create_table(&self) -> Result<(), Error> {
        let exists = || self.size("probe").map(drop);
        match exists() {
            Err(Error::Refused { .. }) => {
                self.query(CREATE, &[], 0).map(drop).or_else(|error| exists().or(Err(error)))?;
            }
            other => other?,
        }
        // A service with no vacuum of this kind may refuse either statement.
        let rows = self.query(OWNERSHIP, &[], ROW_BYTES).unwrap_or_default();
        match rows.first().map(|row| [0, 1].map(|column| row.try_get(column).ok())) {
            Some([Some(false), _]) => Err(self.retries.error(Fault::Lasting(
                "this role could not vacuum the table, which would then fill the disk; run ALTER \
                 TABLE veilrag_cells OWNER TO it"
                    .to_owned(),
            ))),
            Some([_, Some(true)]) => self.query(UNTHROTTLE, &[], 0).map(drop).or(Ok(())),
            _ => Ok(()),
        }
    }

    /// One statement, whose reply takes at most `reply_bytes`.
    fn query(
        &self,
        statement: &str,
        parameters: &Parameters<'_>,
        reply_bytes: usize,
    ) -> Result<Vec<Row>, Error> {
        let query =
            async |session: &Connection| session.query(statement, parameters, reply_bytes).await;
        self.retries.run(|| self.attempt(reply_bytes, &query))
    }

    /// Does `work`, which moves about so many `bytes`. A failure ends its session.
    fn attempt<T>(
        &self,
        bytes: usize,
        work: &impl AsyncFn(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let idle = lock(&self.idle).pop();
        block_on(async {
            let connection = match idle {
                Some(connection) => connection,
                None => self.connector.connect().await?,
            };
            let timed = tokio::time::timeout(self.retries.time_for(bytes), work(&connection));
            let value = timed.await.map_err(|_| Fault::timed_out())??;
            lock(&self.idle).push(connection);
            Ok(value)
        })
    }

    fn fetch(&self, (spans, mut replies): Plan<'_>) -> Result<Vec<Vec<u8>>, Error> {
        for spans in runs_within(&spans, REPLY_BYTES, |span| span.bytes.len()) {
            let (names, areas) = numbered(spans.iter().map(|span| span.area));
            let cells = Vec::from_iter(spans.iter().map(|span| i64::from(span.cell)));
            let number = |bytes| i32::try_from(bytes).expect("a cell is far below 2 GiB");
            let starts = Vec::from_iter(spans.iter().map(|span| number(span.bytes.start + 1)));
            let lengths = Vec::from_iter(spans.iter().map(|span| number(span.bytes.len())));
            let parameters: &Parameters<'_> = &[
                (&names, Type::BYTEA_ARRAY),
                (&areas, Type::INT4_ARRAY),
                (&cells, Type::INT8_ARRAY),
                (&starts, Type::INT4_ARRAY),
                (&lengths, Type::INT4_ARRAY),
            ];
            let reply_bytes = spans.iter().map(|span| span.bytes.len() + ROW_BYTES).sum();
            let rows = self.query(FETCH, parameters, reply_bytes)?;
            if rows.len() != spans.len() {
                return Err(self.retries.error(Fault::senseless()));
            }
            for (span, row) in spans.iter().zip(&rows) {
                span.absorb(self.value(row)?, &mut replies)?;
            }
        }
        Ok(replies)
    }

    fn value<'a, T: FromSql<'a>>(&self, row: &'a Row) -> Result<T, Error> {
        row.try_get(0).map_err(|_| self.retries.error(Fault::senseless()))
    }

    /// Autovacuum comes once a minute at best, when a busy vault has left gigabytes of dead rows.
    /// A failure loses nothing, and distributed services, which collect their own, refuse it.
    fn vacuum(&self) {
        let _ = self.attempt(0, &async |session| session.query(VACUUM, &[], 0).await);
    }
}

impl Store for PostgresStore {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        self.fetch(spans::of_gathers(gathers, GAP_BYTES))
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        Ok(self.fetch(spans::of_cells(area, cells))?.remove(0))
    }

    fn write(&self, puts: &[Put<'_>], version: u64) -> Result<(), Error> {
        let rows = puts.iter().flat_map(|put| put.each_cell().map(|cell| (put.area, cell)));
        let rows: Vec<_> = rows.collect();
        let written: usize = puts.iter().map(|put| put.bytes.len()).sum();
        let statements =
            Vec::from_iter(runs_within(&rows, STATEMENT_BYTES, |(_, (_, it))| it.len()));
        let commit = async |session: &Connection| {
            let (opening, closing): (&[_], &[_]) =
                if statements.len() > 1 { (&BEGIN, &["COMMIT"]) } else { (&[], &[]) };
            for statement in opening {
                session.query(statement, &[], 0).await?;
            }
            let inserts = statements.iter().map(|rows| insert(session, rows, version));
            stream::iter(inserts).buffered(STATEMENTS_AT_ONCE).try_collect::<()>().await?;
            for statement in closing {
                session.query(statement, &[], 0).await?;
            }
            Ok(())
        };
        self.retries.run(|| self.attempt(written, &commit))?;

        // Counting by version, and not in memory, also covers processes of one query each.
        let period = (GARBAGE_BYTES / written.max(1)).next_power_of_two() as u64;
        if version > 0 && version.is_multiple_of(period) {
            self.vacuum();
        }
        Ok(())
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let (start, end) = (prefix.as_bytes(), [prefix.as_bytes(), &[u8::MAX]].concat());
        let parameters: &Parameters<'_> = &[(&start, Type::BYTEA), (&end, Type::BYTEA)];
        let mut names = Vec::new();
        for row in self.query(LIST, parameters, MAX_AREAS * 128)? {
            names.extend(String::from_utf8(self.value(&row)?));
        }
        names.retain(|name| name.starts_with(prefix));
        names.sort();
        Ok(names)
    }

    fn size(&self, name: &str) -> Result<u64, Error> {
        let rows = self.query(SIZE, &[(&name.as_bytes(), Type::BYTEA)], ROW_BYTES)?;
        rows.first().map_or(Ok(0), |row| self.value::<i64>(row).map(|size| size.max(0) as u64))
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        let parameters: &Parameters<'_> =
            &[(&name.as_bytes(), Type::BYTEA), (&ROWS_IN_A_DELETE, Type::INT8)];
        let reply_bytes = 2 * ROW_BYTES * ROWS_IN_A_DELETE as usize;
        // Short statements keep within time-outs and within the limits of distributed services.
        for _ in 0..=i64::from(u32::MAX) / ROWS_IN_A_DELETE {
            if self.query(REMOVE, parameters, reply_bytes)?.is_empty() {
                break;
            }
        }
        self.vacuum();
        Ok(())
    }

    fn can_xor(&self) -> bool {
        false
    }
}

async fn insert(
    session: &Connection,
    rows: &[(&Area, (u32, &[u8]))],
    version: u64,
) -> Result<(), Fault> {
    let (names, areas) = numbered(rows.iter().map(|&(area, _)| area));
    let (cells, contents): (Vec<_>, Vec<_>) =
        rows.iter().map(|&(_, (cell, bytes))| (i64::from(cell), bytes)).unzip();
    let parameters: &Parameters<'_> = &[
        (&names, Type::BYTEA_ARRAY),
        (&areas, Type::INT4_ARRAY),
        (&cells, Type::INT8_ARRAY),
        (&contents, Type::BYTEA_ARRAY),
        (&i64::try_from(version).unwrap_or(i64::MAX), Type::INT8),
    ];
    session.query(WRITE, parameters, 0).await.map(drop)
}

/// The names of `areas` with no neighbours repeated, and each one's place among them from 1.
fn numbered<'a>(areas: impl Iterator<Item = &'a Area>) -> (Vec<&'a [u8]>, Vec<i32>) {
    let (mut names, mut numbers, mut number) = (Vec::new(), Vec::new(), 0);
    for name in areas.map(|area| area.name.as_bytes()) {
        if names.last() != Some(&name) {
            names.push(name);
            number += 1;
        }
        numbers.push(number);
    }
    (names, numbers)
}
