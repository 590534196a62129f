//! Indexes all the vectors afresh, in two passes: one for their centres, and one for their codes.

use veilrag_graph::{Table, Vector};
use veilrag_index::compass::{Builder, Detail, NEIGHBOUR_BYTES, Neighbours};
use veilrag_index::{Centre, Codes, Halves, Precision};
use veilrag_vault::BlockId;

use crate::blocks::vector_of;
use crate::catalog::{ByTable, Catalog, GRAPH_TABLES, Indexes, Scans, TABLES, VECTORS};
use crate::{Error, Index, Memory, Options, Vault};

/// Vectors that are encoded together, across all cores.
const BATCH_VECTORS: usize = 4096;
/// An index of up to this many rows takes only a few megabytes at 8 bits, which tell apart
/// near-duplicates that 2 bits cannot.
const FINE_ROWS: usize = 16_384;

/// For each block of a tree, its new contents if it has any.
pub(crate) type Overlay<'a> = [Option<&'a [u8]>];

/// The lists of neighbours that new indexes expect in their vectors' blocks. A scan has none.
#[derive(Default)]
pub(crate) struct Wiring {
    neighbours: Vec<Neighbours>,
    owners: Vec<Option<(Table, u32)>>,
}

/// Indexes that are taking in their vectors.
pub(crate) enum Unfinished {
    Scan(Indexes),
    Compass(Box<ByTable<Builder>>),
}

impl Vault {
    /// Indexes of `kind`, with `overlay` laid over the vault's vectors. They owe nothing to what
    /// was erased, and follow from the vectors and `seed` alone.
    pub(crate) fn reindex(
        &self,
        kind: Index,
        seed: [u8; 32],
        overlay: &Overlay<'_>,
    ) -> Result<(Indexes, Wiring), Error> {
        let (catalog, owners) = (&self.catalog, owners(&self.catalog));
        let mut centres = ByTable::new(|_| Centre::new(catalog.embedding.dimension()));
        self.for_each_vector(&owners, overlay, |table, _, it| centres[table].add(it.halves()))?;

        let rows = ByTable::new(|table| catalog.rows(table).map(|(row, _)| row).collect());
        let mut indexes = Unfinished::new(kind, &centres, rows, catalog.settings.memory, seed);
        let mut batches = ByTable::<Vec<_>>::default();
        self.for_each_vector(&owners, overlay, |table, row, vector| {
            batches[table].push((row, vector));
            if batches[table].len() == BATCH_VECTORS {
                indexes.add(table, &std::mem::take(&mut batches[table]));
            }
        })?;
        TABLES.into_iter().for_each(|table| indexes.add(table, &batches[table]));
        let (indexes, neighbours) =
            indexes.finish(owners.iter().flatten().count(), &self.options)?;
        Ok((indexes, Wiring { neighbours, owners }))
    }

    /// For a copy of the vault. With no change since the last rebuild, they equal the vault's own.
    pub(crate) fn reindex_copy(&self) -> Result<(Indexes, Wiring), Error> {
        self.reindex(self.catalog.indexes.kind(), self.catalog.indexes.seed(), &[])
    }

    pub(crate) fn visit_vectors(&self, visit: impl FnMut(Table, u32, Vector)) -> Result<(), Error> {
        self.for_each_vector(&owners(&self.catalog), &[], visit)
    }

    fn for_each_vector(
        &self,
        owners: &[Option<(Table, u32)>],
        overlay: &Overlay<'_>,
        mut visit: impl FnMut(Table, u32, Vector),
    ) -> Result<(), Error> {
        let length = 2 * self.catalog.embedding.dimension();
        let new = |block: usize| overlay.get(block).copied().flatten();
        let mut take = |block: usize, bytes: &[u8]| {
            if let Some(&Some((table, row))) = owners.get(block) {
                visit(table, row, vector_of(&bytes[..length]));
            }
        };
        (0..owners.len())
            .filter_map(|block| Some((block, new(block)?)))
            .for_each(|it| take(it.0, it.1));
        if (0..owners.len()).any(|block| owners[block].is_some() && new(block).is_none()) {
            let mut sink = |block: BlockId, bytes: &[u8]| {
                if new(block as usize).is_none() {
                    take(block as usize, bytes);
                }
            };
            self.blocks.lock()?.sweep(VECTORS, &mut sink, &self.options.progress("indexing"))?;
        }
        Ok(())
    }
}

impl Unfinished {
    pub(crate) fn new(
        kind: Index,
        centres: &ByTable<Centre>,
        mut rows: ByTable<Vec<u32>>,
        memory: Memory,
        seed: [u8; 32],
    ) -> Self {
        if kind == Index::Compass {
            let builder = |table| {
                // Chunks' sketches also choose among all the sources that a query's records cite.
                let detail = match (table, memory) {
                    (Table::Chunks, _) => Detail::Most,
                    (_, Memory::Low) => Detail::Least,
                    _ => Detail::Usual,
                };
                Builder::new(&centres[table], std::mem::take(&mut rows[table]), detail, seed)
            };
            return Self::Compass(Box::new(ByTable::new(builder)));
        }
        let codes = GRAPH_TABLES.map(|table| {
            let is_small = rows[table].len() <= FINE_ROWS && memory != Memory::Low;
            let precision = if is_small { Precision::Fine } else { Precision::Coarse };
            Codes::empty(&centres[table], precision, seed)
        });
        let chunks = Halves::empty(centres[Table::Chunks].dimension());
        Self::Scan(Indexes::Scan(Box::new(Scans { codes, chunks })))
    }

    fn add(&mut self, table: Table, batch: &[(u32, Vector)]) {
        match self {
            Self::Scan(indexes) => {
                let codes = indexes.encode(table, batch.iter().map(|(_, vector)| vector));
                for ((row, _), code) in batch.iter().zip(codes) {
                    indexes.set(table, *row, Some(&code));
                }
            }
            Self::Compass(builders) => {
                builders[table]
                    .add(&Vec::from_iter(batch.iter().map(|(row, it)| (*row, it.halves()))));
            }
        }
    }

    pub(crate) fn finish(
        self,
        rows: usize,
        options: &Options,
    ) -> Result<(Indexes, Vec<Neighbours>), Error> {
        let builders = match self {
            Self::Scan(indexes) => return Ok((indexes, Vec::new())),
            Self::Compass(builders) => builders,
        };
        let (mut done, mut neighbours) = (0, Vec::new());
        let mut advanced = |nodes: usize| {
            done += nodes as u64;
            options.progress("linking")(done, rows as u64);
            options.carry_on()
        };
        let graphs = builders.try_map(|builder| {
            builder.finish(&mut advanced).map(|(graph, lists)| (graph, neighbours.push(lists)).0)
        })?;
        Ok((Indexes::Compass(Box::new(graphs)), neighbours))
    }
}

impl Wiring {
    /// Whether a row has its vector in `block`.
    pub(crate) fn is_live(&self, block: BlockId) -> bool {
        matches!(self.owners.get(block as usize), Some(Some(_)))
    }

    /// Ends the `contents` of a block of vectors with its list.
    pub(crate) fn wire(&self, block: BlockId, contents: &mut [u8]) {
        if let Some(&Some((table, row))) = self.owners.get(block as usize)
            && let Some(neighbours) = self.neighbours.get(table as usize)
        {
            let start = contents.len() - NEIGHBOUR_BYTES;
            contents[start..].copy_from_slice(&neighbours.of(row));
        }
    }
}

/// For each block of vectors, the row that has it.
fn owners(catalog: &Catalog) -> Vec<Option<(Table, u32)>> {
    let mut owners = Vec::new();
    for table in TABLES {
        for (row, stored) in catalog.rows(table) {
            owners.resize(owners.len().max(stored.vector as usize + 1), None);
            owners[stored.vector as usize] = Some((table, row));
        }
    }
    owners
}
