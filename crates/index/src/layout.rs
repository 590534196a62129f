//! How codes lie in memory, which is also how they are stored.
//!
//! Rows are grouped in blocks of 16, and a block is a run of 64-byte lines. Each line holds one
//! little-endian 32-bit word of each row, so that a SIMD lane follows one row and no kernel sums
//! across lanes.
//!
//! | line | a row's word                                                          |
//! | ---- | --------------------------------------------------------------------- |
//! | 0    | `f32`: its component along the axis, or NaN if it has no vector       |
//! | 1    | `f32`: the scale that turns a product with its code into an estimate  |
//! | 2..  | the levels of its next `32 / bits` coordinates, from the low bits up  |

use bytemuck::{Pod, Zeroable};

/// The most coordinates that a vector may have.
pub const MAX_DIMENSION: usize = 4096;

/// The bits kept for each coordinate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// 2 bits, but 4 up to 320 dimensions and 8 up to 64.
    Coarse,
    /// 8 bits, which also tell near-duplicates apart.
    Fine,
}

/// The size of a [coarse](Precision::Coarse) code.
pub fn code_bytes(dimension: usize) -> usize {
    Layout::new(0, dimension, Precision::Coarse).lines_per_block() * size_of::<Line>() / LANES
}

/// The rows in a block.
pub(crate) const LANES: usize = 16;
/// The lines of a block that come before its levels.
pub(crate) const HEADER_LINES: usize = 2;
/// Vectors are padded with zeros to a multiple of this.
const WIDTH_STEP: usize = 64;

/// One cache line: a word for each row of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [[u8; 4]; LANES]);

impl Line {
    pub fn from_floats(values: [f32; LANES]) -> Self {
        Self(values.map(f32::to_le_bytes))
    }

    pub fn float(&self, lane: usize) -> f32 {
        f32::from_le_bytes(self.0[lane])
    }
}

/// The public sizes of an index.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub rows: usize,
    pub dimension: usize,
    pub bits: usize,
}

impl Layout {
    pub fn new(rows: usize, dimension: usize, precision: Precision) -> Self {
        // An estimate's error falls with the square root of the dimension, so a short vector needs
        // more bits a coordinate to do as well as 2 bits do at 384.
        let bits = match (precision, dimension) {
            (Precision::Fine, _) | (Precision::Coarse, ..=64) => 8,
            (Precision::Coarse, 65..=320) => 4,
            (Precision::Coarse, _) => 2,
        };
        Self { rows, dimension, bits }
    }

    pub fn is_valid(self) -> bool {
        u32::try_from(self.rows).is_ok()
            && (1..=MAX_DIMENSION).contains(&self.dimension)
            && matches!(self.bits, 2 | 4 | 8)
    }

    /// The dimension after padding.
    pub fn width(self) -> usize {
        self.dimension.next_multiple_of(WIDTH_STEP)
    }

    pub fn lines_per_block(self) -> usize {
        HEADER_LINES + self.width() * self.bits / 32
    }

    pub fn lines(self) -> usize {
        self.rows.div_ceil(LANES) * self.lines_per_block()
    }
}
