//! An index: building it and scanning it.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Zeroable;
use half::f16;
use rayon::prelude::*;

use crate::centre::Centre;
use crate::encode::Encoder;
use crate::layout::{LANES, Layout, Line, Precision};
use crate::probe::Probe;
use crate::shortlist::Shortlist;
use crate::space::Space;

/// A thread claims this much of a scan at a time: some microseconds of work.
const STRIPE_BYTES: usize = 256 << 10;
/// With less than this to scan, a further thread costs more to wake than it saves.
const BYTES_PER_THREAD: usize = 1 << 20;

/// The codes of a list of vectors, which are known by their row in that list.
pub struct Codes {
    pub(crate) layout: Layout,
    pub(crate) space: Space,
    pub(crate) lines: Vec<Line>,
}

impl Codes {
    /// Encodes unit vectors. A row that is `None` keeps its number and is never returned.
    ///
    /// # Panics
    ///
    /// If `dimension` is not from 1 to [`MAX_DIMENSION`](crate::MAX_DIMENSION), or a row has
    /// another length or is not finite.
    pub fn build(
        rows: &[Option<&[f16]>],
        dimension: usize,
        precision: Precision,
        seed: [u8; 32],
    ) -> Self {
        let mut centre = Centre::new(dimension);
        rows.iter().flatten().for_each(|row| centre.add(row));
        let mut codes = Self::empty(&centre, precision, seed);
        let mut encoded =
            codes.encode(&rows.iter().flatten().copied().collect::<Vec<_>>()).into_iter();
        for (row, vector) in (0..).zip(rows) {
            codes.set(row, vector.and_then(|_| encoded.next()).as_deref());
        }
        codes
    }

    /// An index with no rows yet, for vectors that lie round `centre`.
    ///
    /// # Panics
    ///
    /// As [`Codes::build`].
    pub fn empty(centre: &Centre, precision: Precision, seed: [u8; 32]) -> Self {
        let axis = centre.axis();
        let layout = Layout::new(0, axis.len(), precision);
        assert!(layout.is_valid(), "an index cannot have {layout:?}");
        Self { layout, space: Space::new(layout, axis, seed), lines: Vec::new() }
    }

    /// The code that each unit vector has in this index, for [`Codes::set`].
    pub fn encode(&self, vectors: &[&[f16]]) -> Vec<Vec<u8>> {
        let new_encoder = || Encoder::new(&self.space, self.layout);
        let blocks = vectors.par_chunks(LANES).map_init(new_encoder, |encoder, vectors| {
            let mut block = vec![Line::zeroed(); self.layout.lines_per_block()];
            encoder.encode(vectors, &mut block);
            let code =
                |lane| block.iter().map(|line| line.0[lane]).collect::<Vec<_>>().into_flattened();
            (0..vectors.len()).map(code).collect::<Vec<_>>()
        });
        blocks.flatten_iter().collect()
    }

    /// Gives `row` a code, or with `None` wipes the one that it has. The index grows as needed.
    pub fn set(&mut self, row: u32, code: Option<&[u8]>) {
        let (row, block_lines) = (row as usize, self.layout.lines_per_block());
        self.layout.rows = self.layout.rows.max(row + 1);
        while self.lines.len() < self.layout.lines() {
            self.lines.push(Line::from_floats([f32::NAN; LANES]));
            self.lines.resize(self.lines.len() + block_lines - 1, Line::zeroed());
        }
        let absent = f32::NAN.to_le_bytes();
        let mut words = code.unwrap_or(&absent).as_chunks().0.iter();
        for line in &mut self.lines[row / LANES * block_lines..][..block_lines] {
            line.0[row % LANES] = words.next().copied().unwrap_or_default();
        }
    }

    /// The `count` visible rows with the highest estimates: best first, and ties by lower row.
    ///
    /// `visible` is asked only about rows that would enter the best found so far by their thread.
    /// A query that is not finite finds nothing.
    ///
    /// # Panics
    ///
    /// If the query has the wrong dimension.
    pub fn nearest(
        &self,
        query: &[f32],
        count: usize,
        visible: impl Fn(u32) -> bool + Sync,
    ) -> Vec<u32> {
        let probe = Probe::new(query, &self.space, self.layout);
        let next_stripe = AtomicUsize::new(0);
        let scan = |best: &mut Shortlist| self.scan(&probe, &next_stripe, &visible, best);

        let mut own = Shortlist::new(count);
        let mut others: Vec<_> = (1..self.threads()).map(|_| Shortlist::new(count)).collect();
        if others.is_empty() {
            scan(&mut own);
        } else {
            // The caller scans too, so the work starts before any other thread has woken.
            rayon::in_place_scope(|scope| {
                for best in &mut others {
                    scope.spawn(|_| scan(best));
                }
                scan(&mut own);
            });
        }
        own.merge(others)
    }

    /// Every row's estimated cosine with a unit query; minus infinity for a row with no vector.
    ///
    /// # Panics
    ///
    /// If the query has the wrong dimension.
    pub fn cosines(&self, query: &[f32]) -> Vec<f32> {
        let probe = Probe::new(query, &self.space, self.layout);
        // `max` prefers any number to the NaN of a row with no vector.
        let estimate = |block| probe.estimates(block).map(|cosine| cosine.max(f32::NEG_INFINITY));
        let block_lines = self.layout.lines_per_block();
        let blocks: Vec<_> = if self.threads() > 1 {
            let blocks = self.lines.par_chunks_exact(block_lines);
            blocks.with_min_len(self.blocks_per_stripe()).map(estimate).collect()
        } else {
            self.lines.chunks_exact(block_lines).map(estimate).collect()
        };
        let mut cosines = blocks.into_flattened();
        cosines.truncate(self.layout.rows);
        cosines
    }

    /// The seed that it was made with.
    pub fn seed(&self) -> [u8; 32] {
        self.space.seed
    }

    /// The memory that the index holds.
    pub fn resident_bytes(&self) -> usize {
        size_of::<Self>() + self.space.resident_bytes() + size_of_val(&self.lines[..])
    }

    /// Claims stripes, in rising order, until none is left.
    fn scan(
        &self,
        probe: &Probe,
        next_stripe: &AtomicUsize,
        visible: &impl Fn(u32) -> bool,
        best: &mut Shortlist,
    ) {
        let stripe_blocks = self.blocks_per_stripe();
        loop {
            let first = next_stripe.fetch_add(1, Ordering::Relaxed) * stripe_blocks;
            if first * LANES >= self.layout.rows {
                return;
            }
            let blocks = self.lines.chunks_exact(self.layout.lines_per_block()).enumerate();
            for (index, block) in blocks.skip(first).take(stripe_blocks) {
                let scores = probe.estimates(block);
                // Without short-circuiting this is one vector comparison, and few blocks pass it.
                if !scores.iter().fold(false, |any, score| any | best.admits(*score)) {
                    continue;
                }
                for (row, score) in (index * LANES..self.layout.rows).zip(scores) {
                    if best.admits(score) && visible(row as u32) {
                        best.insert(row as u32, score);
                    }
                }
            }
        }
    }

    fn blocks_per_stripe(&self) -> usize {
        STRIPE_BYTES.div_ceil(self.layout.lines_per_block() * size_of::<Line>())
    }

    fn threads(&self) -> usize {
        match size_of_val(&self.lines[..]) / BYTES_PER_THREAD {
            0 | 1 => 1,
            useful => useful.min(rayon::current_num_threads()),
        }
    }
}

/// Shows the sizes alone: codes, centre and seed are secrets.
impl fmt::Debug for Codes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Codes").field("layout", &self.layout).finish_non_exhaustive()
    }
}
