//! The three vector indexes: all scanned, or all walked.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use veilrag_graph::{Table, Vector};
use veilrag_index::compass::{Compass, NEIGHBOUR_BYTES};
use veilrag_index::{Codes, Halves};

use super::ByTable;
use crate::Index;
use crate::blocks::vector_bytes;

#[derive(Serialize, Deserialize)]
pub(crate) enum Indexes {
    Scan(Box<Scans>),
    Compass(Box<ByTable<Compass>>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Scans {
    /// Of entities and of relations. They choose candidates, whose exact vectors are fetched.
    pub(crate) codes: [Codes; 2],
    /// Any chunk may have to be ranked after the first round. Relations even take the best
    /// chunks that entities left, so an error of 0.0004 at rank 250 changes the result.
    pub(crate) chunks: Halves,
}

impl Indexes {
    pub(crate) fn kind(&self) -> Index {
        match self {
            Self::Scan(_) => Index::Scan,
            Self::Compass(_) => Index::Compass,
        }
    }

    pub(crate) fn seed(&self) -> [u8; 32] {
        match self {
            Self::Scan(scans) => scans.codes[0].seed(),
            Self::Compass(graphs) => graphs[Table::Entities].seed(),
        }
    }

    /// What follows the vector in its block.
    pub(crate) fn trailer_bytes(&self) -> usize {
        if self.graphs().is_some() { NEIGHBOUR_BYTES } else { 0 }
    }

    pub(crate) fn graphs(&self) -> Option<&ByTable<Compass>> {
        if let Self::Compass(graphs) = self { Some(graphs) } else { None }
    }

    pub(crate) fn widen(&mut self, borders: ByTable<BTreeSet<u32>>) {
        if let Self::Compass(graphs) = self {
            graphs.0.iter_mut().zip(borders.0).for_each(|(graph, border)| graph.widen(border));
        }
    }

    /// What the index of `table` keeps of each vector that comes between two rebuilds.
    pub(crate) fn encode<'a>(
        &self,
        table: Table,
        vectors: impl Iterator<Item = &'a Vector>,
    ) -> Vec<Vec<u8>> {
        let halves = |vectors: &mut dyn Iterator<Item = &'a Vector>| {
            vectors.map(Vector::halves).collect::<Vec<_>>()
        };
        match (self, table) {
            (Self::Scan(_), Table::Chunks) => vectors.map(|it| vector_bytes(it).to_vec()).collect(),
            (Self::Scan(scans), _) => scans.codes[table as usize].encode(&halves(&mut { vectors })),
            (Self::Compass(graphs), _) => graphs[table].encode(&halves(&mut { vectors })),
        }
    }

    /// Gives `row` a code, or with `None` removes it.
    pub(crate) fn set(&mut self, table: Table, row: u32, code: Option<&[u8]>) {
        match (self, table) {
            (Self::Scan(scans), Table::Chunks) => scans.chunks.set(row, code),
            (Self::Scan(scans), _) => scans.codes[table as usize].set(row, code),
            (Self::Compass(graphs), _) => graphs[table].set(row, code),
        }
    }
}
