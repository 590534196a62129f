//! Cuts each section into chunks that fit the embedder's window.

use std::ops::Range;

use rayon::prelude::*;
use text_splitter::{ChunkConfig, ChunkSizer, TextSplitter};

use super::Window;
use super::outline::{Outline, Section, Table};
use crate::language::sentences;
use crate::progress::Progress;
use crate::{headings, text};

/// Prose has about four. Some tokenisers count a word of any length as one unknown token.
const MAX_BYTES_PER_TOKEN: usize = 16;
/// The splitter looks far ahead for each chunk, so it is given short blocks to stay linear.
const BLOCK_BYTES_PER_TOKEN: usize = 64;
/// Where a block may end, the strongest boundary first.
const PROSE_MARKS: &[&str] = &["\n\n", ".\n", ". ", "。", "\n", " "];
const ROW_MARKS: &[&str] = &["\n", " "];

/// Where a chunk lies.
pub(super) struct Cut {
    /// Its row in the outline's sections.
    pub section: usize,
    pub headings: String,
    /// For rows of a long table, the header that is repeated before them. Otherwise empty.
    pub table_header: Range<usize>,
    pub span: Range<usize>,
}

/// A stretch of a section that is split by itself.
struct Block {
    table_header: Range<usize>,
    span: Range<usize>,
}

pub(super) fn cut(outline: &Outline<'_>, window: Window<'_>, progress: &Progress<'_>) -> Vec<Cut> {
    let sections = outline.sections.par_iter().enumerate();
    let cuts = sections.flat_map(|(row, section)| {
        let headings = fitted_headings(outline, section, window);
        let blocks = blocks(outline, section, &headings, window);
        blocks.into_par_iter().flat_map_iter(move |Block { table_header, span: block }| {
            let [header, text] = [&table_header, &block].map(|span| &outline.text[span.clone()]);
            let spans = split(text, &lead(&headings, header), !header.is_empty(), window);
            progress.advance(block.len() as u64);
            let placed = |span: Range<usize>| Cut {
                section: row,
                headings: headings.clone(),
                table_header: table_header.clone(),
                span: block.start + span.start..block.start + span.end,
            };
            spans.into_iter().map(placed).collect::<Vec<_>>()
        })
    });
    cuts.collect()
}

/// The title, the heading path and the place in at most a third of the window. Middle levels go
/// first, and the innermost place last.
fn fitted_headings(outline: &Outline<'_>, section: &Section, window: Window<'_>) -> String {
    let fits = |path: &str| (window.count)(path) <= window.tokens / 3;
    let levels = outline.title.iter().chain(&section.headings).chain(&section.place);
    let mut levels: Vec<&String> = levels.collect();
    let place = section.place.last().map(|place| headings::render([place]));
    let place = place.filter(|place| fits(place));
    levels.truncate(levels.len() - usize::from(place.is_some()));
    let placed = |path: &str| match &place {
        Some(place) if path.is_empty() => place.clone(),
        Some(place) => format!("{path} → {place}"),
        None => path.to_owned(),
    };
    let mut path = headings::render(&levels);
    while !path.is_empty() && !fits(&placed(&path)) {
        if levels.len() > 2 {
            levels.remove(1);
            path = headings::render(&levels);
        } else {
            path.truncate(path.floor_char_boundary(path.len() * 3 / 4));
            path.truncate(path.trim_end_matches([' ', '→']).len());
        }
    }
    placed(&path)
}

/// The lines that are embedded before a chunk's own text.
fn lead(headings: &str, table_header: &str) -> String {
    match (headings, table_header.strip_suffix('\n')) {
        (_, None) => headings.to_owned(),
        ("", Some(header)) => header.to_owned(),
        (_, Some(header)) => format!("{headings}\n{header}"),
    }
}

/// Sets a section's tables apart from its prose, unless it is one chunk, and bounds both.
fn blocks(
    outline: &Outline<'_>,
    section: &Section,
    headings: &str,
    window: Window<'_>,
) -> Vec<Block> {
    let Outline { text, tables, .. } = outline;
    let block_bytes = window.tokens.saturating_mul(BLOCK_BYTES_PER_TOKEN);
    let size = |span: &Range<usize>| {
        Sizer { written: text, shown: text, headings, window }.size(text[span.clone()].trim())
    };
    let [first, end] = [section.body.start, section.body.end]
        .map(|at| tables.partition_point(|table| table.header.start < at));
    let is_divided = first < end && size(&section.body) > window.tokens;
    let mut blocks = Vec::new();
    let mut add = |table_header: Range<usize>, span, marks| {
        let spans = bounded(text, span, block_bytes, marks).into_iter();
        blocks.extend(spans.map(|span| Block { table_header: table_header.clone(), span }));
    };
    let mut start = section.body.start;
    for Table { header, rows } in tables[first..end].iter().filter(|_| is_divided) {
        // A header that leaves no room for rows is written once, like any other text.
        if !rows.is_empty() && size(header) <= window.tokens * 3 / 4 {
            add(0..0, start..header.start, PROSE_MARKS);
            add(header.clone(), rows.clone(), ROW_MARKS);
            start = rows.end;
        }
    }
    add(0..0, start..section.body.end, PROSE_MARKS);
    blocks
}

/// Divides `body` at the first of `marks` that is in the second half of each `block_bytes`.
fn bounded(
    text: &str,
    mut body: Range<usize>,
    block_bytes: usize,
    marks: &[&str],
) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    while body.len() > block_bytes {
        let [half, full] = [block_bytes / 2, block_bytes]
            .map(|bytes| text.floor_char_boundary(body.start + bytes));
        let after_last = |mark: &&str| Some(half + text[half..full].rfind(mark)? + mark.len());
        let end = marks.iter().find_map(after_last).unwrap_or(full);
        blocks.push(body.start..end);
        body.start = end;
    }
    blocks.push(body);
    blocks
}

fn split(block: &str, headings: &str, is_rows: bool, window: Window<'_>) -> Vec<Range<usize>> {
    let whole = Sizer { written: block, shown: block, headings, window };
    let trimmed = block.trim();
    let lined;
    let pieces: Vec<(usize, &str)> = if whole.size(trimmed) <= window.tokens {
        vec![(block.len() - block.trim_start().len(), trimmed)]
    } else {
        lined = if is_rows { block.to_owned() } else { one_sentence_a_line(block) };
        let config = ChunkConfig::new(window.tokens).with_sizer(Sizer { shown: &lined, ..whole });
        TextSplitter::new(config).chunk_indices(&lined).collect()
    };
    let pieces = pieces.into_iter().filter(|(_, piece)| !text::is_blank(piece));
    pieces.map(|(start, piece)| start..start + piece.len()).collect()
}

/// A copy of the same length in which lines end where sentences do, and nowhere else. The
/// splitter prefers the end of a line, which in wrapped text is the middle of a sentence.
fn one_sentence_a_line(block: &str) -> String {
    let mut lined = String::with_capacity(block.len());
    for sentence in sentences(block) {
        let span = sentence.span();
        let gap = &block[lined.len()..span.start];
        lined += &if gap.contains('\n') { gap.to_owned() } else { gap.replacen(' ', "\n", 1) };
        lined += &block[span].replace('\n', " ");
    }
    lined += &block[lined.len()..];
    lined
}

/// Measures a piece of the copy that the splitter is shown, as it will be embedded.
struct Sizer<'a> {
    written: &'a str,
    shown: &'a str,
    headings: &'a str,
    window: Window<'a>,
}

impl ChunkSizer for Sizer<'_> {
    fn size(&self, piece: &str) -> usize {
        if piece.len() / MAX_BYTES_PER_TOKEN > self.window.tokens {
            return piece.len();
        }
        let start = piece.as_ptr().addr().wrapping_sub(self.shown.as_ptr().addr());
        let written = self.written.get(start..).and_then(|rest| rest.get(..piece.len()));
        let piece = written.unwrap_or(piece);
        match self.headings {
            "" => (self.window.count)(piece),
            headings => (self.window.count)(&format!("{headings}\n{piece}")),
        }
    }
}
