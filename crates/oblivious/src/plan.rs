//! A request for slots, and what the engine secretly expects of its reply.

use crate::BlockId;
use crate::bucket::Bucket;

/// Slots to fetch, in groups. The store replies with the XOR of each group.
#[derive(Default)]
#[must_use = "the reply must be absorbed"]
pub struct Fetch {
    slots: Vec<(u32, u8)>,
    groups: Vec<u8>,
    /// Beside each of `slots`.
    probes: Vec<Probe>,
}

/// The secret half of one slot's request. A group has at most one block.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub(crate) bucket: u32,
    pub(crate) write: u32,
    pub(crate) slot: u8,
    pub(crate) block: Option<BlockId>,
}

impl Fetch {
    /// For the store: each slot's cell and its index there.
    pub fn slots(&self) -> &[(u32, u8)] {
        &self.slots
    }

    /// For the store: how many consecutive slots make each group.
    pub fn groups(&self) -> &[u8] {
        &self.groups
    }

    pub(crate) fn probe_groups(&self) -> impl Iterator<Item = &[Probe]> {
        let mut rest = &self.probes[..];
        self.groups.iter().filter_map(move |&count| rest.split_off(..usize::from(count)))
    }

    pub(crate) fn push(&mut self, id: u32, bucket: &Bucket, slot: u8, block: Option<BlockId>) {
        self.slots.push((bucket.cell, slot));
        self.probes.push(Probe { bucket: id, write: bucket.write, slot, block });
    }

    /// Makes a group of the last `count` slots, if there are any.
    pub(crate) fn group(&mut self, count: u8) {
        if count > 0 {
            self.groups.push(count);
        }
    }
}
