//! CSV and its kin, whatever separates the cells. Values stay as they were typed.

use std::borrow::Cow;

use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use crate::draft::Draft;
use crate::refusal::Refusal;
use crate::table::{self, Row};

/// The least likely to be part of a value comes last, and wins a tie.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// For one column: the unit separator, which text does not hold.
const NO_SEPARATOR: u8 = 0x1f;
const SAMPLE_BYTES: usize = 64 << 10;

pub(super) fn write(draft: &mut Draft, text: &str) -> Result<(), Refusal> {
    let (separator, body) = declared(text).unwrap_or_else(|| (likeliest(text), text));
    // A quote that is never closed takes in all that follows it, this last row included.
    let mut rows = rows(&format!("{body}\n\0"), separator)?;
    if rows.pop().is_none_or(|last| last != ["\0"]) {
        return Err(Refusal::Other(format!(
            "row {} opens a quote that is never closed; close it, or if the file was cut short, \
             copy it again",
            rows.len() + 1
        )));
    }
    table::write_sheet(draft, rows);
    Ok(())
}

/// Excel's first line `sep=;`, and the text after it.
fn declared(text: &str) -> Option<(u8, &str)> {
    let (line, body) = text.split_once('\n')?;
    match line.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
        [separator, ..] if separator.is_ascii() => Some((*separator, body)),
        _ => None,
    }
}

/// The separator that gives the most rows of one width, if it divides half of all rows.
fn likeliest(text: &str) -> u8 {
    let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let agreement = |separator| {
        let rows = rows(sample, separator).ok()?;
        let mut rows_by_width = FxHashMap::<usize, usize>::default();
        for row in rows.iter().filter(|row| row.len() > 1) {
            *rows_by_width.entry(row.len()).or_default() += 1;
        }
        let (divided, most) =
            (rows_by_width.values().sum::<usize>(), *rows_by_width.values().max()?);
        // Titles may outnumber the rows of a short table, but they come first.
        let from_header = rows.iter().skip_while(|row| row.len() < 2).count();
        (most > 1 && 2 * divided > from_header || divided == rows.len())
            .then_some((most, separator))
    };
    let candidates = SEPARATORS.into_iter().filter_map(agreement);
    candidates.max_by_key(|&(rows, _)| rows).map_or(NO_SEPARATOR, |(_, separator)| separator)
}

fn rows(text: &str, separator: u8) -> Result<Vec<Row>, Refusal> {
    let text = without_spaces_before_quotes(text, separator);
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true);
    let records = reader.from_reader(text.as_bytes()).into_records();
    records.map(|record| Ok(record.map_err(Refusal::damaged)?.iter().map(cell).collect())).collect()
}

/// People type `a, "b, c"`, where a strict reader takes the quote for text.
fn without_spaces_before_quotes(text: &str, separator: u8) -> Cow<'_, str> {
    if !text.contains(" \"") {
        return text.into();
    }
    let quoted = format!(r#"(?m)(^|\x{separator:02x}) *("(?:[^"]|"")*")"#);
    let quoted = Regex::new(&quoted).expect("a valid pattern");
    quoted.replace_all(text, |found: &Captures<'_>| format!("{}{}", &found[1], &found[2]))
}

/// `="007"` is how exports keep a spreadsheet from dropping zeros.
fn cell(field: &str) -> String {
    field.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(field).to_owned()
}
