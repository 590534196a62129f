//! Measures recall and speed on vectors of your own.
//!
//! ```text
//! cargo run --release -p veilrag-index --example measure -- ROWS.npy QUERIES.npy
//! ```
//!
//! Both files hold float32 matrices of unit vectors. Recall is against exact ranking of the rows
//! as stored, in `f16`. Each time is the least of several runs.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::time::{Duration, Instant};

use half::f16;
use veilrag_index::{Codes, Precision, candidate_count, cosine, kernel_name};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<String> = std::env::args().skip(1).collect();
    let [rows, queries] = &paths[..] else {
        return Err("usage: measure ROWS.npy QUERIES.npy".into());
    };
    let (vectors, queries) = (read_matrix(rows)?, read_matrix(queries)?);
    let dimension = vectors[0].len();
    let halves: Vec<Vec<f16>> =
        vectors.iter().map(|row| row.iter().copied().map(f16::from_f32).collect()).collect();
    let rows: Vec<_> = halves.iter().map(|row| Some(&row[..])).collect();
    let truth: Vec<_> = queries.iter().map(|query| exact_best(query, &halves)).collect();
    println!("{} rows of {dimension}, {} queries, {}", rows.len(), queries.len(), kernel_name());

    for precision in [Precision::Coarse, Precision::Fine] {
        let build = || Codes::build(&rows, dimension, precision, [1; 32]);
        let codes = build();
        let stored = postcard::to_vec(&codes)?;
        println!(
            "{precision:?}: {:.1} bytes a row, build {:.1?}, load {:.1?}, scan {:.1?}",
            codes.resident_bytes() as f64 / rows.len() as f64,
            least_time(3, build),
            least_time(10, || postcard::from_bytes::<Codes>(&stored)),
            least_time(500, || codes.nearest(&queries[0], candidate_count(40), |_| true)),
        );
        for top_k in [1, 5, 10, 40] {
            let count = if precision == Precision::Fine { top_k } else { candidate_count(top_k) };
            let (mut hits, mut wanted) = (0, 0);
            for (query, best) in queries.iter().zip(&truth) {
                let found = codes.nearest(query, count, |_| true);
                hits += best.iter().take(top_k).filter(|row| found.contains(row)).count();
                wanted += best.len().min(top_k);
            }
            println!("  recall@{top_k} among {count}: {:.4}", hits as f64 / wanted as f64);
        }
    }
    Ok(())
}

fn read_matrix(path: &str) -> Result<Vec<Vec<f32>>, Box<dyn Error>> {
    let file = npyz::NpyFile::new(BufReader::new(File::open(path)?))?;
    let (&[(1..), columns @ (1..)], npyz::Order::C) = (file.shape(), file.order()) else {
        return Err(format!("{path} is not a matrix of rows").into());
    };
    Ok(file.into_vec::<f32>()?.chunks(columns as usize).map(<[f32]>::to_vec).collect())
}

/// The best 40 rows, best first.
fn exact_best(query: &[f32], rows: &[Vec<f16>]) -> Vec<u32> {
    let mut scored: Vec<(f32, u32)> =
        rows.iter().map(|row| cosine(query, bytemuck::cast_slice(row))).zip(0..).collect();
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    scored.iter().take(40).map(|&(_, row)| row).collect()
}

fn least_time<T>(runs: usize, work: impl Fn() -> T) -> Duration {
    let time = |_| {
        let start = Instant::now();
        let _result = black_box(work());
        start.elapsed()
    };
    (0..runs).map(time).min().unwrap_or_default()
}
