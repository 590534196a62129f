//! Prints how long the default model takes to load and to embed.
//!
//! `cargo run --release -p veilrag-models --example speed`

use std::hint::black_box;
use std::time::Instant;

use veilrag_models::{Embedder, LocalEmbedder, ModelSource, Precision};

const QUERY: &str = "Which weaknesses let an attacker read memory outside a buffer?";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let one_core = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let passage = [QUERY; 30].join(" ");
    println!("{:<42}{:>10}{:>10}", "milliseconds", "best", "median");

    for precision in [Precision::Int8, Precision::Float32] {
        let load = || LocalEmbedder::load(&ModelSource::Hub, precision);
        let embedder = load()?;
        let embed = |texts: &[&str]| embedder.embed(texts).expect("the model loaded");
        println!("{precision:?}");
        report("load, all cores", 9, load);
        one_core.install(|| {
            report("a query of 13 tokens, one core", 300, || embed(&[QUERY]));
            report("256 tokens, one core", 40, || embed(&[&passage]));
        });
        report("a query of 13 tokens, all cores", 300, || embed(&[QUERY]));
        report("16 texts of 256 tokens, all cores", 3, || embed(&[passage.as_str(); 16]));
    }
    Ok(())
}

fn report<T>(label: &str, runs: usize, work: impl Fn() -> T) {
    let time = |_| {
        let start = Instant::now();
        let _outcome = black_box(work());
        start.elapsed().as_secs_f64() * 1e3
    };
    let mut times: Vec<_> = (0..runs).map(time).collect();
    times.sort_by(f64::total_cmp);
    println!("  {label:<40}{:>10.2}{:>10.2}", times[0], times[runs / 2]);
}
