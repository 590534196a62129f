//! Randomness: fresh from the system, or stretched from a seed.

use zeroize::Zeroizing;

use crate::{Cipher, Label, Place, Secret, TAG_BYTES, WriteId};

/// A source of fresh secrets.
pub trait Entropy: Send + Sync {
    /// A secret that was never given before.
    fn secret(&mut self) -> Secret;
}

/// The system's generator.
#[derive(Clone, Copy, Debug)]
pub struct SystemEntropy;

impl Entropy for SystemEntropy {
    fn secret(&mut self) -> Secret {
        let mut bytes = Zeroizing::new([0; 32]);
        aws_lc_rs::rand::fill(&mut *bytes).expect("the system has a random generator");
        Secret::from_bytes(*bytes)
    }
}

const REFILL_BYTES: usize = 4096;

/// The AES keystream of a seed. The journal replays transactions from their seeds, so what each
/// method draws is part of the stored format.
pub struct Stream {
    cipher: Cipher,
    refills: u64,
    buffer: Zeroizing<Vec<u8>>,
    used: usize,
}

impl Stream {
    /// The stream that `seed` determines.
    pub fn new(seed: &Secret) -> Self {
        Self {
            cipher: Cipher::new(&seed.derive(Label::Stream, &[])),
            refills: 0,
            buffer: Zeroizing::new(vec![0; REFILL_BYTES + TAG_BYTES]),
            used: REFILL_BYTES,
        }
    }

    /// A number in `0..bound`, exactly uniform.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        assert!(bound > 0, "no number is below zero");
        loop {
            // The high word is uniform once the 2^32 mod bound smallest low words are redrawn.
            let product = u64::from(u32::from_le_bytes(self.take())) * u64::from(bound);
            let low = product as u32;
            if low >= bound || low >= bound.wrapping_neg() % bound {
                return (product >> 32) as u32;
            }
        }
    }

    /// The id for a new write.
    pub fn write_id(&mut self) -> WriteId {
        self.take()
    }

    #[inline]
    fn take<const BYTES: usize>(&mut self) -> [u8; BYTES] {
        if self.used + BYTES > REFILL_BYTES {
            self.refill();
        }
        self.used += BYTES;
        *self.buffer[..self.used].last_chunk().expect("that many bytes were just counted")
    }

    #[cold]
    fn refill(&mut self) {
        self.cipher.seal(Place(self.refills, 0), &[0; REFILL_BYTES], &mut self.buffer);
        self.refills += 1;
        self.used = 0;
    }
}

/// For simulations, where one seed must reproduce a whole run.
impl Entropy for Stream {
    fn secret(&mut self) -> Secret {
        Secret::from_bytes(self.take())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_that_does_not_divide_the_word_is_still_uniform() {
        // Without the redraw, multiples of three would come half of the time, not a third.
        let mut stream = Stream::new(&Secret::from_bytes([1; 32]));
        let hits = (0..30_000).filter(|_| stream.below(3 << 30).is_multiple_of(3)).count();
        assert!((9_600..10_400).contains(&hits), "{hits}");
    }

    #[test]
    fn a_seed_fixes_the_stream_and_the_stream_does_not_repeat() {
        let draw = |seed| {
            let mut stream = Stream::new(&Secret::from_bytes([seed; 32]));
            (0..1000).map(|_| stream.write_id()).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(draw(1), draw(1));
        assert_eq!(draw(1).union(&draw(2)).count(), 2000);
    }
}
