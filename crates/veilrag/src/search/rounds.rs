//! A query from its first round to its answer. In a vault, several may share their rounds.

use std::slice::Chunks;
use std::time::Instant;

use veilrag_crypto::Secret;
use veilrag_graph::{ChunkId, Hits, Outline, Request, Selection, Table, outline};
use veilrag_index::perturb;
use veilrag_vault::{BlockId, Error, Shape, Transaction};

use super::ready::Ready;
use super::source::CatalogSource;
use super::{Answer, Timings, Unranked, Visible};
use crate::Vault;
use crate::backing::Backing;
use crate::catalog::{ByTable, Catalog, VECTORS};

/// The unit vectors of one query. A mode that has no use for one is given it all the same.
pub(super) struct Probes {
    pub(super) vectors: ByTable<Vec<f32>>,
    pub(super) session_key: Secret,
}

/// What one query does in the three indexes. It holds only until the catalog changes.
pub(super) trait Search: Send + Sync {
    /// The blocks of vectors that it wants in its next round.
    fn next_blocks(&mut self, catalog: &Catalog, mask: &Visible) -> Vec<BlockId>;

    /// Up to `count` more, if it cannot yet give the cosines of the chunks that `outline` cites.
    fn cited_blocks(&mut self, _: &Catalog, _outline: &Outline, _count: u32) -> Vec<BlockId> {
        Vec::new()
    }

    /// Takes the blocks that it last wanted from the front of `blocks`.
    fn absorb(&mut self, blocks: &mut Chunks<'_, u8>);

    fn hits(&self) -> Hits;

    /// A chunk's to the question, or `None` for a dangling id.
    fn cosine(&self, chunk: ChunkId) -> Option<f32>;

    /// The same for any chunk with a vector, if only roughly.
    fn estimate(&self, _: &Catalog, chunk: ChunkId) -> Option<f32> {
        self.cosine(chunk)
    }
}

/// The way to the store, for the queries that go together.
pub(crate) trait Rounds {
    /// Makes the shape's next round, and returns the contents of `wanted`, end to end.
    fn read(&mut self, wanted: &[BlockId]) -> Result<Vec<u8>, Error>;

    fn outline(
        &mut self,
        source: CatalogSource<'_>,
        hits: Hits,
        request: &Request,
    ) -> Result<Outline, Error>;
}

/// What the rounds of some queries gave, and when their stages ended.
struct Fetched {
    selections: Vec<Selection>,
    text: Vec<u8>,
    searched_at: Instant,
    selected_at: Instant,
    read_at: Instant,
}

impl Vault {
    /// Answers as many queries as may go together.
    pub(super) fn answer_together(&self, mut queries: Vec<Ready>) -> Result<Vec<Unranked>, Error> {
        let (catalog, shape) = (&self.catalog, &self.blocks.shape());
        let reader = match &self.blocks {
            Backing::Snapshot(reader) => reader,
            Backing::Orams(orams) => {
                let mut orams = orams.lock();
                let transaction = orams.begin_shared(queries.len() as u32)?;
                // It ends in there, so that its eviction does not wait for the decoding.
                let fetched = fetch(catalog, shape, &mut queries, transaction)?;
                drop(orams);
                return Ok(fetched.answers(catalog, queries));
            }
        };
        let answer = |query: Ready| {
            let (rounds, mut alone) = (reader.begin(catalog, query.digest), vec![query]);
            let fetched = fetch(catalog, shape, &mut alone, rounds)?;
            Ok(fetched.answers(catalog, alone).remove(0))
        };
        // Each waits mostly for the store, so each gets a thread.
        std::thread::scope(|scope| {
            let mut queries = queries.into_iter();
            let first = queries.next();
            let others = Vec::from_iter(queries.map(|query| scope.spawn(move || answer(query))));
            let others = others.into_iter().map(|it| it.join().unwrap_or(Err(Error::Spent)));
            first.map(answer).into_iter().chain(others).collect()
        })
    }
}

fn fetch(
    catalog: &Catalog,
    shape: &Shape,
    queries: &mut [Ready],
    mut rounds: impl Rounds,
) -> Result<Fetched, Error> {
    let vector_round = |rounds: &mut dyn Rounds, queries: &mut [Ready], wanted: Vec<_>| {
        let blocks = rounds.read(&wanted)?;
        let mut blocks = blocks.chunks(shape.trees[VECTORS].block_bytes as usize);
        queries.iter_mut().for_each(|query| query.search.absorb(&mut blocks));
        Ok::<_, Error>(())
    };
    let (searching, cited) = catalog.vector_rounds(shape);
    for _ in searching {
        let wanted =
            queries.iter_mut().flat_map(|it| it.search.next_blocks(catalog, &it.scope.visible));
        let wanted = wanted.collect();
        vector_round(&mut rounds, queries, wanted)?;
    }
    let searched_at = Instant::now();

    let outline = |it: &Ready| {
        let hits = it.hits(catalog);
        rounds.outline(it.source(catalog), hits, &it.request)
    };
    let outlines: Vec<_> = queries.iter().map(outline).collect::<Result<_, _>>()?;
    if let Some(round) = cited {
        let pairs = queries.iter_mut().zip(&outlines);
        let wanted = pairs.flat_map(|(it, own)| it.search.cited_blocks(catalog, own, round.blocks));
        let wanted = wanted.collect();
        vector_round(&mut rounds, queries, wanted)?;
    }
    let select = |(query, outline): (&Ready, Outline)| {
        outline.select(&query.source(catalog), &query.request, |it| query.search.cosine(it))
    };
    let selections: Vec<_> = queries.iter().zip(outlines).map(select).collect();
    let pairs = queries.iter().zip(&selections);
    let blocks = Vec::from_iter(pairs.flat_map(|(it, own)| it.source(catalog).blocks(own.rows())));
    let selected_at = Instant::now();
    let text = rounds.read(&blocks)?;
    Ok(Fetched { selections, text, searched_at, selected_at, read_at: Instant::now() })
}

impl Rounds for Transaction<'_> {
    fn read(&mut self, wanted: &[BlockId]) -> Result<Vec<u8>, Error> {
        Transaction::read(self, wanted)
    }

    fn outline(
        &mut self,
        mut source: CatalogSource<'_>,
        hits: Hits,
        request: &Request,
    ) -> Result<Outline, Error> {
        let Ok(outline) = outline(&mut source, hits, request);
        Ok(outline)
    }
}

impl Probes {
    /// The session's nudge moves only where a search looks. Ranking uses the clean vector.
    pub(super) fn nudged(&self, table: Table) -> Vec<f32> {
        let seed = self.session_key.authenticate(bytemuck::cast_slice(&self.vectors[table]));
        perturb(&self.vectors[table], *seed.expose())
    }
}

impl Fetched {
    fn answers(self, catalog: &Catalog, queries: Vec<Ready>) -> Vec<Unranked> {
        let mut text = &self.text[..];
        let answer = |(query, selection): (Ready, Selection)| {
            let source = query.source(catalog);
            let texts = source.decode(selection.rows(), &mut text);
            let found = selection.assemble(&source, &query.request, texts);
            let timings = Timings {
                search: self.searched_at - query.ready_at,
                select: self.selected_at - self.searched_at,
                text: self.read_at - self.selected_at,
                assemble: self.read_at.elapsed(),
                ..query.timings
            };
            let answer = Answer { found, keywords: query.keywords, timings };
            Unranked { answer, reranking: query.reranking }
        };
        queries.into_iter().zip(self.selections).map(answer).collect()
    }
}
