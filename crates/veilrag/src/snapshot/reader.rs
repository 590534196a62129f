//! A snapshot as retrieval's source. It makes the vault's rounds, and two more for the graph.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::de::DeserializeOwned;
use veilrag_crypto::Secret;
use veilrag_graph::{
    ChunkId, ChunkName, Cost, Edge, Edges, EntityId, Hits, Outline, RelationId, Request, Rows,
    Source, Sources, Table, outline,
};
use veilrag_store::Store;
use veilrag_vault::{Ask, BlockId, Clock, Error, Reading, Shape, Snapshot, Statistics};

use super::{ADJACENCY, ENDS, Ends, Header, SOURCES, Spoke};
use crate::Options;
use crate::catalog::Catalog;
use crate::search::Rounds;
use crate::search::source::CatalogSource;

pub(crate) struct Reader {
    shelves: Snapshot,
    header: Header,
    /// Paced gaps, and those that overran.
    gaps: [AtomicU64; 2],
}

/// One query's.
pub(crate) struct ReaderRounds<'a> {
    reader: &'a Reader,
    catalog: &'a Catalog,
    reading: Reading<'a>,
    /// How many of the shape's rounds it has made.
    made: usize,
}

impl Reader {
    pub(crate) fn open(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        root: &Secret,
    ) -> Result<(Self, Catalog), Error> {
        let (shelves, resident) = Snapshot::open(store, clock, root)?;
        let (header, catalog) = decode(&resident)?;
        Ok((Self { shelves, header, gaps: Default::default() }, catalog))
    }

    pub(crate) fn begin<'a>(&'a self, catalog: &'a Catalog, query: [u8; 32]) -> ReaderRounds<'a> {
        ReaderRounds { reader: self, catalog, reading: self.shelves.begin(query), made: 0 }
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.header.shape
    }

    pub(crate) fn verify(&self, options: &Options) -> Result<u64, Error> {
        self.shelves.verify(&|done, total| options.advance("verifying", done, total))
    }

    pub(crate) fn stored_bytes(&self) -> u64 {
        self.shelves.stored_bytes()
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let [gaps, overruns] = self.gaps.each_ref().map(|it| it.load(Ordering::Relaxed));
        Statistics { generation: 0, gaps, overruns, stash_blocks: 0 }
    }
}

impl ReaderRounds<'_> {
    /// Each of these rounds is allowed the time that the vault has for all its work on the graph.
    fn graph_round<const N: usize>(
        &mut self,
        asks: [Ask<'_>; N],
    ) -> Result<[Vec<Vec<u8>>; N], Error> {
        self.reading.round(self.reader.shape().rounds.last().map_or(0, |it| it.think_micros), asks)
    }
}

impl Rounds for ReaderRounds<'_> {
    fn read(&mut self, wanted: &[BlockId]) -> Result<Vec<u8>, Error> {
        let round = self.reader.shape().rounds.get(self.made).ok_or(Error::PastShape)?;
        self.made += 1;
        let ask = Ask { shelf: round.tree, wanted, count: round.blocks };
        self.reading.round(round.think_micros, [ask]).map(|[blocks]| blocks.concat())
    }

    fn outline(
        &mut self,
        _: CatalogSource<'_>,
        hits: Hits,
        request: &Request,
    ) -> Result<Outline, Error> {
        outline(self, hits, request)
    }
}

/// The only filter that a snapshot takes hides everything, and so leaves no hit to ask about.
impl Source for ReaderRounds<'_> {
    type Error = Error;

    fn edges(&mut self, entities: &[EntityId], relations: &[RelationId]) -> Result<Edges, Error> {
        let count = self.catalog.settings.limits.top_k;
        let [lists, ends] = self.graph_round([
            Ask { shelf: ADJACENCY, wanted: entities, count },
            Ask { shelf: ENDS, wanted: relations, count },
        ])?;
        let around = entities.iter().zip(lists).map(|(&entity, list)| {
            let edge = |Spoke { relation, other, weight }| {
                let (is_first, other) = (other % 2 == 1, (other / 2) as EntityId);
                Edge {
                    relation,
                    ends: if is_first { [other, entity] } else { [entity, other] },
                    weight,
                }
            };
            Ok(decode::<Vec<Spoke>>(&list)?.into_iter().map(edge).collect())
        });
        let named = relations.iter().zip(ends).map(|(&relation, block)| {
            decode::<Ends>(&block).map(|(ends, weight)| Edge { relation, ends, weight })
        });
        let around = around.collect::<Result<_, Error>>()?;
        Ok(Edges { around, named: named.collect::<Result<_, _>>()? })
    }

    fn sources(&mut self, rows: &Rows) -> Result<Vec<Sources>, Error> {
        let Header { degrees, most_records: count, .. } = &self.reader.header;
        let relations = rows.relations.iter().map(|row| degrees.len() as u32 + row);
        let wanted = &Vec::from_iter(rows.entities.iter().copied().chain(relations));
        let [lists] = self.graph_round([Ask { shelf: SOURCES, wanted, count: *count }])?;
        lists.iter().map(|list| decode(list)).collect()
    }

    fn degree(&self, entity: EntityId) -> u32 {
        self.reader.header.degrees[entity as usize]
    }

    fn cost(&self, table: Table, row: u32) -> Cost {
        self.catalog.row(table, row).cost
    }

    fn name(&self, chunk: ChunkId) -> ChunkName<'_> {
        self.catalog.chunk_name(chunk)
    }
}

impl Drop for ReaderRounds<'_> {
    fn drop(&mut self) {
        for (total, count) in self.reader.gaps.iter().zip(self.reading.gaps()) {
            total.fetch_add(count, Ordering::Relaxed);
        }
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes).or(Err(Error::Malformed("snapshot")))
}
