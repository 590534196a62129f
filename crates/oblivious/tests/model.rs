//! Holds the ORAM against a plain map, over a store that checks the protocol's rules.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use veilrag_crypto::{Entropy, Forged, Secret, Stream};
use veilrag_oblivious::{BUCKET_SLOTS, BlockId, Builder, Cells, Fetch, Geometry, Oram};

const BLOCK_BYTES: usize = 8;
const SLOT_BYTES: usize = BLOCK_BYTES + 16;

#[derive(Clone, Default)]
struct Server {
    cells: BTreeMap<u32, Vec<u8>>,
    spent: BTreeSet<(u32, u8)>,
}

impl Server {
    fn write(&mut self, written: &Cells) {
        for (&cell, bytes) in
            written.cells.iter().zip(written.bytes.chunks(BUCKET_SLOTS * SLOT_BYTES))
        {
            self.cells.insert(cell, bytes.to_vec());
            for slot in 0..BUCKET_SLOTS as u8 {
                self.spent.remove(&(cell, slot));
            }
        }
    }

    fn answer(&mut self, fetch: &Fetch) -> Vec<u8> {
        let mut slots = fetch.slots().iter();
        let mut reply = vec![0; fetch.groups().len() * SLOT_BYTES];
        for (sum, &count) in reply.chunks_mut(SLOT_BYTES).zip(fetch.groups()) {
            for &(cell, slot) in slots.by_ref().take(count.into()) {
                assert!(self.spent.insert((cell, slot)), "a slot was asked for twice");
                let sealed = &self.cells[&cell][usize::from(slot) * SLOT_BYTES..];
                sum.iter_mut().zip(sealed).for_each(|(sum, byte)| *sum ^= byte);
            }
        }
        reply
    }

    /// Every block, as a rebuild would read it.
    fn sweep(&self, oram: &Oram) -> Result<BTreeMap<BlockId, Vec<u8>>, Forged> {
        let all = 0..oram.geometry().subtrees();
        let cells = oram.sweep(all.clone());
        let mut reply: Vec<u8> = cells.iter().flat_map(|cell| self.cells[cell].clone()).collect();
        let mut blocks = BTreeMap::new();
        oram.absorb_sweep(all, &mut reply, &mut |block, contents| {
            assert!(blocks.insert(block, contents.to_vec()).is_none(), "a block lies twice");
        })?;
        Ok(blocks)
    }
}

fn key() -> Secret {
    Secret::from_bytes([1; 32])
}

/// An ORAM in which each block holds its own number.
fn build(geometry: Geometry, stream: &mut Stream) -> (Oram, Server) {
    let (mut builder, mut server) = (Builder::new(geometry, key(), stream), Server::default());
    let source = |block, out: &mut [u8]| out.copy_from_slice(&u64::from(block).to_le_bytes());
    for subtree in 0..geometry.subtrees() {
        let mut cells = Cells::default();
        builder.seal(subtree..subtree + 1, &source, &mut cells);
        server.write(&cells);
    }
    (builder.finish(), server)
}

fn evict(oram: &mut Oram, server: &mut Server, stream: &mut Stream) {
    let fetch = oram.drain(stream);
    oram.absorb(&fetch, &mut server.answer(&fetch)).unwrap();
    let mut cells = Cells::default();
    oram.refill(stream, &mut cells);
    server.write(&cells);
}

fn snapshot(oram: &Oram) -> Vec<u8> {
    let mut bytes = Vec::new();
    oram.snapshot(&mut bytes).unwrap();
    assert_eq!(bytes.len(), oram.geometry().snapshot_bytes());
    bytes
}

/// A block to read, and perhaps a value to write. Half come from a few blocks, to repeat often.
fn step() -> impl Strategy<Value = (u32, Option<u64>)> {
    (prop_oneof![0..8u32, any::<u32>()], any::<Option<u64>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reads_replays_and_sweeps_agree_with_a_plain_map(
        seed in any::<[u8; 32]>(),
        blocks in 1..3000u32,
        levels in 0..=6u8,
        count in 20..200u32,
        transactions in prop::collection::vec(
            prop::array::uniform2(prop::collection::vec(step(), 0..20)), 1..40),
    ) {
        let mut entropy = Stream::new(&Secret::from_bytes(seed));
        let geometry = Geometry::new(BLOCK_BYTES, blocks, levels, 2 * count);
        let (mut oram, mut server) = build(geometry, &mut entropy);
        let mut model: BTreeMap<_, _> =
            (0..geometry.blocks()).map(|id| (id, u64::from(id).to_le_bytes().to_vec())).collect();

        for rounds in transactions {
            let (before, committed) = (snapshot(&oram), model.clone());
            let seed = entropy.secret();
            let mut stream = Stream::new(&seed);
            let mut batches = Vec::new();
            for steps in rounds {
                let wanted: Vec<_> = steps.iter().map(|step| step.0 % geometry.blocks()).collect();
                let batch = oram.pad(&wanted, count, &mut entropy).unwrap();
                let fetch = oram.read(&batch, &mut stream);
                oram.absorb(&fetch, &mut server.answer(&fetch)).unwrap();
                for (&block, (_, value)) in wanted.iter().zip(steps) {
                    prop_assert_eq!(oram.block(block), &model[&block][..]);
                    if let Some(value) = value {
                        oram.replace(block, &value.to_le_bytes());
                        model.insert(block, value.to_le_bytes().to_vec());
                    }
                }
                batches.push(batch);
            }
            evict(&mut oram, &mut server, &mut stream);

            // The eviction left the last commit whole, and the journal leads on from there.
            let mut replica = Oram::restore(geometry, key(), &before).unwrap();
            prop_assert_eq!(server.sweep(&replica), Ok(committed));
            let mut stream = Stream::new(&seed);
            for batch in batches {
                let contents: Vec<u8> = batch.iter().flat_map(|id| model[id].clone()).collect();
                replica.replay_read(&batch, &contents, &mut stream).unwrap();
            }
            let _ = replica.drain(&mut stream);
            replica.replay_refill(&mut stream);
            prop_assert!(snapshot(&replica) == snapshot(&oram));
        }
        prop_assert_eq!(server.sweep(&oram), Ok(model));
    }
}

#[test]
fn a_change_to_any_group_fails_whether_it_was_real_or_not() {
    let mut stream = Stream::new(&key());
    let (mut oram, mut server) = build(Geometry::new(BLOCK_BYTES, 2000, 5, 60), &mut stream);
    let batch = oram.pad(&[], 60, &mut stream).unwrap();
    // The second read finds its blocks in the stash, so it asks for dummies alone.
    for step in 0..3 {
        let fetch = if step < 2 { oram.read(&batch, &mut stream) } else { oram.drain(&mut stream) };
        let mut reply = server.answer(&fetch);
        for group in 0..fetch.groups().len() {
            let mut altered = reply.clone();
            altered[group * SLOT_BYTES + group % SLOT_BYTES] ^= 1 << (group % 8);
            assert_eq!(oram.absorb(&fetch, &mut altered), Err(Forged));
        }
        assert_eq!(oram.absorb(&fetch, &mut reply.clone()[SLOT_BYTES..]), Err(Forged));
        assert_eq!(oram.absorb(&fetch, &mut reply), Ok(()));
    }
}

#[test]
fn stale_and_moved_slots_are_refused() {
    let mut stream = Stream::new(&key());
    let (mut oram, mut server) = build(Geometry::new(BLOCK_BYTES, 512, 5, 46), &mut stream);
    let root = |oram: &Oram| oram.sweep(0..1)[0];
    let old_root = server.cells[&root(&oram)].clone();
    let fetch = oram.read(&[1], &mut stream);
    oram.absorb(&fetch, &mut server.answer(&fetch)).unwrap();
    evict(&mut oram, &mut server, &mut stream);
    assert!(server.sweep(&oram).is_ok());

    let sibling = server.cells[&oram.sweep(0..1)[1]].clone();
    let mut rotated = server.cells[&root(&oram)].clone();
    rotated.rotate_left(SLOT_BYTES);
    for wrong in [old_root, sibling, rotated] {
        let mut lying = server.clone();
        lying.cells.insert(root(&oram), wrong);
        assert_eq!(lying.sweep(&oram), Err(Forged));

        let mut copy = Oram::restore(oram.geometry(), key(), &snapshot(&oram)).unwrap();
        let fetch = copy.read(&[7], &mut stream);
        assert_eq!(copy.absorb(&fetch, &mut lying.answer(&fetch)), Err(Forged));
    }
}

#[test]
fn a_batch_never_drops_a_wanted_block() {
    let mut stream = Stream::new(&key());
    let (oram, _) = build(Geometry::new(BLOCK_BYTES, 512, 5, 3), &mut stream);
    assert_eq!(oram.pad(&[5, 5, 6, 7, 6], 3, &mut stream), Some(vec![5, 6, 7]));
    assert_eq!(oram.pad(&[5, 6, 7, 8], 3, &mut stream), None);
}
