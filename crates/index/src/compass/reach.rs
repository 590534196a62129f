//! Sees to it that a walk can come to every node.

use super::beam::{list_of, listed};

/// How many of its copies a node lists itself.
const LISTED_COPIES: usize = 8;

/// Hangs each (node, copy) pair's copy in a tree below its node.
pub(super) fn hang<const DEGREE: usize>(layer: &mut [[u32; DEGREE]], mut copies: Vec<(u32, u32)>) {
    copies.sort_unstable();
    for group in copies.chunk_by(|a, b| a.0 == b.0) {
        let (node, mut rest) = (group[0].0, group.iter().map(|pair| pair.1));
        let own = layer[node as usize];
        layer[node as usize] = list_of(rest.by_ref().take(LISTED_COPIES).chain(listed(&own)));
        for &(_, copy) in group {
            layer[copy as usize] =
                list_of([node].into_iter().chain(rest.by_ref().take(DEGREE - 1)));
        }
    }
}

/// Thinning can cut a node off. This gives each such node an edge from
/// a neighbour of its own, in place of one that a spanning tree from node 0 does not need.
pub(super) fn reach_all<const DEGREE: usize>(layer: &mut [[u32; DEGREE]]) {
    const UNREACHED: u32 = u32::MAX;
    let mut parents = vec![UNREACHED; layer.len()];
    let mut reached = Vec::with_capacity(layer.len());
    for node in 0..layer.len() as u32 {
        // A copy has no edges in the upper layers, and is to get none.
        if parents[node as usize] != UNREACHED || layer[node as usize][0] == 0 {
            continue;
        }
        let own = layer[node as usize];
        let near = listed(&own).filter(|&other| parents[other as usize] != UNREACHED);
        // The tree has leaves, all of whose edges are spare, so only node 0 finds none.
        let spare = near.chain(reached.iter().rev().copied()).find_map(|from| {
            let is_spare = |&to: &u32| to == 0 || parents[to as usize - 1] != from;
            let list = &layer[from as usize];
            let empty = list.iter().position(|&to| to == 0);
            Some((from, empty.or_else(|| list.iter().rposition(is_spare))?))
        });
        parents[node as usize] = spare.map_or(node, |(from, place)| {
            layer[from as usize][place] = node + 1;
            from
        });
        let mut next = reached.len();
        reached.push(node);
        while let Some(&from) = reached.get(next) {
            for to in listed(&layer[from as usize]) {
                if parents[to as usize] == UNREACHED {
                    parents[to as usize] = from;
                    reached.push(to);
                }
            }
            next += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_that_nothing_leads_to_get_an_edge_that_the_others_can_spare() {
        // Nodes 0 to 2 list only each other, and so do 3 and 4.
        let mut layer = [[2, 3], [1, 3], [1, 2], [5, 0], [4, 0], [1, 2]];
        reach_all(&mut layer);
        assert_eq!(layer, [[2, 3], [1, 6], [1, 4], [5, 0], [4, 0], [1, 2]]);
    }
}
