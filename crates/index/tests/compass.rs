//! The Compass walk against brute force, over blocks in memory.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use half::f16;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use veilrag_index::compass::{Budget, Builder, Compass, Detail, NEIGHBOUR_BYTES, Walk};
use veilrag_index::{Centre, cosine, perturb};

const DIMENSION: usize = 96;
const ROWS: usize = 12_000;
const TOP_K: usize = 10;

static VECTORS: LazyLock<Vec<Vec<f32>>> = LazyLock::new(|| (0..ROWS as u64).map(vector).collect());

/// The sum of three topics out of sixty, and some noise.
fn vector(seed: u64) -> Vec<f32> {
    let noise = |seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Vec::from_iter((0..DIMENSION).map(|_| random.next_u32() as f32 / 2e9 - 1.07))
    };
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let parts = [(); 3].map(|()| noise((1 << 40) + random.next_u64() % 60));
    let own = noise(seed);
    let sum = Vec::from_iter(
        (0..DIMENSION).map(|at| parts.iter().map(|it| it[at]).sum::<f32>() + own[at]),
    );
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt();
    sum.iter().map(|value| value / length).collect()
}

fn halves(vector: &[f32]) -> Vec<f16> {
    vector.iter().copied().map(f16::from_f32).collect()
}

struct Indexed {
    compass: Compass,
    blocks: Vec<Vec<u8>>,
    /// Each row's block.
    addresses: Vec<Option<usize>>,
}

impl Indexed {
    fn new(vectors: &[Vec<f32>]) -> Self {
        let vectors = Vec::from_iter(vectors.iter().map(|vector| halves(vector)));
        let mut centre = Centre::new(DIMENSION);
        vectors.iter().for_each(|vector| centre.add(vector));
        let mut builder =
            Builder::new(&centre, (0..vectors.len() as u32).collect(), Detail::Usual, [3; 32]);
        builder.add(&Vec::from_iter((0..).zip(vectors.iter().map(Vec::as_slice))));
        let mut linked = 0;
        let mut count = |nodes| {
            linked += nodes;
            Ok::<_, ()>(())
        };
        let (compass, neighbours) = builder.finish(&mut count).unwrap();
        assert_eq!(linked, vectors.len());
        let block = |(row, it): (u32, &Vec<f16>)| {
            [bytemuck::cast_slice(it), &neighbours.of(row)[..]].concat()
        };
        Self {
            compass: postcard::from_bytes(&postcard::to_vec(&compass).unwrap()).unwrap(),
            blocks: (0..).zip(&vectors).map(block).collect(),
            addresses: (0..vectors.len()).map(Some).collect(),
        }
    }

    fn set(&mut self, row: usize, vector: Option<&[f32]>) {
        self.addresses.resize(self.addresses.len().max(row + 1), None);
        let leaving = self.compass.leaving([row as u32].into_iter()).into_iter();
        let blocks = leaving.map(|row| &self.blocks[self.addresses[row as usize].unwrap()][..]);
        self.compass.widen(self.compass.border_of(blocks));
        let vector = vector.map(halves);
        let code = vector.as_ref().map(|it| self.compass.encode(&[it]).remove(0));
        self.compass.set(row as u32, code.as_deref());
        self.addresses[row] = vector.map(|vector| {
            self.blocks.push([bytemuck::cast_slice(&vector), &[0; NEIGHBOUR_BYTES][..]].concat());
            self.blocks.len() - 1
        });
    }

    /// What it finds, and its first batch.
    fn walk(&self, query: &[f32], seed: u8, every: u32) -> (Vec<u32>, Vec<u32>) {
        let (budget, shows) = (Budget::new(TOP_K, ROWS), |row: u32| row.is_multiple_of(every));
        let visible = (every > 1).then_some(&shows as &(dyn Fn(u32) -> bool + Sync));
        let mut walk =
            Walk::new(&self.compass, (query, &perturb(query, [seed; 32])), budget, visible);
        let mut batches = Vec::new();
        for _ in 0..budget.rounds {
            let batch = walk.next_batch(&self.compass, shows).to_vec();
            assert!(batch.len() <= budget.batch);
            let block = |&row: &u32| &self.blocks[self.addresses[row as usize].unwrap()][..];
            walk.absorb(&mut batch.iter().map(block));
            batches.push(batch);
        }
        let found = Vec::from_iter(walk.found().map(|(row, _)| row));
        assert!(found.iter().all(|&row| shows(row) && self.addresses[row as usize].is_some()));
        assert_eq!(BTreeSet::from_iter(&found).len(), found.len());
        (found, batches.swap_remove(0))
    }

    /// Among every so many rows.
    fn recall(&self, every: u32) -> f64 {
        let of_query = |seed| {
            let query = vector(seed);
            let rows = (0..).zip(&self.addresses).step_by(every as usize);
            let score = |at: usize| cosine(&query, &self.blocks[at][..2 * DIMENSION]);
            let mut all = Vec::from_iter(rows.filter_map(|(row, &at)| Some((score(at?), row))));
            all.sort_by(|a, b| b.0.total_cmp(&a.0));
            let found = self.walk(&query, 1, every).0;
            all[..TOP_K].iter().filter(|(_, row)| found[..TOP_K].contains(row)).count()
        };
        (1 << 30..).take(50).map(of_query).sum::<usize>() as f64 / (50 * TOP_K) as f64
    }
}

#[test]
fn a_walk_finds_the_nearest_rows_under_any_filter_and_through_any_changes() {
    let mut index = Indexed::new(&VECTORS);
    let check = |index: &Indexed, stage: &str| {
        for every in [1, 2, 100] {
            let recall = index.recall(every);
            assert!(recall >= 0.98, "{stage}, among every {every}: {recall}");
        }
    };
    check(&index, "as built");
    (3..ROWS).step_by(50).for_each(|row| index.set(row, None));
    (4..ROWS).step_by(50).for_each(|row| index.set(row, Some(&vector(row as u64 + 50_000))));
    (ROWS..ROWS + 3000).for_each(|row| index.set(row, Some(&vector(row as u64))));
    check(&index, "with a border and a scanned tier");
    (0..ROWS + 3000).filter(|row| row % 10 != 0).for_each(|row| index.set(row, None));
    check(&index, "with most rows gone");
}

#[test]
fn the_nudge_moves_the_entry_and_hardly_the_result() {
    let index = Indexed::new(&VECTORS[..6000]);
    let (mut moved, mut same) = (0, 0);
    for query in (1 << 30..).take(40).map(vector) {
        let [one, other] = [1, 2].map(|seed| index.walk(&query, seed, 1));
        assert_eq!(one, index.walk(&query, 1, 1));
        moved += usize::from(one.1 != other.1);
        same += usize::from(one.0[..TOP_K] == other.0[..TOP_K]);
    }
    assert!(moved >= 35 && same >= 35, "{moved} moved, and {same} found the same");
}

#[test]
fn the_graph_does_not_depend_on_the_number_of_threads() {
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Indexed::new(&VECTORS[..2000]).blocks)
    });
    assert_eq!(one, five);
}

#[test]
fn many_copies_of_one_vector_cut_no_row_off() {
    let mut vectors = VECTORS[..1500].to_vec();
    vectors.resize(3000, vectors[7].clone());
    let index = Indexed::new(&vectors);
    for row in (0..1500).filter(|&row| row != 7) {
        assert_eq!(index.walk(&vectors[row], 1, 1).0[0], row as u32);
    }
    let found = index.walk(&vectors[7], 1, 1).0;
    assert!(found[..TOP_K].iter().all(|&row| row == 7 || row >= 1500));
}

#[test]
fn an_index_smaller_than_the_budget_is_read_whole() {
    for rows in [0, 1, 2, 17, 200] {
        assert_eq!(Indexed::new(&VECTORS[..rows]).walk(&vector(1), 1, 1).0.len(), rows);
    }
}

#[test]
fn rows_that_only_a_removed_cluster_led_to_are_still_found() {
    let topic = vector(1 << 31);
    let near = |seed: u64, share: f32| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let sum = Vec::from_iter(
            topic.iter().map(|it| it + share * (random.next_u32() as f32 / 2e9 - 1.07)),
        );
        let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt();
        Vec::from_iter(sum.iter().map(|value| value / length))
    };
    let cluster = (0..730).map(|seed| near(seed, if seed < 700 { 0.1 } else { 0.2 }));
    let mut index = Indexed::new(&Vec::from_iter(cluster.chain(VECTORS.iter().cloned())));
    (0..700).for_each(|row| index.set(row, None));
    let found = index.walk(&topic, 1, 1).0;
    assert_eq!((700..730).filter(|row| found.contains(row)).count(), 30);
}
