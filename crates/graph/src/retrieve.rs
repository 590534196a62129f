//! LightRAG's retrieval. It decides on integers, so that only the text to return is fetched.

use rustc_hash::FxHashSet;

use crate::multihop::{Oddity, missed};
use crate::pick::pick_chunks;
use crate::result::{Counts, Selection};
use crate::tokens::fit;
use crate::{
    ChunkId, Edge, Edges, EntityId, Hits, Hop, Leads, Mode, RelationId, Request, Rows, Source,
    Table, keep_best,
};

/// A hit with a lower cosine is dropped.
pub(crate) const COSINE_FLOOR: f32 = 0.2;
/// What LightRAG's prompt takes from the total budget. Charging the same returns the same chunks.
const GRAPH_PROMPT_TOKENS: u32 = 868;
const NAIVE_PROMPT_TOKENS: u32 = 754;

/// The entities and relations that answer a query. Its chunks are still to be chosen, since that
/// takes the cosines of their sources.
pub struct Outline {
    selection: Selection,
    near_chunks: Vec<ChunkId>,
}

/// Begins to answer `request`, from its `hits`. It asks `source` once for edges and once
/// for sources, whatever the request.
pub fn outline<S: Source>(
    source: &mut S,
    hits: Hits,
    request: &Request,
) -> Result<Outline, S::Error> {
    let limits = request.limits;
    let near_entities = above_floor(hits.entities, request.uses_entities());
    let near_relations = above_floor(hits.relations, request.uses_relations());
    let mut near_chunks = above_floor(hits.chunks, request.uses_chunks());
    near_chunks.truncate(limits.chunk_top_k as usize);

    let Leads { mut hops, mut exact } = hits.leads;
    exact.retain(|term| {
        matches!((request.mode, term.oddity), (Mode::Multihop, _) | (Mode::Mix, Oddity::Strange))
    });
    hops.truncate(if request.mode == Mode::Multihop { limits.chunk_top_k as usize } else { 0 });

    let edges = source.edges(&near_entities, &near_relations)?;
    let ends = edges.named.iter().flat_map(|edge| edge.ends);
    let mut ends = weave(&[&Vec::from_iter(ends.chain(hops.iter().flat_map(Hop::entities)))]);
    ends.truncate(limits.most_entities() as usize);
    let (around, relations_found) = expand(source, request, &near_entities, &edges);
    let mut rows = Rows {
        entities: weave(&[&near_entities, &ends]),
        relations: weave(&[&around, &near_relations]),
        chunks: Vec::new(),
    };
    let entities_found = rows.entities.len();

    let spent = request.question_tokens
        + truncate(source, Table::Entities, &mut rows.entities, limits.max_entity_tokens)
        + truncate(source, Table::Relations, &mut rows.relations, limits.max_relation_tokens)
        + if request.mode == Mode::Naive { NAIVE_PROMPT_TOKENS } else { GRAPH_PROMPT_TOKENS };
    let chunk_tokens = limits.max_total_tokens.saturating_sub(spent);
    let counts = Counts { entities_found, relations_found, chunks_found: 0, chunk_tokens };
    let selection = Selection { sources: source.sources(&rows)?, rows, counts, hops, exact };
    Ok(Outline { selection, near_chunks })
}

impl Outline {
    /// The chunks whose cosines it will ask for, with repeats.
    pub fn cited(&self) -> impl Iterator<Item = ChunkId> {
        self.selection.sources.iter().flat_map(|sources| sources.chunks.iter().copied())
    }

    /// Chooses the chunks. `cosine` is a chunk's to the question, or `None` for a dangling id.
    pub fn select(
        self,
        source: &impl Source,
        request: &Request,
        cosine: impl Fn(ChunkId) -> Option<f32> + Copy,
    ) -> Selection {
        let Self { mut selection, near_chunks } = self;
        let Selection { rows, sources, counts, hops, exact } = &mut selection;
        let (of_entities, of_relations) = sources.split_at(rows.entities.len());
        let mut by_entities = pick_chunks(of_entities, None, request.chunk_pick, cosine);
        let mut by_relations =
            pick_chunks(of_relations, Some(&by_entities), request.chunk_pick, cosine);
        by_entities.retain(|&chunk| cosine(chunk).is_some());
        by_relations.retain(|&chunk| cosine(chunk).is_some());
        rows.chunks = match request.mode {
            Mode::Multihop => hops.iter().map(|hop| hop.chunk).collect(),
            _ => weave(&[&near_chunks, &by_entities, &by_relations]),
        };
        counts.chunks_found = rows.chunks.len();
        let (most, budget) = (request.limits.chunk_top_k as usize, counts.budget(request));
        let cut = |chunks: &mut Vec<ChunkId>| {
            chunks.truncate(most);
            truncate(source, Table::Chunks, chunks, budget);
        };
        cut(&mut rows.chunks);
        if request.mode == Mode::Mix {
            // A result that has all the exact terms stays LightRAG's.
            let missed = missed(exact, &rows.chunks, most);
            rows.chunks.splice(..0, missed);
            cut(&mut rows.chunks);
        }
        selection
    }
}

/// Keeps the rows that fit in `budget`, and returns their tokens.
fn truncate(source: &impl Source, table: Table, rows: &mut Vec<u32>, budget: u32) -> u32 {
    let (count, tokens) = fit(rows.iter().map(|&row| source.cost(table, row)), budget);
    rows.truncate(count);
    tokens
}

fn above_floor<T>(hits: Vec<(T, f32)>, used: bool) -> Vec<T> {
    let kept = hits.into_iter().filter(|&(_, cosine)| used && cosine >= COSINE_FLOOR);
    kept.map(|(hit, _)| hit).collect()
}

/// The relations around `entities`, by the degrees of their ends and then by weight, as far as
/// any budget could reach. Also how many there are in all, together with the named ones.
fn expand<S: Source>(
    source: &S,
    request: &Request,
    entities: &[EntityId],
    Edges { around: lists, named }: &Edges,
) -> (Vec<RelationId>, usize) {
    let mut visited = FxHashSet::default();
    let mut ranked = Vec::with_capacity(lists.iter().map(Vec::len).sum());
    for (&entity, edges) in entities.iter().zip(lists) {
        for edge in edges.iter().filter(|edge| !edge.ends.iter().any(|end| visited.contains(end))) {
            let degrees = source.degree(edge.ends[0]) + source.degree(edge.ends[1]);
            ranked.push((degrees, edge.weight, ranked.len(), edge.relation));
        }
        visited.insert(entity);
    }
    let is_apart = |edge: &&Edge| !edge.ends.iter().any(|end| visited.contains(end));
    let found = ranked.len() + named.iter().filter(is_apart).count();

    // A hub has far more edges than fit, so only the best are sorted.
    let order = |a: &(u32, f32, usize, _), b: &(u32, f32, usize, _)| {
        b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(&b.2))
    };
    keep_best(&mut ranked, request.limits.most_relations() as usize, order);
    (ranked.into_iter().map(|(.., relation)| relation).collect(), found)
}

/// The first of each list, then the second of each, and so on. A repeat loses its turn.
fn weave(lists: &[&[u32]]) -> Vec<u32> {
    let longest = lists.iter().map(|list| list.len()).max().unwrap_or(0);
    let mut seen = FxHashSet::default();
    seen.reserve(longest);
    let turns = (0..longest).flat_map(|turn| lists.iter().filter_map(move |list| list.get(turn)));
    turns.copied().filter(|&row| seen.insert(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Counter, Limits, RecordText, Subject};

    #[test]
    fn a_repeat_loses_its_turn() {
        assert_eq!(weave(&[&[1, 2, 3], &[1, 4], &[5]]), [1, 5, 2, 4, 3]);
    }

    #[test]
    fn no_budget_reaches_past_the_most_relations() {
        let shortest = RecordText {
            subject: Subject::relation("", ""),
            label: String::new(),
            description: String::new(),
            imported_weight: 0.0,
            created_at: None,
        };
        let limits = Limits::default();
        let (count, _) = fit(
            std::iter::repeat(shortest.cost(&mut Counter::default())),
            limits.max_relation_tokens,
        );
        assert!(count < limits.most_relations() as usize);
    }
}
