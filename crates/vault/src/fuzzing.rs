//! The journal's parsers behind their seals, where no outside input can otherwise reach.

use std::sync::LazyLock;

use veilrag_crypto::{Secret, Stream};
use veilrag_oblivious::{Builder, Cells};

use crate::journal::{State, entry_bytes};
use crate::shape::CHANGE_BYTES;
use crate::{RoundShape, Shape, TreeShape};

/// What comes before a change, in a checkpoint and in an entry.
const HEAD_BYTES: [usize; 2] = [8, 56];

/// A sound checkpoint, and a sound entry of width 2.
static SAMPLE: LazyLock<(Shape, [Vec<u8>; 2])> = LazyLock::new(|| {
    let shape = Shape {
        trees: vec![TreeShape { block_bytes: 1, blocks: 64, levels: 2 }],
        rounds: vec![RoundShape { tree: 0, blocks: 12, think_micros: 0 }],
        resident_bytes: 0,
    };
    let geometry = shape.geometries().next().expect("there is a tree");
    let mut builder = Builder::new(geometry, key(0), &mut Stream::new(&key(0)));
    builder.seal(0..geometry.subtrees(), &|_, _| (), &mut Cells::default());
    let state = State { orams: vec![builder.finish()], changes: Vec::new(), complete: 0 };
    let mut checkpoint = Vec::new();
    state.snapshot(&shape, &mut checkpoint).expect("the stash is within its limit");

    let mut entry = vec![0; HEAD_BYTES[1] + CHANGE_BYTES];
    entry.extend((0..24u32).flat_map(u32::to_le_bytes));
    entry.resize(2 * entry_bytes(&shape) - size_of::<u32>(), 0);
    entry.extend(2u32.to_le_bytes());
    (shape, [checkpoint, entry])
});

/// Lays `damage` by XOR over the sample, passing over its padding, and opens the result. Says
/// whether it was taken. It panics if a state that was taken cannot be used and stored again.
pub fn open_journal(damage: &[u8]) -> bool {
    let (shape, [checkpoint, entry]) = &*SAMPLE;
    let (mut checkpoint, mut entry) = (checkpoint.clone(), entry.clone());
    let (checkpoint_head, rest) = checkpoint.split_at_mut(HEAD_BYTES[0]);
    let snapshot = &mut rest[shape.changes_bytes()..];
    let (entry_head, rest) = entry.split_at_mut(HEAD_BYTES[1]);
    let (rounds, rest) = rest[CHANGE_BYTES..].split_at_mut(24 * 5);
    let width = rest.last_chunk_mut::<4>().expect("an entry ends with its width");
    let mut cuts = [0u8; 2];
    let fields = [&mut cuts[..], width, entry_head, rounds, checkpoint_head, snapshot];
    fields.into_iter().flatten().zip(damage).for_each(|(byte, flip)| *byte ^= flip);
    checkpoint.truncate(checkpoint.len() - usize::from(cuts[0]));
    entry.drain(..usize::from(cuts[1]) * 257);

    let Some(mut state) = State::restore(shape, key, &checkpoint) else { return false };
    // Enough reads to overdraw buckets, and to evict every path.
    if !(0..4).all(|_| state.replay(shape, &entry).is_some()) {
        return false;
    }
    let mut again = Vec::new();
    state.snapshot(shape, &mut again).expect("the stash has room for every block");
    assert!(State::restore(shape, key, &again).is_some());
    true
}

fn key(tree: usize) -> Secret {
    Secret::from_bytes([tree as u8; 32])
}

#[test]
fn a_damaged_journal_is_refused_or_gives_a_usable_state() {
    assert!(open_journal(&[]));
    let damaged = (0..1400).flat_map(|offset| [1, 0x80].map(|flip| (offset, flip)));
    let verdicts =
        damaged.map(|(offset, flip)| open_journal(&[vec![0; offset], vec![flip]].concat()));
    let taken = verdicts.filter(|&is_taken| is_taken).count();
    assert!((200..2000).contains(&taken), "{taken}");
}
