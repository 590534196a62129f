//! What the store saw of one query, summed up for people.

use std::collections::BTreeMap;

use serde::Serialize;
use veilrag_store::Operation;

use super::Seen;

/// How many parts of the store a [`View`] counts reads in.
pub const PLACES: usize = 64;

/// What the store saw of one query, over all its runs.
#[derive(Clone, Debug, Serialize)]
pub struct View {
    /// Each request of a run, in order.
    pub requests: Vec<RequestView>,
    /// How many slots were read before the answers, in each part of the store.
    pub places: Vec<u64>,
}

/// Medians of one request.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RequestView {
    /// Ciphertext and addresses.
    pub bytes: u64,
    /// The slots read, or the cells written.
    pub locations: u64,
    /// The time since the reply before it, or zero for the first.
    pub gap_micros: u64,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    requests: Vec<Vec<RequestView>>,
    reads: BTreeMap<u32, u64>,
}

impl Tally {
    pub(super) fn add(&mut self, trace: &[Seen]) {
        self.requests.resize(self.requests.len().max(trace.len()), Vec::new());
        for (index, Seen { gap, request }) in trace.iter().enumerate() {
            let slots = request.accesses.iter().flat_map(|access| &access.slots);
            self.requests[index].push(RequestView {
                bytes: request.bytes() as u64,
                locations: slots.clone().count() as u64,
                gap_micros: gap.as_micros() as u64,
            });
            // A round reads one tree, and an eviction all of them.
            if request.operation == Operation::Gather && request.accesses.len() == 1 {
                slots.for_each(|&(cell, _)| *self.reads.entry(cell).or_default() += 1);
            }
        }
    }
}

/// Cuts the store into parts that all the queries together read equally often. So queries that
/// are alike give level rows, however uneven the store's use is.
pub(super) fn side_by_side(tallies: &[Tally]) -> Vec<View> {
    let mut parts = BTreeMap::<u32, u64>::new();
    for (&cell, count) in tallies.iter().flat_map(|tally| &tally.reads) {
        *parts.entry(cell).or_default() += count;
    }
    let (total, mut before) = (parts.values().sum::<u64>(), 0);
    for count in parts.values_mut() {
        (before, *count) = (before + *count, before * PLACES as u64 / total);
    }
    let view = |tally: &Tally| {
        let mut places = vec![0; PLACES];
        tally.reads.iter().for_each(|(cell, count)| places[parts[cell] as usize] += count);
        View { requests: tally.requests.iter().map(|runs| medians(runs)).collect(), places }
    };
    tallies.iter().map(view).collect()
}

fn medians(runs: &[RequestView]) -> RequestView {
    let median = |of: fn(&RequestView) -> u64| {
        *Vec::from_iter(runs.iter().map(of)).select_nth_unstable(runs.len() / 2).1
    };
    RequestView {
        bytes: median(|run| run.bytes),
        locations: median(|run| run.locations),
        gap_micros: median(|run| run.gap_micros),
    }
}
