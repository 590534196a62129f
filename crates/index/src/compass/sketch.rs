//! The small codes that tell a walk which neighbours are worth fetching.
//!
//! A sketch is a one-bit RaBitQ code of a fixed number of rotated coordinates. It needs no
//! training, and its error depends on that number and hardly on the dimension.

use std::array::from_fn;
use std::sync::OnceLock;

use half::f16;
use serde::{Deserialize, Serialize};

use crate::layout::{Layout, Precision};
use crate::space::Space;

/// A sketch starts with its component along the axis and its scale, as little-endian `f16`. The
/// first is NaN for a row that is no node.
const HEADER_BYTES: usize = 4;
/// Sums of signed coordinates are small, and this keeps their scale far from the limits of `f16`.
const SCALE_UNIT: f32 = 1.0 / 16.0;

/// How many signs a sketch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    /// A cosine is out by about 0.06.
    Least = 256,
    /// By about 0.035.
    Usual = 512,
    /// By about 0.025.
    Most = 1024,
}

/// A sketch for each row.
#[derive(Serialize, Deserialize)]
pub(super) struct Sketches {
    detail: Detail,
    axis: Vec<f32>,
    seed: [u8; 32],
    nodes: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    space: OnceLock<Space>,
}

/// A query, as its product with each value of each byte of signs.
pub(super) struct Estimator {
    along: f32,
    products: Box<[[f32; 256]]>,
}

impl Sketches {
    pub fn new(axis: Vec<f32>, rows: usize, detail: Detail, seed: [u8; 32]) -> Self {
        let bytes = absent(detail).repeat(rows);
        Self { detail, axis, seed, nodes: 0, bytes, space: OnceLock::new() }
    }

    pub fn nodes(&self) -> usize {
        self.nodes
    }

    pub fn rows(&self) -> u32 {
        (self.bytes.len() / self.size()) as u32
    }

    pub fn has(&self, row: u32) -> bool {
        let along = self.bytes.get(row as usize * self.size()..).and_then(<[u8]>::first_chunk);
        along.is_some_and(|along| !f16::from_le_bytes(*along).is_nan())
    }

    /// The sketches of up to 16 vectors.
    pub fn encode(&self, vectors: &[&[f16]]) -> impl Iterator<Item = Vec<u8>> + use<> {
        let signs = self.detail as usize;
        self.space().split_each(vectors).map(move |(along, rest)| {
            let energy: f32 = rest.iter().map(|value| value * value).sum();
            let agreement: f32 = rest[..signs].iter().map(|value| value.abs()).sum();
            let header = [along, energy / agreement.max(1e-9) / SCALE_UNIT];
            let header = header.into_iter().flat_map(|value| f16::from_f32(value).to_le_bytes());
            let byte =
                |values: &[f32]| (0..8).map(|bit| u8::from(values[bit] > 0.0) << bit).sum::<u8>();
            header.chain(rest[..signs].chunks(8).map(byte)).collect()
        })
    }

    pub fn set(&mut self, row: u32, sketch: &[u8]) {
        self.nodes += usize::from(!self.has(row));
        self.bytes[row as usize * sketch.len()..][..sketch.len()].copy_from_slice(sketch);
    }

    /// Says whether `row` was a node.
    pub fn wipe(&mut self, row: u32) -> bool {
        let (was_node, size) = (self.has(row), self.size());
        if was_node {
            self.bytes[row as usize * size..][..size].copy_from_slice(&absent(self.detail));
            self.nodes -= 1;
        }
        was_node
    }

    pub fn estimator(&self, query: &[f32]) -> Estimator {
        let mut rest = query.to_vec();
        rest.resize(self.space().width(), 0.0);
        let [along] = self.space().split(rest.as_chunks_mut().0);
        let table = |values: &[f32]| {
            let mut table = [-SCALE_UNIT * values.iter().sum::<f32>(); 256];
            for (bit, value) in values.iter().enumerate() {
                let (clear, set) = table.split_at_mut(1 << bit);
                set.iter_mut()
                    .zip(clear)
                    .for_each(|(set, it)| *set = *it + 2.0 * SCALE_UNIT * value);
            }
            table
        };
        Estimator { along, products: rest[..self.detail as usize].chunks(8).map(table).collect() }
    }

    fn size(&self) -> usize {
        HEADER_BYTES + self.detail as usize / 8
    }

    /// A shorter vector is padded, and the rotation spreads it over all the signs.
    fn space(&self) -> &Space {
        let layout =
            || Layout::new(0, self.axis.len().max(self.detail as usize), Precision::Coarse);
        self.space.get_or_init(|| Space::new(layout(), self.axis.clone(), self.seed))
    }
}

impl Estimator {
    /// The estimated cosine of a node, or NaN for a row that is none.
    #[inline]
    pub fn of(&self, sketches: &Sketches, row: u32) -> f32 {
        let size = HEADER_BYTES + self.products.len();
        let words = sketches.bytes[row as usize * size..][..size].as_chunks::<4>().0;
        // Four sums, so that each addition need not wait for the last.
        let mut sums = [0.0; 4];
        for (signs, tables) in words[1..].iter().zip(self.products.as_chunks::<4>().0) {
            sums = from_fn(|lane| sums[lane] + tables[lane][usize::from(signs[lane])]);
        }
        let header: [[u8; 2]; 2] = bytemuck::cast(words[0]);
        let [along, scale] = header.map(|half| f16::from_le_bytes(half).to_f32_const());
        self.along * along + scale * sums.iter().sum::<f32>()
    }
}

fn absent(detail: Detail) -> Vec<u8> {
    let mut sketch = f16::NAN.to_le_bytes().to_vec();
    sketch.resize(HEADER_BYTES + detail as usize / 8, 0);
    sketch
}
