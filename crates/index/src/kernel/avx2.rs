//! The kernel for AVX2. A line is two registers of eight rows.

use std::arch::x86_64::{
    __m128i, __m256, __m256i, _MM_HINT_T0, _mm_prefetch, _mm256_abs_epi8, _mm256_add_epi16,
    _mm256_add_epi32, _mm256_add_ps, _mm256_and_si256, _mm256_cvtph_ps, _mm256_madd_epi16,
    _mm256_maddubs_epi16, _mm256_mul_ps, _mm256_set1_epi8, _mm256_set1_epi16, _mm256_set1_epi32,
    _mm256_setzero_ps, _mm256_setzero_si256, _mm256_sign_epi8, _mm256_srai_epi16,
    _mm256_srli_epi16,
};

use bytemuck::cast;

use super::{Floats, Halves, Kernel, Weights};
use crate::layout::{LANES, Line};

/// The processor's own prefetcher stops at each page boundary, so the scan asks this far ahead.
const PREFETCH_LINES: usize = 48;

#[expect(unsafe_code, reason = "calls functions that need detected instructions")]
pub(super) fn detect() -> Option<Kernel> {
    (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c")).then_some(Kernel {
        name: "AVX2",
        // SAFETY: this closure escapes only if AVX2 was detected.
        weigh_fields: |lines, weights| unsafe { weigh_fields(lines, weights) },
        // SAFETY: this closure escapes only if AVX2 and F16C were detected.
        sum_products: |query, stored| unsafe { sum_products(query, stored) },
        // SAFETY: this closure escapes only if AVX2 was detected.
        multiply_rows: |own, matrix, rows, out| unsafe { multiply_rows(own, matrix, rows, out) },
    })
}

/// A hint only: the address may lie past the end of the index.
#[inline]
#[target_feature(enable = "sse")]
pub(super) fn prefetch_beyond(line: &Line) {
    _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(line).wrapping_add(PREFETCH_LINES).cast());
}

#[target_feature(enable = "avx2")]
fn weigh_fields(lines: &[Line], weights: &[Weights]) -> [i32; LANES] {
    let zero = _mm256_setzero_si256();
    let masks = [_mm256_set1_epi8(0b0011), _mm256_set1_epi8(0b1100)];
    let mut sums = [zero; 2];
    for (lines, weights) in lines.as_chunks::<4>().0.iter().zip(weights.as_chunks::<4>().0) {
        // Odd planes are masked where they lie, four times too large, and are summed apart. Over
        // four lines a 16-bit lane takes 16 products of at most 12 × 128, so it cannot overflow.
        let mut partial = [[zero; 2]; 2];
        for (line, weights) in lines.iter().zip(weights) {
            prefetch_beyond(line);
            for (partial, bytes) in partial.iter_mut().zip(cast::<_, [__m256i; 2]>(*line)) {
                let nibbles = [bytes, _mm256_srli_epi16::<4>(bytes)];
                for (plane, weights) in weights.0.iter().enumerate() {
                    let fields = _mm256_and_si256(nibbles[plane / 2], masks[plane % 2]);
                    let products = _mm256_maddubs_epi16(fields, _mm256_set1_epi32(cast(*weights)));
                    partial[plane % 2] = _mm256_add_epi16(partial[plane % 2], products);
                }
            }
        }
        for (sum, [even, odd]) in sums.iter_mut().zip(partial) {
            let both = _mm256_add_epi16(even, _mm256_srai_epi16::<2>(odd));
            *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(both, _mm256_set1_epi16(1)));
        }
    }
    cast(sums)
}

#[target_feature(enable = "avx2,f16c")]
fn sum_products(query: &[Floats], stored: &[Halves]) -> Floats {
    let mut sums = [_mm256_setzero_ps(); 2];
    for (query, stored) in query.iter().zip(stored) {
        let (query, stored): ([__m256; 2], [__m128i; 2]) = (cast(*query), cast(*stored));
        for ((sum, query), stored) in sums.iter_mut().zip(query).zip(stored) {
            *sum = _mm256_add_ps(*sum, _mm256_mul_ps(query, _mm256_cvtph_ps(stored)));
        }
    }
    cast(sums)
}

#[target_feature(enable = "avx2")]
fn multiply_rows(own: &[Line], matrix: &[Line], rows: &[u32], out: &mut Vec<f32>) {
    /// Rows are scattered, so each would otherwise wait for memory in turn.
    const ROWS_AHEAD: usize = 3;
    let lines = |row: u32| &matrix[row as usize * own.len()..][..own.len()];
    let prefetch = |line: &Line| _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(line).cast());
    rows.iter().take(ROWS_AHEAD).flat_map(|&row| lines(row)).for_each(prefetch);
    for (index, &row) in rows.iter().enumerate() {
        let later = lines(*rows.get(index + ROWS_AHEAD).unwrap_or(&row));
        let mut sum = _mm256_setzero_si256();
        for ((own, other), later) in own.iter().zip(lines(row)).zip(later) {
            prefetch(later);
            let (own, other): ([__m256i; 2], [__m256i; 2]) = (cast(*own), cast(*other));
            for (own, other) in own.into_iter().zip(other) {
                // One factor must be unsigned. Two products of at most 127² fit in 16 bits.
                let pairs =
                    _mm256_maddubs_epi16(_mm256_abs_epi8(own), _mm256_sign_epi8(other, own));
                sum = _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            }
        }
        out.push(cast::<_, [i32; 8]>(sum).iter().sum::<i32>() as f32);
    }
}
