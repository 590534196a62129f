//! The most that any query can fetch from one table.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::Cost;

/// An upper bound on the total size of any rows that retrieval keeps together, when it keeps at
/// most `count` of them within `budget` tokens. `rows` gives each row's cost and size.
pub fn worst_fetch(rows: impl Iterator<Item = (Cost, u32)>, count: u32, budget: u32) -> u32 {
    // A first row that is over the budget is kept, alone, so it weighs just the budget.
    let mut tally = FxHashMap::<(u32, u32), u64>::default();
    for (cost, size) in rows {
        *tally.entry((size, cost.alone().min(cost.joined()).min(budget).max(1))).or_default() += 1;
    }
    let kinds =
        tally.into_iter().map(|((size, tokens), n)| (u64::from(size), u64::from(tokens), n));
    let mut kinds: Vec<_> = kinds.collect();

    // Either constraint alone gives a bound: the largest rows, or the densest for their tokens.
    kinds.sort_unstable_by_key(|&(size, ..)| Reverse(size));
    let largest = fill(kinds.iter().map(|&(size, _, rows)| (size, 1, rows)), count.into());
    kinds.sort_unstable_by(|a, b| (b.0 * a.1).cmp(&(a.0 * b.1)));
    largest.min(fill(kinds.into_iter(), budget.into())) as u32
}

/// Fills `room` greedily with (size, weight, rows), taking a fraction of the last row.
fn fill(kinds: impl Iterator<Item = (u64, u64, u64)>, mut room: u64) -> u64 {
    let mut total = 0;
    for (size, weight, rows) in kinds {
        let used = room.min(weight * rows);
        total += used * size / weight;
        room -= used;
    }
    total
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tokens::{Counter, fit};

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_choice_of_rows_passes_the_bound(
            rows in prop::collection::vec((1..40usize, 1..9u32), 1..8),
            count in 1..8u32,
            budget in 1..80u32,
            asked in 1..80u32,
        ) {
            let rows: Vec<_> =
                rows.iter().map(|&(words, size)| (Counter::default().cost(&" a".repeat(words)), size)).collect();
            let bound = worst_fetch(rows.iter().copied(), count, budget);
            for subset in 1..1u32 << rows.len() {
                let chosen = (0..).zip(&rows).filter(|(bit, _)| subset >> bit & 1 == 1);
                let chosen: Vec<_> = chosen.map(|(_, row)| *row).take(count as usize).collect();
                let (kept, _) = fit(chosen.iter().map(|row| row.0), asked.min(budget));
                prop_assert!(chosen[..kept].iter().map(|row| row.1).sum::<u32>() <= bound);
            }
        }
    }

    #[test]
    fn the_bound_is_the_tighter_of_count_and_budget() {
        let rows = || std::iter::repeat_n((Counter::default().cost(&" a".repeat(10)), 3), 100);
        assert_eq!(worst_fetch(rows(), 4, 1000), 12);
        assert_eq!(worst_fetch(rows(), 100, 50), 15);
    }
}
