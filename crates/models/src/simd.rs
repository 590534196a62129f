//! Plain loops, compiled for the widest vector instructions that the processor has.

use rten_simd::{Isa, SimdOp};

/// Runs the copy of `work` that suits this processor. Only code that is inlined into `work` gets
/// a copy for each instruction set, so mark it and whatever it calls `#[inline(always)]`.
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    Inlined(work).dispatch()
}

/// Adds `terms` to `sums`, element by element.
pub(crate) fn add(sums: &mut [f32], terms: &[f32]) {
    debug_assert_eq!(sums.len(), terms.len());
    vectorized(
        #[inline(always)]
        || sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term),
    );
}

struct Inlined<F>(F);

impl<T, F: FnOnce() -> T> SimdOp for Inlined<F> {
    type Output = T;

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) -> T {
        self.0()
    }
}
