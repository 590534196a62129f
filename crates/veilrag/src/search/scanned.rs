//! A query from its scans to its answer, by one transaction that others may share.

use std::time::Instant;

use veilrag_graph::{Hits, Request, Selection, Table, Texts, keep_best, select};
use veilrag_index::{cosine, perturb};
use veilrag_ingest::Keywords;
use veilrag_vault::{BlockId, Error};

use super::source::{CatalogSource, records};
use super::visible::Visible;
use super::{Answer, Timings};
use crate::Vault;
use crate::blocks::unpack;
use crate::catalog::{Catalog, GRAPH_TABLES, TEXT_BLOCK_BYTES, VECTORS};

/// The unit vectors of one query. A mode that has no use for one is given it all the same.
pub(super) struct Probes {
    pub(super) question: Vec<f32>,
    pub(super) low_level: Vec<f32>,
    pub(super) high_level: Vec<f32>,
}

/// A query whose candidates are chosen. It holds only until the catalog changes.
pub(super) struct Scanned {
    request: Request,
    mask: Visible,
    keywords: Keywords,
    /// For entities and for relations.
    probes: [Vec<f32>; 2],
    candidates: [Vec<u32>; 2],
    chunk_cosines: Vec<f32>,
    near_chunks: Vec<(u32, f32)>,
    timings: Timings,
    ready_at: Instant,
}

impl Vault {
    /// Answers as many queries as the shape lets share a transaction.
    pub(super) fn answer_together(&mut self, queries: Vec<Scanned>) -> Result<Vec<Answer>, Error> {
        let catalog = &self.catalog;
        let blocks: Vec<_> = queries.iter().flat_map(|it| it.vector_blocks(catalog)).collect();
        let mut orams = self.blocks.lock();
        let mut transaction = orams.begin_shared(queries.len() as u32)?;
        let vectors = transaction.read(&blocks)?;
        let fetched_at = Instant::now();

        let mut vectors = vectors.chunks(2 * catalog.embedding.dimension());
        let selections: Vec<_> =
            queries.iter().map(|it| it.select(catalog, &mut vectors)).collect();
        let blocks: Vec<_> =
            selections.iter().flat_map(|it| views(catalog, it)).flatten().collect();
        let selected_at = Instant::now();
        let text = transaction.read(&blocks)?;
        // It ends here, so that its eviction does not wait for the decoding.
        drop(transaction);
        drop(orams);
        let read_at = Instant::now();

        let mut text = &text[..];
        let answer = |(query, selection): (Scanned, Selection)| {
            let texts = decode(catalog, &selection, &mut text);
            let found = selection.assemble(&query.source(catalog), &query.request, texts);
            let timings = Timings {
                first_round: fetched_at - query.ready_at,
                select: selected_at - fetched_at,
                second_round: read_at - selected_at,
                assemble: read_at.elapsed(),
                ..query.timings
            };
            Answer { found, keywords: query.keywords, timings }
        };
        Ok(queries.into_iter().zip(selections).map(answer).collect())
    }
}

impl Scanned {
    pub(super) fn new(
        vault: &Vault,
        (request, mask, keywords): (Request, Visible, Keywords),
        Probes { question, low_level, high_level }: Probes,
        timings: Timings,
    ) -> Self {
        let (started, indexes) = (Instant::now(), &vault.catalog.indexes);
        let (count, probes) =
            (vault.blocks.shape().rounds[VECTORS].blocks as usize / 2, [low_level, high_level]);
        // The session's nudge moves only this choice. Ranking uses the clean vector.
        let candidates = GRAPH_TABLES.map(|table| {
            let probe = &probes[table as usize];
            let seed = vault.session_key.authenticate(bytemuck::cast_slice(probe));
            let nudged = perturb(probe, *seed.expose());
            indexes.codes(table).nearest(&nudged, count, |row| mask.shows(table, row))
        });
        let chunk_cosines = indexes.chunks.cosines(&question);
        let chunks = (0..).zip(chunk_cosines.iter().copied());
        let shown = chunks.filter(|&(row, it)| it.is_finite() && mask.shows(Table::Chunks, row));
        Self {
            near_chunks: best(shown, request.limits.chunk_top_k),
            request,
            mask,
            keywords,
            probes,
            candidates,
            chunk_cosines,
            timings: Timings { scan: started.elapsed(), ..timings },
            ready_at: Instant::now(),
        }
    }

    fn vector_blocks(&self, catalog: &Catalog) -> impl Iterator<Item = BlockId> {
        let tables = GRAPH_TABLES.into_iter().zip(&self.candidates);
        tables.flat_map(move |(table, rows)| {
            rows.iter().map(move |&row| catalog.row(table, row).vector)
        })
    }

    /// Takes its candidates' exact vectors from the front of `vectors`.
    fn select<'a>(
        &self,
        catalog: &Catalog,
        vectors: &mut impl Iterator<Item = &'a [u8]>,
    ) -> Selection {
        let [entities, relations] = [0, 1].map(|table| {
            let cosines = vectors.by_ref().map(|exact| cosine(&self.probes[table], exact));
            best(self.candidates[table].iter().copied().zip(cosines), self.request.limits.top_k)
        });
        let relations = relations.into_iter().map(|(row, it)| (catalog.edge(row), it)).collect();
        let hits = Hits { entities, relations, chunks: self.near_chunks.clone() };
        let Ok(selection) = select(&mut self.source(catalog), hits, &self.request, &self.mask);
        selection
    }

    fn source<'a>(&'a self, catalog: &'a Catalog) -> CatalogSource<'a> {
        CatalogSource { catalog, chunk_cosines: &self.chunk_cosines }
    }
}

/// The blocks of each record's view, and then of each chunk's.
fn views(
    catalog: &Catalog,
    selection: &Selection,
) -> impl Iterator<Item = std::ops::Range<BlockId>> {
    let rows = selection.rows();
    let rows = records(rows).chain(rows.chunks.iter().map(|&row| (Table::Chunks, row)));
    rows.map(|(table, row)| catalog.row(table, row).view())
}

/// Takes a selection's views from the front of `text`.
fn decode(catalog: &Catalog, selection: &Selection, text: &mut &[u8]) -> Texts {
    let mut views = views(catalog, selection)
        .filter_map(|view| text.split_off(..view.len() * TEXT_BLOCK_BYTES));
    let records = views.by_ref().take(records(selection.rows()).count()).map(unpack).collect();
    Texts { records, chunks: views.map(unpack).collect() }
}

fn best(scored: impl Iterator<Item = (u32, f32)>, count: u32) -> Vec<(u32, f32)> {
    let mut scored: Vec<_> = scored.collect();
    keep_best(&mut scored, count as usize, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    scored
}
