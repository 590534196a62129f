//! The Walsh–Hadamard transform, which evens out a row before it is rounded.
//!
//! A few of BERT's coordinates are tens of times larger than the rest, and a scale that fits them
//! leaves the rest only a few levels. The transform spreads each over a whole block. It is
//! orthogonal up to [`GAIN`], so rotating both sides of a dot product keeps its value.

pub(super) const BLOCK: usize = 128;

/// The factor by which a dot product grows when both of its sides are rotated.
pub(super) const GAIN: f32 = BLOCK as f32;

/// Transforms `row` into `rotated`, as if zeros filled its last block.
#[inline(always)]
pub(super) fn rotate(row: &[f32], rotated: &mut [f32]) {
    for (source, block) in row.chunks(BLOCK).zip(rotated.as_chunks_mut::<BLOCK>().0) {
        let mut spare = [0.0; BLOCK];
        spare[..source.len()].copy_from_slice(source);
        butterflies(&spare, block);
        for _ in 0..BLOCK.ilog2() / 2 {
            butterflies(block, &mut spare);
            butterflies(&spare, block);
        }
    }
}

/// One of the seven rounds, in the form in which all are alike, which compilers vectorise.
#[inline(always)]
fn butterflies(from: &[f32; BLOCK], to: &mut [f32; BLOCK]) {
    let (low, high) = from.split_at(BLOCK / 2);
    for ((pair, low), high) in to.as_chunks_mut().0.iter_mut().zip(low).zip(high) {
        *pair = [low + high, low - high];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_vector_becomes_its_row_of_the_hadamard_matrix() {
        for row in 0..BLOCK {
            let mut unit = vec![0.0; row + 1];
            unit[row] = 1.0;
            let mut rotated = [f32::NAN; BLOCK];
            rotate(&unit, &mut rotated);
            let sign = |column: usize| [1.0, -1.0][(row & column).count_ones() as usize % 2];
            assert_eq!(rotated.to_vec(), (0..BLOCK).map(sign).collect::<Vec<f32>>());
        }
    }
}
