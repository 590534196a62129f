//! XorMM (Wang and others, CCS 2022): lists under numbered labels, whose lengths the store cannot
//! tell.
//!
//! A list is cut into pages. Page `j` of a label, sealed, is the XOR of three cells, one in each
//! third of the table. A lookup asks for as many pages as the longest list has, and those past the
//! list's end are noise. The same label always asks for the same cells.
//!
//! Noise cannot be opened, so a store that spoiled one page could learn from the reader's failure
//! whether the list reaches it. So each cell also ends in a GMAC. Those add up under XOR, which
//! lets the reader verify every page of a reply alike.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use veilrag_crypto::{Cipher, Forged, Label, Place, Secret, TAG_BYTES};

/// A list starts with its length.
const LENGTH_BYTES: usize = size_of::<u32>();

/// The dimensions of a multi-map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapShape {
    /// How much of a list a page holds.
    pub page_bytes: u32,
    /// The pages of the longest list.
    pub pages: u32,
    /// The cells in each third of the table.
    pub segment_cells: u32,
}

/// The keys of a multi-map.
pub struct MultiMap {
    shape: MapShape,
    places: Cipher,
    pages: Cipher,
    tags: Cipher,
    filler: Cipher,
}

impl MapShape {
    /// For lists of these `lengths`, in pages of `page_bytes`. `round_up` hides their exact sizes.
    pub fn new(
        lengths: impl Iterator<Item = usize> + Clone,
        page_bytes: u32,
        round_up: impl Fn(usize) -> usize,
    ) -> Self {
        let pages = |length: usize| (LENGTH_BYTES + length).div_ceil(page_bytes as usize);
        let entries = round_up(lengths.clone().map(pages).sum());
        Self {
            page_bytes,
            pages: pages(round_up(lengths.max().unwrap_or(0))) as u32,
            // Three cells for each entry can nearly always be peeled at this load.
            segment_cells: ((entries * 123 / 100 + 32) / 3) as u32,
        }
    }

    /// How many cells the table has.
    pub fn cells(&self) -> usize {
        3 * self.segment_cells as usize
    }

    /// A sealed page and a tag.
    pub fn cell_bytes(&self) -> usize {
        self.page_bytes as usize + 2 * TAG_BYTES
    }
}

impl MultiMap {
    /// The keys that [`MultiMap::build`] ended with.
    pub fn new(key: &Secret, shape: MapShape, attempt: u32) -> Self {
        let [places, pages, tags, filler] = ["places", "pages", "tags", "filler"].map(|name| {
            Cipher::new(&key.derive(Label::MultiMap, &[&attempt.to_le_bytes(), name.as_bytes()]))
        });
        Self { shape, places, pages, tags, filler }
    }

    /// The table for `lists`, which `shape` must cover, and the attempt that gave it. A key may
    /// build one table.
    pub fn build(key: &Secret, shape: MapShape, lists: &[Vec<u8>]) -> (Vec<u8>, u32) {
        let page_bytes = shape.page_bytes as usize;
        let pages = |list: &Vec<u8>| (LENGTH_BYTES + list.len()).div_ceil(page_bytes);
        assert!(lists.iter().all(|list| pages(list) <= shape.pages as usize), "no list is cut");
        let attempt = |attempt| {
            let map = Self::new(key, shape, attempt);
            let entries = lists.par_iter().enumerate().flat_map_iter(|(label, list)| {
                let cells = map.first_cells(label as u32, pages(list));
                (0..).zip(cells).map(move |(page, cells)| (Place(label as u64, page), cells))
            });
            let entries: Vec<_> = entries.collect();
            assert!(entries.len() < shape.cells(), "the shape covers every page");
            let order = peel(&entries, shape.cells())?;
            Some((
                map.fill(lists, order.iter().rev().map(|&(at, own)| (entries[at], own))),
                attempt,
            ))
        };
        (0..=u32::MAX).find_map(attempt).expect("most attempts succeed")
    }

    /// The three cells of each page that a lookup of `label` asks for.
    pub fn cells_of(&self, label: u32) -> Vec<[u32; 3]> {
        self.first_cells(label, self.shape.pages as usize)
    }

    /// The list of `label`, from the XOR of each three of its `cells`.
    ///
    /// Any change to `reply` fails it, and neither the verdict nor its time says which pages
    /// were the list's.
    pub fn open(
        &self,
        label: u32,
        cells: &[[u32; 3]],
        reply: &mut [u8],
    ) -> Result<Vec<u8>, Forged> {
        let (page_bytes, cell_bytes) = (self.shape.page_bytes as usize, self.shape.cell_bytes());
        let (zeros, mut difference) = (vec![0; cell_bytes - TAG_BYTES], 0);
        for (sum, cells) in reply.chunks_exact(cell_bytes).zip(cells) {
            let (sealed, tag) = sum.split_last_chunk().expect("a cell ends in a tag");
            let expected = cells.iter().zip([sealed, &zeros, &zeros]).map(|(&cell, contents)| {
                u128::from_le_bytes(self.tags.tag(Place(cell.into(), 0), contents))
            });
            difference |= expected.fold(u128::from_le_bytes(*tag), |sum, tag| sum ^ tag);
        }
        if difference != 0 || reply.len() != cells.len() * cell_bytes {
            return Err(Forged);
        }
        let (mut list, mut end) = (Vec::with_capacity(page_bytes), LENGTH_BYTES);
        for (page, sum) in (0..).zip(reply.chunks_exact_mut(cell_bytes)) {
            if list.len() < end {
                let sealed = &mut sum[..cell_bytes - TAG_BYTES];
                list.extend(&*self.pages.open(Place(label.into(), page), sealed)?);
                end =
                    LENGTH_BYTES + u32::from_le_bytes(*list.first_chunk().ok_or(Forged)?) as usize;
            }
        }
        list.get(LENGTH_BYTES..end).map(<[u8]>::to_vec).ok_or(Forged)
    }

    /// Whether these are the `contents` of one `cell`.
    pub fn is_authentic(&self, cell: u32, contents: &[u8]) -> bool {
        contents.split_last_chunk().is_some_and(|(sealed, tag)| {
            let expected = self.tags.tag(Place(cell.into(), 0), sealed);
            u128::from_le_bytes(expected) ^ u128::from_le_bytes(*tag) == 0
        })
    }

    /// AES in counter mode is the PRF from a label and a page to cells.
    fn first_cells(&self, label: u32, pages: usize) -> Vec<[u32; 3]> {
        let zeros = vec![0; 3 * size_of::<u64>() * pages];
        let mut stream = vec![0; zeros.len() + TAG_BYTES];
        self.places.seal(Place(label.into(), 0), &zeros, &mut stream);
        let segment = self.shape.segment_cells;
        let cells = |words: &[[u8; 8]; 3]| {
            let offset =
                |third: usize| (u64::from_le_bytes(words[third]) % u64::from(segment)) as u32;
            [offset(0), segment + offset(1), 2 * segment + offset(2)]
        };
        stream[..zeros.len()].as_chunks().0.as_chunks().0.iter().map(cells).collect()
    }

    /// Starts from random cells. Each entry in turn sets its own cell, which no earlier one uses.
    fn fill(&self, lists: &[Vec<u8>], entries: impl Iterator<Item = (Entry, u32)>) -> Vec<u8> {
        let (page_bytes, cell_bytes) = (self.shape.page_bytes as usize, self.shape.cell_bytes());
        let sealed_bytes = cell_bytes - TAG_BYTES;
        let (mut table, zeros) = (vec![0; self.shape.cells() * cell_bytes], vec![0; sealed_bytes]);
        table.par_chunks_exact_mut(cell_bytes).enumerate().for_each(|(cell, out)| {
            self.filler.seal(Place(cell as u64, 0), &zeros, out);
        });
        let (mut page, mut sum) = (vec![0; page_bytes], zeros);
        for ((place, cells), own) in entries {
            let list = &lists[place.0 as usize];
            let length = (list.len() as u32).to_le_bytes();
            let rest = length.iter().chain(list).skip(place.1 as usize * page_bytes);
            page.fill(0);
            page.iter_mut().zip(rest).for_each(|(to, byte)| *to = *byte);
            self.pages.seal(place, &page, &mut sum);
            for other in cells.into_iter().filter(|&cell| cell != own) {
                let other = &table[other as usize * cell_bytes..];
                sum.iter_mut().zip(other).for_each(|(sum, byte)| *sum ^= byte);
            }
            table[own as usize * cell_bytes..][..sealed_bytes].copy_from_slice(&sum);
        }
        table.par_chunks_exact_mut(cell_bytes).enumerate().for_each(|(cell, out)| {
            let (sealed, tag) = out.split_at_mut(sealed_bytes);
            tag.copy_from_slice(&self.tags.tag(Place(cell as u64, 0), sealed));
        });
        table
    }
}

/// A label and a page, and their cells.
type Entry = (Place, [u32; 3]);

/// Takes out, again and again, an entry that has a cell to itself. Gives each with that cell, or
/// `None` if some are left.
fn peel(entries: &[Entry], cells: usize) -> Option<Vec<(usize, u32)>> {
    // Each cell's count of entries, and the XOR of their numbers, which names the last one left.
    let mut users = vec![(0_u32, 0_u32); cells];
    for (entry, (_, cells)) in (0..).zip(entries) {
        for &cell in cells {
            let (count, sum) = &mut users[cell as usize];
            (*count, *sum) = (*count + 1, *sum ^ entry);
        }
    }
    let mut lone: Vec<_> = (0..cells as u32).filter(|&cell| users[cell as usize].0 == 1).collect();
    let mut order = Vec::with_capacity(entries.len());
    while let Some(own) = lone.pop() {
        let (1, entry) = users[own as usize] else { continue };
        order.push((entry as usize, own));
        for cell in entries[entry as usize].1 {
            let (count, sum) = &mut users[cell as usize];
            (*count, *sum) = (*count - 1, *sum ^ entry);
            lone.extend((*count == 1).then_some(cell));
        }
    }
    (order.len() == entries.len()).then_some(order)
}
