//! A gather or a read as runs of bytes within cells, for stores that cannot XOR.

use std::ops::Range;

use crate::{Area, Gather, xor_into};

/// Bytes to fetch from one cell.
pub(super) struct Span<'a> {
    pub(super) area: &'a Area,
    pub(super) cell: u32,
    pub(super) bytes: Range<usize>,
    reply: usize,
    /// For each piece that is wanted, its start in the cell and in the reply.
    pieces: Vec<(usize, usize)>,
    piece_bytes: usize,
}

/// The spans to fetch, and the replies that they add up to, which start as zeros.
pub(super) type Plan<'a> = (Vec<Span<'a>>, Vec<Vec<u8>>);

/// Slots of one cell share a span if at most `gap_bytes` lie between them. This follows from the
/// request alone, so it shows nothing more than the request does.
pub(super) fn of_gathers<'a>(gathers: &[Gather<'a>], gap_bytes: usize) -> Plan<'a> {
    let mut spans = Vec::new();
    for (reply, gather) in gathers.iter().enumerate() {
        let (area, size) = (gather.area, gather.area.slot_bytes);
        let mut wanted = Vec::with_capacity(gather.slots.len());
        for (group, slots) in gather.each_group().enumerate() {
            let place = |&(cell, slot)| (cell, usize::from(slot) * size, group * size);
            wanted.extend(slots.iter().map(place));
        }
        wanted.sort_unstable();
        let runs =
            wanted.chunk_by(|a, b| a.0 == b.0 && (b.1 - a.1).saturating_sub(size) <= gap_bytes);
        spans.extend(runs.map(|run| Span {
            area,
            cell: run[0].0,
            bytes: run[0].1..run[run.len() - 1].1 + size,
            reply,
            pieces: run.iter().map(|&(_, from, to)| (from, to)).collect(),
            piece_bytes: size,
        }));
    }
    (spans, gathers.iter().map(|gather| vec![0; gather.reply_bytes()]).collect())
}

pub(super) fn of_cells<'a>(area: &'a Area, cells: &[u32]) -> Plan<'a> {
    let size = area.cell_bytes();
    let spans = cells.iter().enumerate().map(|(index, &cell)| Span {
        area,
        cell,
        bytes: 0..size,
        reply: 0,
        pieces: vec![(0, index * size)],
        piece_bytes: size,
    });
    (spans.collect(), vec![vec![0; cells.len() * size]])
}

impl Span<'_> {
    /// Adds what was fetched for this span to the `replies`, which must happen once.
    pub(super) fn absorb(
        &self,
        fetched: Option<&[u8]>,
        replies: &mut [Vec<u8>],
    ) -> Result<(), crate::Error> {
        let whole = fetched.filter(|fetched| fetched.len() == self.bytes.len());
        let fetched = whole.ok_or_else(|| self.area.missing())?;
        for &(from, to) in &self.pieces {
            let sum = &mut replies[self.reply][to..to + self.piece_bytes];
            xor_into(sum, &fetched[from - self.bytes.start..]);
        }
        Ok(())
    }
}
