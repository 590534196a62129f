//! Builds the graph in memory.

use std::collections::BTreeSet;

use half::f16;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use rayon::prelude::*;

use super::beam::{list_of, listed};
use super::layer::link;
use super::points::{Point, Points};
use super::reach::{hang, reach_all};
use super::sketch::{Detail, Sketches};
use super::{Compass, DEGREE, NEIGHBOUR_BYTES, Tier, UPPER_DEGREE};
use crate::Centre;
use crate::layout::{LANES, Layout, Precision};
use crate::space::Space;

/// Takes the vectors of one index, in any order. The graph follows from them and the seed alone.
pub struct Builder {
    sketches: Sketches,
    tier: Tier,
    /// That of the points.
    space: Space,
    points: Points,
    /// In random order, which is the order of insertion and makes each layer a prefix.
    rows: Vec<u32>,
    /// Each row's place among those.
    places: Vec<u32>,
}

/// The lowest layer, which belongs in the nodes' blocks.
pub struct Neighbours {
    places: Vec<u32>,
    lists: Vec<[u32; DEGREE]>,
}

impl Builder {
    /// For the vectors of `rows`, which rise and lie round `centre`.
    pub fn new(centre: &Centre, mut rows: Vec<u32>, detail: Detail, seed: [u8; 32]) -> Self {
        let mut places = vec![0; rows.last().map_or(0, |&last| last as usize + 1)];
        let mut stream = ChaCha20Rng::from_seed(seed);
        stream.set_stream(1);
        for end in 1..rows.len() {
            rows.swap(end, (stream.next_u64() % (end as u64 + 1)) as usize);
        }
        (0..).zip(&rows).for_each(|(place, &row)| places[row as usize] = place);
        let layout = Layout::new(0, centre.dimension(), Precision::Fine);
        Self {
            sketches: Sketches::new(centre.axis(), places.len(), detail, seed),
            tier: Tier::new(centre, seed),
            space: Space::new(layout, centre.axis(), seed),
            points: Points::new(rows.len(), layout.width()),
            rows,
            places,
        }
    }

    /// Takes the unit vectors of some of its rows.
    pub fn add(&mut self, vectors: &[(u32, &[f16])]) {
        let encoded = vectors.par_chunks(LANES).flat_map_iter(|vectors| {
            let vectors = Vec::from_iter(vectors.iter().map(|(_, vector)| *vector));
            let points =
                self.space.split_each(&vectors).map(|(along, rest)| Point::new(along, &rest));
            self.sketches.encode(&vectors).zip(points)
        });
        for (&(row, _), (sketch, point)) in vectors.iter().zip(encoded.collect::<Vec<_>>()) {
            self.sketches.set(row, &sketch);
            self.points.set(self.places[row as usize], &point);
        }
    }

    /// Links the nodes on all cores. `advanced` is told of each few more, and may stop the work.
    pub fn finish<E>(
        self,
        advanced: &mut dyn FnMut(usize) -> Result<(), E>,
    ) -> Result<(Compass, Neighbours), E> {
        let Self { sketches, tier, points, rows, places, .. } = self;
        let fewer = |&count: &usize| (count > 1).then_some(count.div_ceil(UPPER_DEGREE));
        let counts = std::iter::successors(Some(rows.len().div_ceil(UPPER_DEGREE)), fewer);
        let (mut upper_layers, mut copies) = (Vec::new(), Vec::new());
        for count in counts.collect::<Vec<_>>().into_iter().rev() {
            let mut layer = link(&points, &upper_layers, count, &mut copies, advanced)?;
            reach_all(&mut layer);
            upper_layers.push(layer);
        }
        let mut lists =
            link::<DEGREE, E>(&points, &upper_layers, rows.len(), &mut copies, advanced)?;
        hang(&mut lists, copies);
        reach_all(&mut lists);
        for list in &mut lists {
            *list = list_of(listed(list).map(|place| rows[place as usize]));
        }
        let upper_rows = rows[..rows.len().div_ceil(UPPER_DEGREE)].to_vec();
        let border = BTreeSet::new();
        let compass = Compass { sketches, upper_rows, upper_layers, border, lost: 0, tier };
        Ok((compass, Neighbours { places, lists }))
    }
}

impl Neighbours {
    /// What follows the vector in the block of `row`, which must be a node.
    pub fn of(&self, row: u32) -> [u8; NEIGHBOUR_BYTES] {
        bytemuck::cast(self.lists[self.places[row as usize] as usize].map(u32::to_le))
    }
}
