//! The three vector indexes.

use serde::{Deserialize, Serialize};
use veilrag_graph::{Table, Vector};
use veilrag_index::{Centre, Codes, Halves, Precision};

use crate::Memory;
use crate::blocks::vector_bytes;

/// An index of up to this many rows takes only a few megabytes at 8 bits, which tell apart
/// near-duplicates that 2 bits cannot.
const FINE_ROWS: usize = 16_384;

#[derive(Serialize, Deserialize)]
pub(crate) struct Indexes {
    /// Of entities and of relations. They choose candidates, whose exact vectors are fetched.
    codes: [Codes; 2],
    /// Any chunk may have to be ranked after the first round. Relations even take the best
    /// chunks that entities left, so an error of 0.0004 at rank 250 changes the result.
    pub(crate) chunks: Halves,
}

impl Indexes {
    /// For entities and relations that lie round `centres` and have `rows` rows.
    pub(crate) fn empty(
        centres: &[Centre; 2],
        rows: [usize; 2],
        memory: Memory,
        seed: [u8; 32],
    ) -> Self {
        let codes = [0, 1].map(|table| {
            let is_small = rows[table] <= FINE_ROWS && memory != Memory::Low;
            Codes::empty(
                &centres[table],
                if is_small { Precision::Fine } else { Precision::Coarse },
                seed,
            )
        });
        Self { codes, chunks: Halves::empty(centres[0].dimension()) }
    }

    pub(crate) fn codes(&self, table: Table) -> &Codes {
        &self.codes[table as usize]
    }

    /// What the index of `table` keeps of each vector.
    pub(crate) fn encode<'a>(
        &self,
        table: Table,
        vectors: impl Iterator<Item = &'a Vector>,
    ) -> Vec<Vec<u8>> {
        match table {
            Table::Chunks => vectors.map(|vector| vector_bytes(vector).to_vec()).collect(),
            _ => self.codes(table).encode(&vectors.map(Vector::halves).collect::<Vec<_>>()),
        }
    }

    pub(crate) fn set(&mut self, table: Table, row: u32, code: Option<&[u8]>) {
        match table {
            Table::Chunks => self.chunks.set(row, code),
            _ => self.codes[table as usize].set(row, code),
        }
    }
}
