//! Writes rows of cells so that every chunk of them can say what its columns are.

use crate::draft::Draft;
use crate::escape;

/// A header that costs more tokens than about this would crowd the rows out of a chunk.
const MAX_HEADER_TOKENS: usize = 100;
/// How far down a sheet its header is looked for.
const MAX_TITLE_ROWS: usize = 20;
/// The most columns or rows that one cell is taken to span.
pub(crate) const MAX_SPAN: usize = 1000;

pub(crate) type Row = Vec<String>;

/// A table whose first row is its header.
pub(crate) fn write(draft: &mut Draft, rows: Vec<Row>) {
    write_tidied(draft, tidied(rows));
}

/// A sheet, whose header may lie under titles and notes: it is the first row that is over half
/// as full as the fullest near the top.
pub(crate) fn write_sheet(draft: &mut Draft, rows: Vec<Row>) {
    let mut rows = tidied(rows);
    let top = || rows.iter().take(MAX_TITLE_ROWS).map(|row| filled(row).count());
    let fullest = top().max().unwrap_or(0);
    let mut titles = top().position(|count| count > fullest / 2).unwrap_or(0);
    if let [groups, names, _, ..] = &rows[titles..]
        && names_groups(groups, names)
    {
        titles += 1;
    }
    for title in rows.drain(..titles) {
        draft.paragraphs(&filled(&title).collect::<Vec<_>>().join(" "));
    }
    write_tidied(draft, rows);
}

/// Whether `row` names groups of the columns that `next` names. A header with an empty corner
/// starts further right than its first row does.
fn names_groups(row: &Row, next: &Row) -> bool {
    let start = |row: &Row| row.iter().position(|cell| !cell.is_empty());
    start(row) == start(next)
        && row.iter().skip(start(row).unwrap_or(0)).any(String::is_empty)
        && filled(row).count() < filled(next).count()
        && filled(next).all(|cell| cell.contains(char::is_alphabetic))
}

fn write_tidied(draft: &mut Draft, mut rows: Vec<Row>) {
    let width = drop_empty_columns(&mut rows);
    let Some((header, body)) = rows.split_first_mut() else { return };
    header.resize(width, String::new());
    // A bar before each name, and a bar and a dash under it.
    let header_tokens: usize = header.iter().map(|name| 3 + name.len().div_ceil(4)).sum();
    if header_tokens > MAX_HEADER_TOKENS {
        return write_records(draft, header, body);
    }
    let line = |row: &Row| {
        let cells: Vec<_> = row.iter().map(|cell| escape::cell(cell)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut table = line(header) + &"|-".repeat(width) + "|\n";
    table.extend(body.iter().map(line));
    draft.block(&table);
}

/// Each row as a paragraph, with each cell after its column's name.
fn write_records(draft: &mut Draft, header: &Row, body: &[Row]) {
    draft.paragraphs(&filled(header).collect::<Vec<_>>().join("; "));
    // A first row of long cells is no header, and must not be repeated.
    let is_name = |name: &str| (1..=MAX_HEADER_TOKENS).contains(&name.len());
    for row in body {
        let cells = header.iter().zip(row).filter(|(_, cell)| !cell.is_empty());
        let named = |(name, cell): (&String, &String)| {
            if is_name(name) { format!("{name}: {cell}") } else { cell.clone() }
        };
        draft.paragraphs(&cells.map(named).collect::<Vec<_>>().join(";\n"));
    }
}

/// Each cell on one line, with no empty rows and no empty cells at the end of a row.
fn tidied(mut rows: Vec<Row>) -> Vec<Row> {
    for row in &mut rows {
        row.iter_mut().for_each(|cell| *cell = escape::one_line(cell));
        row.truncate(row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    }
    rows.retain(|row| !row.is_empty());
    rows
}

/// Returns how many columns are left.
fn drop_empty_columns(rows: &mut [Row]) -> usize {
    let mut is_used = vec![false; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows.iter() {
        is_used.iter_mut().zip(row).for_each(|(is_used, cell)| *is_used |= !cell.is_empty());
    }
    for row in rows {
        let mut columns = is_used.iter();
        row.retain(|_| columns.next() == Some(&true));
    }
    is_used.iter().filter(|&&is_used| is_used).count()
}

fn filled(row: &Row) -> impl Iterator<Item = &str> {
    row.iter().map(String::as_str).filter(|cell| !cell.is_empty())
}

/// What lies above the next cell of `row`. A cell that spans rows is repeated in each, since
/// they may fall in different chunks.
pub(crate) fn cell_above(rows: &[Row], row: &Row) -> String {
    rows.last().and_then(|above| above.get(row.len())).cloned().unwrap_or_default()
}
