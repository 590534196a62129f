//! The best few of many.

use std::cmp::Ordering;

/// Leaves the first `count` of `items` in `order`, which must have no ties, sorting only those.
pub fn keep_best<T>(items: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering) {
    if items.len() > count {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
}
