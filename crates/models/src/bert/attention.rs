//! Multi-head self-attention over one sequence, always in float32.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::Softmax;

/// Fills `context`, a row of `width` for each token. Each row of `projections` holds a token's
/// query, key and value, side by side. There is no mask, because there is no padding.
pub(super) fn attend(projections: &[f32], width: usize, heads: usize, context: &mut [f32]) {
    let (tokens, head_width) = (context.len() / width, width / heads);
    let gemm = GemmExecutor::<f32>::new();
    let multiply = |output: &mut [f32], left: Matrix, right: Matrix, alpha| {
        let options = GemmOptions { alpha, ..GemmOptions::default() };
        gemm.gemm(output, GemmInputA::Unpacked(left), GemmInputB::Unpacked(right), options)
            .expect("the shapes agree");
    };
    let mut scores = vec![0.0; tokens * tokens];
    let mut mixed = vec![0.0; tokens * head_width];

    for start in (0..width).step_by(head_width) {
        let [queries, keys, values] = [0, 1, 2].map(|part| {
            let columns = &projections[part * width + start..];
            Matrix::from_slice_with_strides([tokens, head_width], columns, [3 * width, 1])
                .expect("the head lies inside the rows")
        });
        multiply(&mut scores, queries, keys.transposed(), (head_width as f32).sqrt().recip());
        for row in scores.chunks_exact_mut(tokens) {
            Softmax::new_mut(row).dispatch();
        }
        multiply(&mut mixed, Matrix::from_data([tokens, tokens], scores.as_slice()), values, 1.0);
        for (row, head) in context.chunks_exact_mut(width).zip(mixed.chunks_exact(head_width)) {
            row[start..][..head_width].copy_from_slice(head);
        }
    }
}
