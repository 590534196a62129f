//! The operator's side of the game: numbers taken from requests, and a test on them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rustc_hash::FxHashSet;
use serde::Serialize;
use veilrag_store::{Request, Slot};

/// A request, and how long after the last reply it came.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Seen {
    pub gap: Duration,
    pub request: Request,
}

/// Numbers that an operator could note, by name.
pub type Features = BTreeMap<String, u64>;

/// A measure by which one group of trials stands out from the rest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// The group, such as a query's place in the audit.
    pub group: usize,
    /// Such as "request 2: gap".
    pub measure: String,
    /// Its median in the group, and in the rest.
    pub medians: [u64; 2],
    /// How far apart the two distributions are, from 0 to 1.
    pub distance: f64,
}

/// What an operator could take from the second of two transactions, and from both together.
pub fn features([first, second]: &[Vec<Seen>; 2]) -> Features {
    let mut features = Features::from([("requests".to_owned(), second.len() as u64)]);
    for (index, Seen { gap, request }) in second.iter().enumerate() {
        let slots = places(request);
        let earlier = first.get(index).map_or_default(|seen| places(&seen.request));
        let [cells, earlier_cells] = [&slots, &earlier]
            .map(|slots| FxHashSet::from_iter(slots.iter().map(|&(area, (cell, _))| (area, cell))));
        let earlier = FxHashSet::from_iter(earlier);
        let mean = |of: fn(Slot) -> usize| {
            1000 * slots.iter().map(|&(_, slot)| of(slot)).sum::<usize>() / slots.len().max(1)
        };
        let numbers = [
            ("size: operation", request.operation as usize),
            ("size: bytes", request.bytes()),
            ("size: slots", slots.len()),
            ("size: groups", request.accesses.iter().map(|access| access.groups.len()).sum()),
            ("gap in microseconds", gap.as_micros() as usize),
            ("place: distinct cells", cells.len()),
            ("place: mean cell", mean(|(cell, _)| cell as usize)),
            ("place: mean slot", mean(|(_, slot)| slot.into())),
            ("place: first cell", slots.first().map_or(0, |&(_, (cell, _))| cell as usize)),
            ("place: cells seen before", cells.intersection(&earlier_cells).count()),
            ("place: slots seen before", slots.iter().filter(|it| earlier.contains(it)).count()),
        ];
        let named = |(name, value)| (format!("request {}: {name}", index + 1), value as u64);
        features.extend(numbers.map(named));
    }
    features
}

/// Compares each group of `trials` with the rest on every measure, by the two-sample
/// Kolmogorov-Smirnov test. If groups were assigned at random and make no difference, it finds
/// anything at all with a chance of at most `false_alarms`.
pub fn differences(trials: &[(usize, Features)], false_alarms: f64) -> Vec<Difference> {
    let groups = BTreeSet::from_iter(trials.iter().map(|&(group, _)| group));
    let measures = BTreeSet::from_iter(trials.iter().flat_map(|(_, features)| features.keys()));
    let level = false_alarms / (groups.len() * measures.len()) as f64;
    let compare = |group: usize, measure: &String| {
        let [inside, outside] = [true, false].map(|is_inside| {
            let trials = trials.iter().filter(|(of, _)| (*of == group) == is_inside);
            let mut sample = Vec::from_iter(trials.map(|(_, it)| it.get(measure).copied()));
            sample.sort_unstable();
            sample
        });
        let scale = 1.0 / inside.len() as f64 + 1.0 / outside.len() as f64;
        let distance = distance(&inside, &outside);
        (distance > ((2.0 / level).ln() / 2.0 * scale).sqrt()).then(|| Difference {
            group,
            measure: measure.clone(),
            medians: [&inside, &outside].map(|sample| sample[sample.len() / 2].unwrap_or(0)),
            distance,
        })
    };
    let pairs = groups.iter().flat_map(|&group| measures.iter().map(move |&it| (group, it)));
    pairs.filter_map(|(group, measure)| compare(group, measure)).collect()
}

/// The widest gap between the distribution functions of two sorted samples.
fn distance<T: Ord>(one: &[T], other: &[T]) -> f64 {
    let share = |sample: &[T], limit: &T| {
        sample.partition_point(|value| value <= limit) as f64 / sample.len() as f64
    };
    let gaps = one.iter().chain(other).map(|limit| (share(one, limit) - share(other, limit)).abs());
    gaps.fold(0.0, f64::max)
}

/// Each slot, with its area's place in the request.
fn places(request: &Request) -> Vec<(usize, Slot)> {
    let areas = request.accesses.iter().enumerate();
    areas.flat_map(|(area, access)| access.slots.iter().map(move |&slot| (area, slot))).collect()
}
