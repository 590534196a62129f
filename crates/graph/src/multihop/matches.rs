//! Which chunks have which of a question's words.

use super::{Holders, Leads, Term, Web};
use crate::{ChunkId, EntityId, keep_best};

/// A word with more chunks than this says too little to be worth the time.
const MAX_HOLDERS: usize = 20_000;
/// So many chunks are seeds for their words alone.
const WORDED_CHUNKS: usize = 32;
/// And so many for each exact term.
const EXACT_CHUNKS: usize = 2;

/// How little an embedder is likely to make of a word. Any but a plain one is an exact term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oddity {
    /// An everyday word.
    Plain,
    /// Many ordinary words are this, so only multihop insists on them.
    Uncommon,
    /// A code, or a very rare word. Mix departs from LightRAG for these.
    Strange,
}

/// What a question says, as integers.
#[derive(Clone, Debug, Default)]
pub struct Cues {
    /// Its words.
    pub words: Vec<(Term, Oddity)>,
    /// The entities that it names.
    pub entities: Vec<EntityId>,
}

/// Some of a question's words, a bit for each.
pub(super) type Words = u32;

/// A question's words in a [`Web`]. Only making this takes time that grows with the vault.
pub struct Matches {
    pub(super) entities: Vec<EntityId>,
    /// The rarest of its words that any chunk has, rarest first, each with its rarity.
    pub(super) words: Vec<(Term, f32)>,
    pub(super) total_rarity: f32,
    /// For each chunk.
    pub(super) held: Vec<Words>,
    /// The chunks with the most of them.
    pub(super) worded: Vec<ChunkId>,
    pub(super) exact: Vec<Holders>,
}

impl Matches {
    /// Looks up `cues`.
    pub fn new(web: &Web, Cues { words, entities }: Cues) -> Self {
        let mut seen = rustc_hash::FxHashSet::default();
        let found =
            words.iter().map(|&(term, oddity)| (term.word(), oddity, web.holders(term.word())));
        let is_telling = |(word, _, holders): &(Term, Oddity, &[ChunkId])| {
            (1..=MAX_HOLDERS).contains(&holders.len()) && seen.insert(*word)
        };
        let mut found = Vec::from_iter(found.filter(is_telling));
        found.sort_by_key(|(.., holders)| holders.len());
        found.truncate(Words::BITS as usize);

        let (mut held, mut touched) = (vec![0; web.rows], Vec::new());
        for (bit, (.., holders)) in found.iter().enumerate() {
            for &chunk in *holders {
                touched.extend((held[chunk as usize] == 0).then_some(chunk));
                held[chunk as usize] |= 1 << bit;
            }
        }
        let words = Vec::from_iter(found.iter().map(|it| (it.0, web.rarity(it.2.len()))));
        let total_rarity = words.iter().map(|&(_, rarity)| rarity).sum();
        let mut matches =
            Self { entities, words, total_rarity, held, worded: Vec::new(), exact: Vec::new() };
        matches.worded = matches.best(&touched, WORDED_CHUNKS);
        let holders = |&(_, oddity, all): &(Term, Oddity, &[ChunkId])| Holders {
            oddity,
            all: all.to_vec(),
            best: matches.best(all, EXACT_CHUNKS),
        };
        matches.exact = found.iter().filter(|it| it.1 != Oddity::Plain).map(holders).collect();
        matches
    }

    /// What its exact terms lead to, with no propagation.
    pub fn leads(&self) -> Leads {
        Leads { hops: Vec::new(), exact: self.exact.clone() }
    }

    /// The rarities of `words`, added up.
    pub(super) fn worth(&self, mut words: Words) -> f32 {
        let mut sum = 0.0;
        while words != 0 {
            sum += self.words[words.trailing_zeros() as usize].1;
            words &= words - 1;
        }
        sum
    }

    fn best(&self, chunks: &[ChunkId], count: usize) -> Vec<ChunkId> {
        let scored = chunks.iter().map(|&chunk| (self.worth(self.held[chunk as usize]), chunk));
        let mut scored = Vec::from_iter(scored);
        keep_best(&mut scored, count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        scored.into_iter().map(|(_, chunk)| chunk).collect()
    }
}
