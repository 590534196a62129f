//! The kernel for NEON, without optional extensions. A line is four registers of four rows.

use std::arch::aarch64::{
    float16x4_t, float32x4_t, uint8x16_t, uint16x4_t, vaddq_f32, vandq_u8, vcvt_f32_f16,
    vdupq_n_f32, vdupq_n_s16, vdupq_n_s32, vdupq_n_u8, vget_low_s8, vmlal_high_s8, vmlal_s8,
    vmulq_f32, vpadalq_s16, vpaddq_s16, vreinterpretq_s8_s32, vreinterpretq_s8_u8, vshrq_n_u8,
};
use std::arch::is_aarch64_feature_detected;

use bytemuck::cast;

use super::{Floats, Halves, Kernel, Weights};
use crate::layout::{LANES, Line};

#[expect(unsafe_code, reason = "calls functions that need detected instructions")]
pub(super) fn detect() -> Option<Kernel> {
    is_aarch64_feature_detected!("neon").then_some(Kernel {
        name: "NEON",
        // SAFETY: this closure escapes only if NEON was detected.
        weigh_fields: |lines, weights| unsafe { weigh_fields(lines, weights) },
        // SAFETY: as above.
        sum_products: |query, stored| unsafe { sum_products(query, stored) },
        // The compiler vectorises this well with what every such processor has.
        multiply_rows: super::scalar::multiply_rows,
    })
}

#[target_feature(enable = "neon")]
fn weigh_fields(lines: &[Line], weights: &[Weights]) -> [i32; LANES] {
    let mask = vdupq_n_u8(3);
    let mut sums = [vdupq_n_s32(0); 4];
    for (lines, weights) in lines.chunks(8).zip(weights.chunks(8)) {
        // A 16-bit lane follows one byte of one row. Over eight lines it takes 32 products of at
        // most 3 × 128, so even the sum of two lanes cannot overflow.
        let mut partial = [[vdupq_n_s16(0); 2]; 4];
        for (line, weights) in lines.iter().zip(weights) {
            for ([low, high], bytes) in partial.iter_mut().zip(cast::<_, [uint8x16_t; 4]>(*line)) {
                let planes =
                    [bytes, vshrq_n_u8::<2>(bytes), vshrq_n_u8::<4>(bytes), vshrq_n_u8::<6>(bytes)];
                for (plane, weights) in planes.into_iter().zip(weights.0) {
                    let fields = vreinterpretq_s8_u8(vandq_u8(plane, mask));
                    let weights = vreinterpretq_s8_s32(vdupq_n_s32(cast(weights)));
                    *low = vmlal_s8(*low, vget_low_s8(fields), vget_low_s8(weights));
                    *high = vmlal_high_s8(*high, fields, weights);
                }
            }
        }
        for (sum, [low, high]) in sums.iter_mut().zip(partial) {
            *sum = vpadalq_s16(*sum, vpaddq_s16(low, high));
        }
    }
    cast(sums)
}

#[target_feature(enable = "neon")]
fn sum_products(query: &[Floats], stored: &[Halves]) -> Floats {
    let mut sums = [vdupq_n_f32(0.0); 4];
    for (query, stored) in query.iter().zip(stored) {
        let (query, stored): ([float32x4_t; 4], [uint16x4_t; 4]) = (cast(*query), cast(*stored));
        for ((sum, query), stored) in sums.iter_mut().zip(query).zip(stored) {
            *sum = vaddq_f32(*sum, vmulq_f32(query, widen(stored)));
        }
    }
    cast(sums)
}

/// The conversion is part of NEON, but the intrinsic that casts to halves asks for an extension.
#[inline]
#[target_feature(enable = "neon")]
#[expect(unsafe_code, reason = "casts between two register types")]
fn widen(halves: uint16x4_t) -> float32x4_t {
    // SAFETY: both types are 64 plain bits, for which every pattern is valid.
    vcvt_f32_f16(unsafe { std::mem::transmute::<uint16x4_t, float16x4_t>(halves) })
}
