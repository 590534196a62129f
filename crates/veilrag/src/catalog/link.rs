//! The tie between a record and one of its source chunks.

use serde::{Deserialize, Serialize};
use veilrag_graph::{CITED_SOURCES, ChunkId, Role, Sources};

const TIER_BITS: u32 = 3;
const IMPORTED: u32 = 0;
const LEAST_SALIENT: u32 = 6;
const FURTHER: u32 = 7;

/// A chunk, and a tier that says what it is to the record.
///
/// A record's links are in tier order: its imported sources as they came, its extracted ones by
/// salience and then by chunk id, and last the imported ones that retrieval does not follow. So
/// the fragments that shape its text are known without reading any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Link(u32);

impl Link {
    /// The most chunks that links can name.
    pub(crate) const MAX_CHUNKS: usize = 1 << (u32::BITS - TIER_BITS);

    pub(crate) fn imported(chunk: ChunkId) -> Self {
        Self(chunk << TIER_BITS | IMPORTED)
    }

    pub(crate) fn extracted(chunk: ChunkId, salience: u8) -> Self {
        Self(chunk << TIER_BITS | (LEAST_SALIENT - u32::from(salience) / 51))
    }

    pub(crate) fn further(chunk: ChunkId) -> Self {
        Self(chunk << TIER_BITS | FURTHER)
    }

    pub(crate) fn chunk(self) -> ChunkId {
        self.0 >> TIER_BITS
    }

    /// Only extraction says how much a chunk has to do with an entity.
    pub(crate) fn role(self) -> Role {
        if self.tier() == 1 { Role::Title } else { Role::Passing }
    }

    pub(crate) fn tier(self) -> u32 {
        self.0 & ((1 << TIER_BITS) - 1)
    }
}

/// A record's links, by kind.
pub(crate) struct Tiers<'a> {
    pub(crate) imported: &'a [Link],
    pub(crate) extracted: &'a [Link],
}

impl<'a> Tiers<'a> {
    pub(crate) fn of(links: &'a [Link]) -> Self {
        let (imported, rest) = links.split_at(links.partition_point(|l| l.tier() == IMPORTED));
        Self { imported, extracted: &rest[..rest.partition_point(|l| l.tier() < FURTHER)] }
    }

    /// How many of the links, from the first, retrieval follows.
    pub(crate) fn cited(&self) -> usize {
        self.imported.len() + self.extracted.len().min(CITED_SOURCES)
    }
}

pub(crate) fn chunks(links: &[Link]) -> Vec<ChunkId> {
    links.iter().map(|link| link.chunk()).collect()
}

pub(crate) fn sources(links: &[Link]) -> Sources {
    let tiers = Tiers::of(links);
    Sources { chunks: chunks(&links[..tiers.cited()]), extracted: tiers.extracted.len() as u32 }
}
