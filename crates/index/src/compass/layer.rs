//! Links the nodes of one layer.
//!
//! Nodes enter in batches. A batch searches the graph as it stood before it, on all cores, so no
//! lock is needed and the graph does not depend on the number of threads.

use rayon::prelude::*;

use super::UPPER_DEGREE;
use super::beam::{Beam, Scored, list_of, listed};
use super::points::Points;

/// How many nodes an insertion chooses its neighbours from.
const BEAM_WIDTH: usize = 80;
/// A batch is this many times smaller than the graph, since its nodes do not see each other.
const GRAPH_PER_BATCH: usize = 48;
const MOST_IN_A_BATCH: usize = 8192;
/// Nodes with a cosine above this are copies of each other.
const SAME: f32 = 0.995;
/// More copies than this would crowd all else out of a search that came near them.
const LINKED_COPIES: usize = 8;

/// The layer of the first `count` nodes, below the finished layers `above`. A node that has too
/// many copies gets no edge, and is added to `copies` after the nearest of them.
pub(super) fn link<const DEGREE: usize, E>(
    points: &Points,
    above: &[Vec<[u32; UPPER_DEGREE]>],
    count: usize,
    copies: &mut Vec<(u32, u32)>,
    advanced: &mut dyn FnMut(usize) -> Result<(), E>,
) -> Result<Vec<[u32; DEGREE]>, E> {
    let inherited = above.last().into_iter().flatten().map(|list| list_of(listed(list)));
    let mut layer: Vec<[u32; DEGREE]> = inherited.collect();
    layer.reserve_exact(count - layer.len());
    layer.resize(layer.len().max(count.min(1)), [0; DEGREE]);
    advanced(layer.len() - above.last().map_or(0, Vec::len))?;
    while layer.len() < count {
        let size = (layer.len() / GRAPH_PER_BATCH).clamp(1, MOST_IN_A_BATCH);
        let batch = layer.len() as u32..count.min(layer.len() + size) as u32;
        let lists = batch.clone().into_par_iter().with_min_len(8);
        let lists = lists.map_init(Beam::default, |beam, node| {
            let near = search(points, above, &layer, node, beam);
            if near.get(LINKED_COPIES).is_some_and(|it| it.score > SAME) {
                return ([0; DEGREE], Some((near[0].node, node)));
            }
            (list_of(diverse(points, &near, DEGREE * 3 / 4).into_iter()), None)
        });
        for (list, copy) in lists.collect::<Vec<_>>() {
            layer.push(list);
            copies.extend(copy);
        }
        let back = |node: u32| listed(&layer[node as usize]).map(move |other| (other, node));
        let back = batch.clone().flat_map(back).collect();
        link_back(points, &mut layer, back);
        advanced(batch.len())?;
    }
    Ok(layer)
}

fn search<const DEGREE: usize>(
    points: &Points,
    above: &[Vec<[u32; UPPER_DEGREE]>],
    layer: &[[u32; DEGREE]],
    node: u32,
    beam: &mut Beam,
) -> Vec<Scored> {
    let score = |others: &[u32], scores: &mut Vec<f32>| points.cosines(node, others, scores);
    let mut best = scored(points, node, &[0]);
    for upper in above {
        best = beam.search(upper, &best, 2, score);
    }
    beam.search(layer, &best, BEAM_WIDTH, score)
}

/// Adds each (from, to) edge, and thins out the lists that overflow.
fn link_back<const DEGREE: usize>(
    points: &Points,
    layer: &mut [[u32; DEGREE]],
    mut edges: Vec<(u32, u32)>,
) {
    edges.par_sort_unstable();
    let lists = edges.par_chunk_by(|a, b| a.0 == b.0).map(|edges| {
        let node = edges[0].0;
        let added = edges.iter().map(|edge| edge.1);
        let mut all: Vec<_> = listed(&layer[node as usize]).chain(added).collect();
        if all.len() > DEGREE {
            all = diverse(points, &scored(points, node, &all), DEGREE - DEGREE / 8);
        }
        (node, list_of(all.into_iter()))
    });
    for (node, list) in lists.collect::<Vec<_>>() {
        layer[node as usize] = list;
    }
}

/// `others` with their cosines to `node`, best first.
fn scored(points: &Points, node: u32, others: &[u32]) -> Vec<Scored> {
    let mut scores = Vec::with_capacity(others.len());
    points.cosines(node, others, &mut scores);
    let mut all: Vec<_> =
        others.iter().zip(scores).map(|(&node, score)| Scored { score, node }).collect();
    all.sort_unstable_by(|a, b| b.cmp(a));
    all
}

/// Up to `count` of `near`, which is best first. As in HNSW, one that lies nearer to another that
/// was chosen is passed over, so that edges go in all directions. A block's list has a fixed size,
/// so those then take what room is left.
fn diverse(points: &Points, near: &[Scored], count: usize) -> Vec<u32> {
    let (mut chosen, mut passed, mut cosines) = (Vec::new(), Vec::new(), Vec::new());
    for candidate in near {
        if chosen.len() == count {
            break;
        }
        let is_covered = chosen.chunks(4).any(|chosen| {
            cosines.clear();
            points.cosines(candidate.node, chosen, &mut cosines);
            cosines.iter().any(|&cosine| cosine > candidate.score.min(SAME))
        });
        if is_covered { &mut passed } else { &mut chosen }.push(candidate.node);
    }
    passed.truncate(count - chosen.len());
    chosen.append(&mut passed);
    chosen
}
