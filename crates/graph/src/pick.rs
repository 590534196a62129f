//! Chooses among the source chunks of the entities, or the relations, that a query kept.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::{ChunkId, ChunkPick, Sources, keep_best};

/// LightRAG's `related_chunk_number`.
const CHUNKS_PER_RECORD: usize = 5;

/// The chunks picked for `records`, best first. Relations pass the entities' pick as `taken`.
pub(crate) fn pick_chunks(
    records: &[Sources],
    taken: Option<&[ChunkId]>,
    method: ChunkPick,
    cosine: impl Fn(ChunkId) -> Option<f32>,
) -> Vec<ChunkId> {
    // Each chunk belongs to the first record that cites it.
    let mut citations: FxHashMap<_, u32> = taken.into_iter().flatten().map(|&id| (id, 1)).collect();
    let mut owned: Vec<Vec<ChunkId>> = Vec::with_capacity(records.len());
    for record in records.iter().filter(|record| !record.chunks.is_empty()) {
        let cite = |&chunk: &ChunkId| {
            let count = citations.entry(chunk).or_default();
            *count += 1;
            *count == 1
        };
        owned.push(record.chunks.iter().copied().filter(cite).collect());
    }
    // An entity left with no chunk still counts, and a relation does not.
    owned.retain(|chunks| taken.is_none() || !chunks.is_empty());

    let by_vector = (method == ChunkPick::Vector).then(|| by_vector(&owned, cosine));
    by_vector.flatten().unwrap_or_else(|| {
        for chunks in &mut owned {
            chunks.sort_by_key(|chunk| Reverse(citations[chunk]));
        }
        by_weight(&owned)
    })
}

/// `None` if a chunk has no vector, which sends LightRAG to the other method.
fn by_vector(
    owned: &[Vec<ChunkId>],
    cosine: impl Fn(ChunkId) -> Option<f32>,
) -> Option<Vec<ChunkId>> {
    let scored = owned.iter().flatten().map(|&chunk| Some((cosine(chunk)?, chunk)));
    let mut scored: Vec<_> = scored.collect::<Option<_>>()?;
    let order = |a: &(f32, ChunkId), b: &(f32, ChunkId)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    keep_best(&mut scored, CHUNKS_PER_RECORD * owned.len() / 2, order);
    Some(scored.into_iter().map(|(_, chunk)| chunk).collect())
}

/// Quotas fall evenly from five for the first record to one for the last. What a record cannot
/// use goes to the earliest records that have chunks left.
fn by_weight(owned: &[Vec<ChunkId>]) -> Vec<ChunkId> {
    let most = CHUNKS_PER_RECORD as f64;
    let steps = owned.len().saturating_sub(1).max(1) as f64;
    let (mut picked, mut leftovers, mut unused) = (Vec::new(), Vec::new(), 0);
    for (place, chunks) in owned.iter().enumerate() {
        let quota = (most - place as f64 / steps * (most - 1.0)).round_ties_even() as usize;
        let (within, beyond) = chunks.split_at(quota.min(chunks.len()));
        picked.extend(within);
        leftovers.push(beyond);
        unused += quota - within.len();
    }
    picked.extend(leftovers.into_iter().flatten().take(unused));
    picked
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(lists: &[&[ChunkId]]) -> Vec<Sources> {
        lists.iter().map(|list| Sources { chunks: list.to_vec(), extracted: 0 }).collect()
    }

    #[test]
    fn weight_favours_shared_chunks_and_passes_unused_quota_to_the_earliest() {
        let records = records(&[&[1, 2, 3, 4, 5, 6, 7, 8], &[8, 9], &[10, 11]]);
        let picked = pick_chunks(&records, None, ChunkPick::Weight, |_| None);
        assert_eq!(picked, [8, 1, 2, 3, 4, 9, 10, 5, 6]);
    }

    #[test]
    fn an_entity_with_no_chunk_of_its_own_counts_and_such_a_relation_does_not() {
        let records = records(&[&[1, 2, 3, 4, 5, 6], &[1], &[]]);
        let pick = |taken| pick_chunks(&records, taken, ChunkPick::Vector, |id| Some(id as f32));
        assert_eq!(pick(None), [6, 5, 4, 3, 2]);
        assert_eq!(pick(Some(&[6])), [5, 4]);
    }

    #[test]
    fn one_dangling_id_turns_the_vector_pick_into_the_weight_pick() {
        let cosine = |id| (id != 2).then_some(id as f32);
        assert_eq!(
            pick_chunks(&records(&[&[1, 2, 3]]), None, ChunkPick::Vector, cosine),
            [1, 2, 3]
        );
    }
}
