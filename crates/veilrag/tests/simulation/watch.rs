//! Looks for repeats in what the store is sent, whether or not the request then succeeds.

use rustc_hash::{FxHashMap, FxHashSet};
use veilrag::parts::crypto::TAG_BYTES;
use veilrag::parts::store::{Gather, Put};
use veilrag::parts::vault::AnchorState;
use veilrag_index::compass::NEIGHBOUR_BYTES;

use crate::disk::Image;
use crate::report::{Report, Violation};

/// Two rounds and one eviction, and those of the transaction that overlaps its commit.
const GATHERS_PER_COMMIT: usize = 6;
/// Compass reads vectors in this many rounds, which count as one.
const WALKING_ROUNDS: usize = 7;
/// Journal entries and checkpoints have runs of padding far longer than this.
const SAMPLE_SPACING_BYTES: usize = 1024;

#[derive(Default)]
pub struct Watch {
    samples: FxHashSet<u128>,
    /// For each version of a cell, a bit for each slot that was asked for.
    asked: FxHashMap<u64, u128>,
    /// For each commit, the engine that gathered from it, and how often.
    readers: FxHashMap<String, (usize, usize)>,
}

impl Watch {
    /// Dummies and padding are zeros, so a key and nonce used again give the same bytes again.
    pub fn write(&mut self, put: &Put<'_>, report: &mut Report) {
        for slot in put.bytes.chunks(put.area.slot_bytes) {
            let pieces = slot[..slot.len() - TAG_BYTES].chunks(SAMPLE_SPACING_BYTES);
            for sample in pieces.filter_map(<[u8]>::last_chunk) {
                let sample = u128::from_le_bytes(*sample);
                report.ciphertext_digest ^= sample;
                if !self.samples.insert(sample) {
                    report.violate(Violation::NonceReused, &put.area.name);
                }
            }
        }
    }

    /// `state` is the commit that `engine` works from.
    pub fn gather(
        &mut self,
        (engine, state): (usize, &AnchorState),
        gathers: &[Gather<'_>],
        image: &Image,
        report: &mut Report,
    ) {
        if gathers.iter().all(|gather| gather.slots.is_empty()) {
            return;
        }
        let commit = serde_json::to_value(state).unwrap()["head"].to_string();
        let (reader, count) = self.readers.entry(commit).or_insert((engine, 0));
        // A scan's vectors are too short here to have room for neighbours.
        let is_walking = matches!(gathers, [Gather { area, .. }]
            if area.name.ends_with("tree-0") && area.slot_bytes > NEIGHBOUR_BYTES);
        *count += if is_walking { 1 } else { WALKING_ROUNDS };
        if *reader != engine || *count > GATHERS_PER_COMMIT * WALKING_ROUNDS {
            report.violate(Violation::StateReadTwice, format!("engines {reader} and {engine}"));
        }
        for Gather { area, slots, .. } in gathers {
            for &(index, slot) in *slots {
                let Some(cell) = image.cell(&area.name, index) else { continue };
                let asked = self.asked.entry(cell.version).or_default();
                if *asked >> slot & 1 == 1 {
                    report.violate(Violation::SlotReadTwice, &area.name);
                }
                *asked |= 1 << slot;
            }
        }
    }
}
