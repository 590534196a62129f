//! Prints the comparison.

use std::collections::BTreeSet;
use std::time::Duration;

use veilrag::{Counts, Mode, Timings};

use crate::Failure;
use crate::figures::{mean, millis, percentiles};
use crate::ours::{Ours, Sample};
use crate::peer::{Line, Load, Peer};

/// Returns the lowest overlap.
pub fn print(ours: &Ours, peer: &Peer) -> Result<f64, Failure> {
    let Counts { documents, chunks, entities, relations } = ours.status.counts;
    println!(
        "{entities} entities, {relations} relations and {chunks} chunks of {documents} documents; \
         {} dimensions; {} scan on {} cores\n",
        ours.status.embedding.dimension(),
        veilrag_index::kernel_name(),
        std::thread::available_parallelism()?,
    );
    let overlap = print_modes(ours, peer)?;
    print_stages(ours);
    print_costs(ours, peer, (entities + relations + chunks) as f64);
    Ok(overlap)
}

fn print_modes(ours: &Ours, peer: &Peer) -> Result<f64, Failure> {
    println!(
        "ms, p50 / p95    LightRAG      to the answer  with the commit  sooner  overlap of entities, relations, chunks"
    );
    let mut lowest: f64 = 1.0;
    for mode in Mode::LIGHTRAG {
        let mut pairs: Vec<(&Sample, &Line)> = Vec::new();
        for sample in ours.samples.iter().filter(|sample| sample.line.mode == mode) {
            let theirs =
                peer.lines.iter().find(|line| (&line.id, line.mode) == (&sample.line.id, mode));
            pairs.push((
                sample,
                theirs.ok_or(format!("LightRAG has no {mode} line for {}", sample.line.id))?,
            ));
        }
        if pairs.is_empty() {
            continue;
        }
        let theirs = percentiles(pairs.iter().map(|(_, theirs)| theirs.ms));
        let answered = percentiles(pairs.iter().map(|(ours, _)| ours.line.ms));
        let settled = percentiles(pairs.iter().map(|(ours, _)| millis(ours.settled)));
        let overlap = |of: fn(&Line, &Line) -> f64| {
            mean(pairs.iter().map(|(ours, theirs)| of(&ours.line, theirs)))
        };
        let overlaps = [
            overlap(|a, b| jaccard(&a.entities, &b.entities)),
            overlap(|a, b| jaccard(&a.relations, &b.relations)),
            overlap(|a, b| jaccard(&a.chunks, &b.chunks)),
        ];
        lowest = overlaps.into_iter().fold(lowest, f64::min);
        let times = [theirs, answered, settled].map(|[p50, p95]| format!("{p50:6.1} / {p95:<6.1}"));
        let overlaps = overlaps.map(|overlap| format!("{overlap:.4}"));
        println!(
            "{mode:12} {}  {:5.1}×  {}",
            times.join(" "),
            theirs[0] / answered[0],
            overlaps.join("  ")
        );
    }
    Ok(lowest)
}

fn print_stages(ours: &Ours) {
    let Some(mode) = ours.samples.last().map(|sample| sample.line.mode) else { return };
    let samples = || ours.samples.iter().filter(|sample| sample.line.mode == mode);
    let p50 = |stage: fn(&Timings) -> Duration| {
        percentiles(samples().map(|sample| millis(stage(&sample.timings))))[0]
    };
    println!(
        "\nStages of {mode}, p50 ms: check {:.2}, scan {:.2}, search {:.2}, select {:.2}, gap and text {:.2}, decode {:.2}",
        p50(|stage| stage.embed),
        p50(|stage| stage.scan),
        p50(|stage| stage.search),
        p50(|stage| stage.select),
        p50(|stage| stage.text),
        p50(|stage| stage.assemble),
    );
    println!("Gaps that overran: {} of {}", ours.statistics.overruns, ours.statistics.gaps);
}

fn print_costs(ours: &Ours, peer: &Peer, records: f64) {
    let last_mode = ours.samples.last().map(|sample| sample.line.mode);
    let theirs =
        mean(peer.lines.iter().filter(|line| Some(line.mode) == last_mode).map(|line| line.ms));
    let own = millis(ours.sustained);
    println!(
        "Sustained: {:.1} queries a second; LightRAG {:.1} ({:.1}×)",
        1e3 / own,
        1e3 / theirs,
        theirs / own
    );

    let load = |Load { load_seconds, peak_bytes }| {
        let peak = peak_bytes
            .map_or(String::new(), |bytes| format!(", peak {:.2} GB", bytes as f64 / 1e9));
        format!("{load_seconds:.1} s{peak}")
    };
    println!(
        "Import: {}; LightRAG {}",
        load(ours.load),
        peer.load.map_or("not run".to_owned(), load)
    );
    println!("Open: {:.0} ms", millis(ours.open));
    if let Some(bytes) = ours.resident_bytes {
        println!(
            "Resident: {:.1} MB, {:.0} bytes a record",
            bytes as f64 / 1e6,
            bytes as f64 / records
        );
    }
    let (stored, bundle) = (ours.stored_bytes as f64, ours.bundle_bytes as f64);
    println!("Stored: {:.0} MB, {:.1}× the bundle", stored / 1e6, stored / bundle);
}

/// Two empty sets agree fully.
fn jaccard<T: Ord>(one: &BTreeSet<T>, other: &BTreeSet<T>) -> f64 {
    match one.union(other).count() {
        0 => 1.0,
        union => one.intersection(other).count() as f64 / union as f64,
    }
}
