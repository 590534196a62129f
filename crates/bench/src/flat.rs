//! One index over one ORAM, with no graph and no text: the search that Compass's paper measures.

use std::path::Path;
use std::sync::Arc;

use veilrag::Index;
use veilrag::parts::crypto::{Entropy, Secret, SystemEntropy};
use veilrag::parts::store::Store;
use veilrag::parts::vault::{
    Blueprint, Environment, FileAnchor, Resident, RoundShape, Shape, SystemClock, TreeShape, Vault,
};
use veilrag_index::compass::{Budget, Builder, Compass, Detail, NEIGHBOUR_BYTES, Walk};
use veilrag_index::{Centre, Codes, Precision, candidate_count, cosine, perturb};

use crate::Failure;
use crate::vectors::Vectors;

pub const TOP_K: usize = 10;
/// As with the standard memory setting.
const LEVELS: u8 = 5;
const BATCH_VECTORS: usize = 4096;

pub struct Flat {
    resident: Searcher,
    blocks: Vault,
}

#[derive(serde::Serialize, serde::Deserialize)]
enum Searcher {
    Scan(Codes),
    Compass(Box<Compass>),
}

/// Indexes `vectors` in `store`. Each row's block has the row's number.
pub fn create(
    index: Index,
    vectors: &Vectors,
    environment: Environment,
    root: &Secret,
) -> Result<(), Failure> {
    let (rows, seed) = (Vec::from_iter(0..vectors.count()), *SystemEntropy.secret().expose());
    let mut centre = Centre::new(vectors.dimension);
    rows.iter().for_each(|&row| centre.add(vectors.row(row)));
    let round =
        |blocks: usize, think_micros| RoundShape { tree: 0, blocks: blocks as u32, think_micros };
    let (searcher, neighbours, rounds) = if index == Index::Compass {
        let mut builder = Builder::new(&centre, rows.clone(), Detail::Usual, seed);
        for batch in rows.chunks(BATCH_VECTORS) {
            builder.add(&Vec::from_iter(batch.iter().map(|&row| (row, vectors.row(row)))));
        }
        let (compass, neighbours) = builder.finish::<Failure>(&mut |_| Ok(()))?;
        let budget = Budget::new(TOP_K, rows.len());
        let round = round(budget.batch, budget.think_micros(vectors.dimension));
        (Searcher::Compass(Box::new(compass)), Some(neighbours), vec![round; budget.rounds])
    } else {
        let all = Vec::from_iter(rows.iter().map(|&row| Some(vectors.row(row))));
        let codes = Codes::build(&all, vectors.dimension, Precision::Coarse, seed);
        (Searcher::Scan(codes), None, vec![round(candidate_count(TOP_K), 0)])
    };
    let resident = Resident { base: postcard::to_vec(&searcher)?, changes: Vec::new() };
    let block_bytes = 2 * vectors.dimension + neighbours.as_ref().map_or(0, |_| NEIGHBOUR_BYTES);
    let tree =
        TreeShape { block_bytes: block_bytes as u32, blocks: vectors.count(), levels: LEVELS };
    let shape = Shape { trees: vec![tree], rounds, resident_bytes: resident.base.len() as u64 };
    let edit = |_, row: u32, block: &mut [u8]| {
        if row < vectors.count() {
            let (vector, list) = block.split_at_mut(2 * vectors.dimension);
            vector.copy_from_slice(bytemuck::cast_slice(vectors.row(row)));
            neighbours.iter().for_each(|all| list.copy_from_slice(&all.of(row)));
        }
    };
    let blueprint = Blueprint { shape: &shape, resident: &resident, edit: &edit };
    Ok(Vault::create(environment, root, &blueprint, None, &|_, _| ())?.close()?)
}

pub fn environment(folder: &Path, store: Arc<dyn Store>) -> Environment {
    Environment {
        store,
        anchor: Arc::new(FileAnchor::new(&folder.join("anchor"))),
        clock: Arc::new(SystemClock::default()),
        entropy: Box::new(SystemEntropy),
        rebuild_bytes: 64 << 20,
        interrupt: Arc::default(),
    }
}

impl Flat {
    pub fn open(environment: Environment, root: &Secret) -> Result<Self, Failure> {
        let (blocks, resident) = Vault::open(environment, root, &|_, _| ())?;
        Ok(Self { resident: postcard::from_bytes(&resident.base)?, blocks })
    }

    pub fn rounds(&self) -> usize {
        self.blocks.shape().rounds.len()
    }

    pub fn settle(&mut self) -> Result<(), Failure> {
        Ok(self.blocks.settle().map(drop)?)
    }

    /// The rows nearest `query`. Eviction and commit follow in the background.
    pub fn search(&mut self, query: &[f32]) -> Result<Vec<u32>, Failure> {
        let nudged = perturb(query, *SystemEntropy.secret().expose());
        let TreeShape { block_bytes, blocks, .. } = self.blocks.shape().trees[0];
        let found = match &self.resident {
            Searcher::Scan(codes) => {
                let rows = codes.nearest(&nudged, candidate_count(TOP_K), |_| true);
                let vectors = self.blocks.begin()?.read(&rows)?;
                let cosines = vectors.chunks(block_bytes as usize).map(|it| cosine(query, it));
                let mut found = Vec::from_iter(rows.into_iter().zip(cosines));
                found.sort_by(|a, b| b.1.total_cmp(&a.1));
                found
            }
            Searcher::Compass(compass) => {
                let budget = Budget::new(TOP_K, blocks as usize);
                let mut walk = Walk::new(compass, (query, &nudged), budget, None);
                let mut transaction = self.blocks.begin()?;
                for _ in 0..budget.rounds {
                    let contents = transaction.read(walk.next_batch(compass, |_| true))?;
                    walk.absorb(&mut contents.chunks(block_bytes as usize));
                }
                walk.found().collect()
            }
        };
        Ok(found.into_iter().take(TOP_K).map(|(row, _)| row).collect())
    }
}
