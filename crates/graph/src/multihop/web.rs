//! Who has which words and names. All its counts are of the chunks that it was given, so a hidden
//! chunk has no weight in it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{ChunkId, EntityId, Lists};

/// A title is listed under so many of its words. The rarest is often a middle name, which others
/// leave out.
const ANCHORS: usize = 2;

/// A hash of a word, and whether it is in its chunk's title.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Term(#[serde(with = "postcard::fixint::le")] u32);

/// What an entity is to a chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The chunk names it.
    #[default]
    Passing,
    /// It opens a document of that title.
    Title,
}

/// Chunks, their words and their entities, indexed both ways.
pub struct Web {
    pub(super) rows: usize,
    chunk_count: usize,
    holders: Postings,
    /// Each title, under its rarest words.
    pub(super) titled: Postings,
    /// The words of each chunk's title, with their rarity.
    pub(super) titles: Lists<(Term, f32)>,
    pub(super) entities_of: Lists<(EntityId, Role)>,
    pub(super) chunks_of: Lists<(ChunkId, Role)>,
}

/// The chunks that are listed under each term, in row order.
#[derive(Default)]
pub(super) struct Postings {
    terms: Vec<Term>,
    chunks: Lists<ChunkId>,
}

impl Term {
    /// `hash` must be uniform.
    pub fn new(hash: u64, is_in_title: bool) -> Self {
        Self((hash as u32) << 1 | u32::from(!is_in_title))
    }

    /// A chunk's terms as it keeps them: in order, and each once.
    pub fn set(mut terms: Vec<Self>) -> Box<[Self]> {
        terms.sort_unstable();
        terms.dedup_by_key(|term| term.word());
        terms.into()
    }

    pub(super) fn word(self) -> Self {
        Self(self.0 | 1)
    }
}

impl Web {
    /// From each chunk's [set](Term::set) of terms, by rising row, and the ties between them and
    /// entities with rows below `entities`. A `whole` web, which has at least these chunks, saves
    /// most of the work.
    pub fn new(
        chunks: &[(ChunkId, &[Term])],
        entities: usize,
        ties: &[(EntityId, ChunkId, Role)],
        whole: Option<&Self>,
    ) -> Self {
        let rows = chunks.last().map_or(0, |&(row, _)| row as usize + 1);
        let mut web = Self {
            rows,
            chunk_count: chunks.len(),
            holders: whole
                .map_or_else(|| Postings::of(chunks), |it| it.holders.within(it.rows, chunks)),
            titled: Postings::default(),
            titles: Lists::default(),
            entities_of: Lists::grouped(
                rows,
                ties.iter().map(|&(it, row, role)| (row, (it, role))),
            ),
            chunks_of: Lists::grouped(
                entities,
                ties.iter().map(|&(it, row, role)| (it, (row, role))),
            ),
        };
        let mut words = Vec::new();
        for &(row, terms) in chunks {
            let title = terms.iter().filter(|&&term| term != term.word()).map(|term| term.word());
            words.extend(title.map(|word| (row, (word, web.rarity(web.holders(word).len())))));
        }
        web.titles = Lists::grouped(rows, words.iter().copied());
        let anchor = |(row, title): (ChunkId, &[(Term, f32)])| {
            let mut words = title.to_vec();
            words.sort_by(|a, b| b.1.total_cmp(&a.1));
            // Ties stay, or the hashes' key would decide.
            let least = words.get(ANCHORS - 1).map_or(0.0, |&(_, rarity)| rarity);
            let anchors = words.into_iter().filter(move |&(_, rarity)| rarity >= least);
            anchors.map(move |(word, _)| Postings::pair(word, row))
        };
        web.titled = Postings::new((0..).zip(web.titles.iter()).flat_map(anchor).collect());
        web
    }

    pub(super) fn holders(&self, word: Term) -> &[ChunkId] {
        self.holders.get(word)
    }

    /// Inverse document frequency: one for what a single chunk has, and near zero for what all do.
    pub(super) fn rarity(&self, holders: usize) -> f32 {
        let all = (self.chunk_count + 1) as f32;
        (all / holders.max(1) as f32).ln() / all.ln()
    }
}

impl Postings {
    fn pair(term: Term, row: ChunkId) -> u64 {
        u64::from(term.0) << u32::BITS | u64::from(row)
    }

    fn of(chunks: &[(ChunkId, &[Term])]) -> Self {
        let mut pairs = Vec::with_capacity(chunks.iter().map(|(_, terms)| terms.len()).sum());
        for &(row, terms) in chunks {
            pairs.extend(terms.iter().map(|term| Self::pair(term.word(), row)));
        }
        Self::new(pairs)
    }

    /// Only `chunks`, of all its `rows`.
    fn within(&self, rows: usize, chunks: &[(ChunkId, &[Term])]) -> Self {
        let (mut is_kept, mut kept) = (vec![false; rows], Lists::default());
        chunks.iter().for_each(|&(row, _)| is_kept[row as usize] = true);
        for list in self.chunks.iter() {
            kept.push(list.iter().copied().filter(|&row| is_kept[row as usize]));
        }
        Self { terms: self.terms.clone(), chunks: kept }
    }

    fn new(mut pairs: Vec<u64>) -> Self {
        pairs.par_sort_unstable();
        let (mut postings, term) = (Self::default(), |pair: u64| Term((pair >> u32::BITS) as u32));
        for run in pairs.chunk_by(|&a, &b| term(a) == term(b)) {
            postings.terms.push(term(run[0]));
            postings.chunks.push(run.iter().map(|&pair| pair as ChunkId));
        }
        postings
    }

    pub(super) fn get(&self, word: Term) -> &[ChunkId] {
        self.terms.binary_search(&word).map_or(&[], |at| self.chunks.get(at as u32))
    }
}
