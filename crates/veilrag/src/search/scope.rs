//! All that follows from a filter and the catalog. It is kept until the catalog changes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use veilrag_graph::{Cues, EntityId, Matches, Table, Web};
use veilrag_ingest::{Keywords, question_terms};

use super::{Filter, Visible};
use crate::catalog::{Catalog, FOLDED_BYTES, Link, Tiers};

/// How many filters are kept ready.
const KEPT_SCOPES: usize = 8;
/// No more of a question is looked up word by word.
const MAX_CUE_BYTES: usize = 2048;

pub(crate) struct Scope {
    pub(crate) visible: Visible,
    pub(super) web: Web,
    /// The visible entities, by the digests of their folded names.
    by_name: Vec<EntityId>,
}

/// The most recently used comes last.
#[derive(Default)]
pub(crate) struct Scopes(Mutex<Vec<(Filter, Arc<Scope>)>>);

impl Catalog {
    pub(crate) fn scope(&self, filter: &Filter) -> Arc<Scope> {
        let known = self.scopes.lock().iter().find(|it| it.0 == *filter).map(|it| it.1.clone());
        // It is made on the pool's threads, which may be running other queries, so with no lock.
        let scope = known.unwrap_or_else(|| Arc::new(Scope::new(self, filter)));
        let mut kept = self.scopes.lock();
        kept.retain(|it| it.0 != *filter);
        let surplus = kept.len().saturating_sub(KEPT_SCOPES - 1);
        kept.drain(..surplus);
        kept.push((filter.clone(), scope.clone()));
        scope
    }
}

impl Scopes {
    fn lock(&self) -> MutexGuard<'_, Vec<(Filter, Arc<Scope>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Scope {
    fn new(catalog: &Catalog, filter: &Filter) -> Self {
        let visible = Visible::new(catalog, filter);
        let whole = visible.hides_any().then(|| catalog.scope(&Filter::default()));
        let shows = |table, row| catalog.row(table, row).is_live() && visible.shows(table, row);
        let chunks = catalog.live_chunks().filter(|&(row, _)| shows(Table::Chunks, row));
        let chunks = Vec::from_iter(chunks.map(|(row, chunk)| (row, &*chunk.terms)));
        let rows = 0..catalog.names.len() as EntityId;
        let rows = rows.filter(|&row| shows(Table::Entities, row));
        let mut ties = Vec::new();
        for entity in rows.clone() {
            let mut links = catalog.links[Table::Entities].get(entity);
            if visible.part(Table::Entities, entity).is_some() {
                links = Tiers::of(links).extracted;
            }
            let shown = links.iter().filter(|link| shows(Table::Chunks, link.chunk()));
            ties.extend(shown.map(|&link| (entity, link.chunk(), Link::role(link))));
        }
        let by_name = || {
            if let Some(whole) = &whole {
                return whole
                    .by_name
                    .iter()
                    .copied()
                    .filter(|&it| shows(Table::Entities, it))
                    .collect();
            }
            let mut all = Vec::from_iter(rows);
            all.sort_by_cached_key(|&row| folded(catalog, row));
            all
        };
        let within = whole.as_ref().map(|whole| &whole.web);
        let (web, by_name) =
            rayon::join(|| Web::new(&chunks, catalog.names.len(), &ties, within), by_name);
        Self { visible, web, by_name }
    }

    /// Looks up a question's words, and the names among its keywords in any spelling.
    pub(super) fn matches(
        &self,
        catalog: &Catalog,
        question: &str,
        keywords: &Keywords,
    ) -> Matches {
        let (term, opening) = (catalog.term_maker(), question.floor_char_boundary(MAX_CUE_BYTES));
        let words = question_terms(&question[..opening]).into_iter();
        let mut cues = Cues {
            words: words.map(|(word, oddity)| (term(&word, false), oddity)).collect(),
            entities: Vec::new(),
        };
        for name in &keywords.low_level {
            let wanted = u64::from_le_bytes(catalog.folded_digest(name));
            let first = self.by_name.partition_point(|&row| folded(catalog, row) < wanted);
            let rest = self.by_name[first..].iter();
            cues.entities.extend(rest.take_while(|&&row| folded(catalog, row) == wanted));
        }
        Matches::new(&self.web, cues)
    }
}

fn folded(catalog: &Catalog, entity: EntityId) -> u64 {
    let digest = catalog.names[entity as usize].first_chunk::<FOLDED_BYTES>();
    u64::from_le_bytes(*digest.expect("it is shorter"))
}
