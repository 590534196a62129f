//! Every choice of a run, drawn from its seed.

use veilrag::parts::crypto::{Secret, Stream};

pub struct Dice(Stream);

impl Dice {
    /// Each `purpose` has its own stream, so that threads never race for a draw.
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(stream(seed, purpose))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.below(bound as u32) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn pick_any<T>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        let mut items = Vec::from_iter(items);
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }
}

pub fn stream(seed: u64, purpose: &str) -> Stream {
    Stream::new(&Secret::from_bytes([0; 32]).authenticate(format!("{seed} {purpose}").as_bytes()))
}
