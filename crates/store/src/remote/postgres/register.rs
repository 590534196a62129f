//! One row that is replaced only by its successor.

use tokio_postgres::types::Type;

use super::PostgresStore;
use crate::Error;

const CREATE: &str = "CREATE TABLE IF NOT EXISTS veilrag_anchors (
    name text PRIMARY KEY, sequence bigint NOT NULL, bytes bytea NOT NULL)";
const LOAD: &str = "SELECT bytes FROM veilrag_anchors WHERE name = $1";
/// Each also succeeds if it is sent again after its reply was lost.
const START: &str = "INSERT INTO veilrag_anchors AS old VALUES ($1, $2, $3) ON CONFLICT (name)
    DO UPDATE SET name = $1 WHERE old.sequence = $2 AND old.bytes = $3 RETURNING 1";
const ADVANCE: &str = "UPDATE veilrag_anchors SET sequence = $2, bytes = $3
    WHERE name = $1 AND (sequence = $2 - 1 OR sequence = $2 AND bytes = $3) RETURNING 1";
const REPLY_BYTES: usize = 4096;

/// A compare-and-swap register of a few bytes, in a PostgreSQL database that the user trusts.
pub struct Register {
    pub(in crate::remote) database: PostgresStore,
    pub(in crate::remote) name: String,
}

impl Register {
    /// Makes its table, unless that is there.
    pub fn create_table(&self) -> Result<(), Error> {
        self.load().map(drop).or_else(|_| self.database.query(CREATE, &[], 0).map(drop))
    }

    /// What it holds, if anything.
    pub fn load(&self) -> Result<Option<Vec<u8>>, Error> {
        let rows = self.database.query(LOAD, &[(&self.name, Type::TEXT)], REPLY_BYTES)?;
        Ok(rows.first().and_then(|row| row.try_get(0).ok()))
    }

    /// Durably stores `bytes` if exactly `sequence` swaps came before, and says whether it did.
    pub fn swap(&self, sequence: u64, bytes: &[u8]) -> Result<bool, Error> {
        let (statement, sequence) =
            (if sequence == 0 { START } else { ADVANCE }, sequence.cast_signed());
        let parameters: &super::Parameters<'_> =
            &[(&self.name, Type::TEXT), (&sequence, Type::INT8), (&bytes, Type::BYTEA)];
        Ok(!self.database.query(statement, parameters, REPLY_BYTES)?.is_empty())
    }
}
