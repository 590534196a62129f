//! A change to a list.

use serde::{Deserialize, Serialize};

/// A new list, told as the stretch in which it differs from the old one. One more source for a
/// hub is then a few bytes of journal.
#[derive(Serialize, Deserialize)]
pub(crate) struct Splice<T> {
    head: usize,
    tail: usize,
    middle: Vec<T>,
}

impl<T: Copy + PartialEq> Splice<T> {
    pub(crate) fn between(old: &[T], new: &[T]) -> Self {
        let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let rests = old[head..].iter().rev().zip(new[head..].iter().rev());
        let tail = rests.take_while(|(a, b)| a == b).count();
        Self { head, tail, middle: new[head..new.len() - tail].to_vec() }
    }

    pub(crate) fn apply(&self, old: &[T]) -> Vec<T> {
        [&old[..self.head], &self.middle, &old[old.len() - self.tail..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_splice_gives_the_new_list_back() {
        let lists: [&[u8]; 6] = [&[], &[1], &[1, 1], &[1, 2, 1], &[1, 2, 3], &[3, 2, 1, 1]];
        for (old, new) in lists.iter().flat_map(|old| lists.map(|new| (old, new))) {
            assert_eq!(Splice::between(old, new).apply(old), new);
        }
        assert_eq!(Splice::between(&[1, 2, 4], &[1, 2, 3, 4]).middle, [3]);
    }
}
