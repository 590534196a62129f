//! All the work on a query that comes before the store. It is the same in every mode, so that the
//! wait before the first round does not show which.

use std::sync::Arc;
use std::time::Instant;

use veilrag_crypto::sha256;
use veilrag_graph::{Facts, Hits, Leads, Limits, Matches, Request, count_tokens};
use veilrag_index::Halves;
use veilrag_ingest::Keywords;

use super::exact::Exact;
use super::rerank::Reranking;
use super::rounds::Search;
use super::scan::Scan;
use super::scope::Scope;
use super::source::CatalogSource;
use super::walks::Walks;
use super::{Query, Timings};
use crate::catalog::{ByTable, Catalog, Indexes, VECTORS, budgets};
use crate::{Error, Vault};

/// At least so many of the chunks nearest the question are seeds of propagation.
const NEAR_SEEDS: u32 = 20;

/// A query that is ready for its first round.
pub(super) struct Ready {
    pub(super) request: Request,
    pub(super) scope: Arc<Scope>,
    pub(super) keywords: Keywords,
    /// Of its vectors, which a snapshot's padding follows from.
    pub(super) digest: [u8; 32],
    pub(super) search: Box<dyn Search>,
    question: String,
    /// A snapshot has no links to follow.
    spreads: bool,
    pub(super) reranking: Option<Reranking>,
    pub(super) timings: Timings,
    pub(super) ready_at: Instant,
}

impl Vault {
    /// With `exact` vectors, it searches those in place of the vault's index.
    pub(super) fn prepare(
        &self,
        query: &Query,
        exact: Option<&ByTable<Halves>>,
    ) -> Result<Ready, Error> {
        let (started, catalog) = (Instant::now(), &self.catalog);
        if self.is_snapshot() {
            self.options.carry_on()?;
        }
        self.check_request(query)?;
        let (scope, query) = (catalog.scope(&query.filter), &*self.pseudonymized(query)?);
        let (question, (keywords, probes)) = (query.text.trim(), self.probes(query)?);
        let most = &catalog.settings.limits;
        let asked = query.limits.unwrap_or(*most);
        let chunk_top_k = if query.rerank { asked.most_chunks() } else { asked.chunk_top_k };
        let request = Request {
            mode: query.mode,
            limits: Limits { chunk_top_k, ..asked },
            pool_tokens: query.rerank.then_some(most.max_total_tokens),
            chunk_pick: query.chunk_pick,
            question_tokens: count_tokens(question),
            has_low_level: !keywords.low_level.is_empty(),
            has_high_level: !keywords.high_level.is_empty(),
        };
        let reranking = query.rerank.then(|| Reranking {
            model: self.options.reranker.clone(),
            question: question.to_owned(),
            count: asked.chunk_top_k,
        });

        let (embed, digest) =
            (started.elapsed(), sha256(bytemuck::cast_slice(&probes.vectors.0.concat())));
        let (mask, limits) =
            (&scope.visible, Limits { chunk_top_k: chunk_top_k.max(NEAR_SEEDS), ..asked });
        let search: Box<dyn Search> = match (exact, &catalog.indexes) {
            (Some(vectors), _) => Box::new(Exact::new(vectors, &probes, mask, limits)),
            (_, Indexes::Scan(scans)) => {
                Box::new(Scan::new(scans, probes, mask, (most.top_k, limits)))
            }
            (_, Indexes::Compass(graphs)) => {
                let budgets = budgets(most, self.blocks.shape().trees[VECTORS].blocks);
                Box::new(Walks::new(graphs, probes, mask, (&budgets, limits)))
            }
        };
        let (question, spreads) = (question.to_owned(), !self.is_snapshot());
        let ready_at = Instant::now();
        let scan = (ready_at - started).saturating_sub(embed);
        let timings = Timings { embed, scan, ..Timings::default() };
        Ok(Ready {
            request,
            scope,
            keywords,
            digest,
            search,
            question,
            spreads,
            reranking,
            timings,
            ready_at,
        })
    }
}

impl Ready {
    pub(super) fn source<'a>(&'a self, catalog: &'a Catalog) -> CatalogSource<'a> {
        CatalogSource { catalog, visible: &self.scope.visible }
    }

    /// All that it has found, once its search has ended. How long words and links take depends on
    /// the question, so they wait until now, when a fixed gap hides that.
    pub(super) fn hits(&self, catalog: &Catalog) -> Hits {
        let hits = self.search.hits();
        let matches = self.scope.matches(catalog, &self.question, &self.keywords);
        let leads =
            if self.spreads { self.spread(catalog, &matches, &hits) } else { matches.leads() };
        Hits { leads, ..hits }
    }

    fn spread(&self, catalog: &Catalog, matches: &Matches, hits: &Hits) -> Leads {
        let near = Vec::from_iter(hits.chunks.iter().map(|&(chunk, _)| chunk));
        let facts = |chunk| Facts {
            cosine: self.search.estimate(catalog, chunk).unwrap_or(0.0),
            terms: &catalog.chunk(chunk).terms,
            document: catalog.chunk(chunk).document.unwrap_or_default(),
        };
        matches.spread(&self.scope.web, &near, facts, self.request.limits.chunk_top_k as usize)
    }
}
