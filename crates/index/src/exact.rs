//! The second half of a search: how many candidates to fetch, and their exact scores.

use crate::kernel::{Kernel, SUMS, scalar};

/// How many rows to take from a coarse scan so that they hold 99.9% of the true `top_k`, on text
/// embeddings.
///
/// Rows that the codes cannot tell apart are found less often: near-duplicates in greater number
/// than this count, or vectors of pure noise.
pub fn candidate_count(top_k: usize) -> usize {
    // A short list needs a margin of its own, since a few near ties can displace all of it.
    top_k.saturating_mul(7).div_ceil(2).max(top_k.saturating_mul(2).saturating_add(6))
}

/// The dot product of `query` with a vector stored as little-endian `f16`, at any alignment.
///
/// # Panics
///
/// If `stored` does not have two bytes for each coordinate of `query`.
pub fn cosine(query: &[f32], stored: &[u8]) -> f32 {
    assert_eq!(stored.len(), 2 * query.len(), "the vectors differ in dimension");
    let (query, query_tail) = query.as_chunks::<SUMS>();
    let (stored, stored_tail) = stored.as_chunks();
    let mut sums = (Kernel::fastest().sum_products)(query, stored);
    scalar::add_products(&mut sums, query_tail, stored_tail);
    sums.iter().sum()
}
