//! The kernel for AVX-512 with VNNI. A line is one register.

use std::arch::x86_64::{
    __m512i, _mm512_add_epi32, _mm512_and_si512, _mm512_dpbusd_epi32, _mm512_set1_epi8,
    _mm512_set1_epi32, _mm512_setzero_si512, _mm512_srai_epi32,
};

use bytemuck::cast;

use super::{Kernel, Weights, avx2};
use crate::layout::{LANES, Line};

/// Exact products are too short to gain from wider registers, and stay with AVX2.
#[expect(unsafe_code, reason = "calls a function that needs detected instructions")]
pub(super) fn detect() -> Option<Kernel> {
    let present = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
    present.then_some(Kernel {
        name: "AVX-512 VNNI",
        // SAFETY: this closure escapes only if AVX-512F and VNNI were detected.
        weigh_fields: |lines, weights| unsafe { weigh_fields(lines, weights) },
        ..avx2::detect()?
    })
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn weigh_fields(lines: &[Line], weights: &[Weights]) -> [i32; LANES] {
    // Each plane is masked where it lies and has its own sum, which is shifted down at the end.
    // The largest takes 4,096 products of at most 192 × 128, well within 32 bits.
    let mut sums = [_mm512_setzero_si512(); 4];
    for (line, weights) in lines.iter().zip(weights) {
        avx2::prefetch_beyond(line);
        let bytes: __m512i = cast(*line);
        for (plane, (sum, weights)) in sums.iter_mut().zip(weights.0).enumerate() {
            let fields = _mm512_and_si512(bytes, _mm512_set1_epi8(3 << (2 * plane)));
            *sum = _mm512_dpbusd_epi32(*sum, fields, _mm512_set1_epi32(cast(weights)));
        }
    }
    let low = _mm512_add_epi32(sums[0], _mm512_srai_epi32::<2>(sums[1]));
    let high = _mm512_add_epi32(_mm512_srai_epi32::<4>(sums[2]), _mm512_srai_epi32::<6>(sums[3]));
    cast(_mm512_add_epi32(low, high))
}
