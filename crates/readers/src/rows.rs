//! JSON rows, each of which is a document. JSON Lines is read a stretch at a time.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;
use veilrag_ingest::jsonl::{Line, Name};
use veilrag_ingest::{Format, SourceDocument, check_name, text};

use crate::draft::Draft;
use crate::file::{Contents, derived_id, weight};
use crate::formats::json;
use crate::limits::MAX_LINE_BYTES;
use crate::refusal::Refusal;

/// After this many rows are listed as skipped, or as failed, the rest are only counted.
const MAX_LISTED_ROWS: u64 = 20;

/// A JSON Lines file, part of the way through.
pub(crate) struct Rows {
    reader: Box<dyn BufRead + Send>,
    path: PathBuf,
    file: PathBuf,
    pub line: u64,
    blank_lines: u64,
    bad_lines: u64,
    has_documents: bool,
    pub bytes_read: u64,
    pub is_finished: bool,
}

impl Rows {
    /// `None` if the file starts as an array of objects or as indented JSON, and so has no rows.
    pub fn open(path: &Path) -> Result<Option<Self>, Refusal> {
        Self::new(Box::new(text::open(path)?), path, path.canonicalize()?)
    }

    /// As [`Rows::open`], from UTF-8.
    pub fn new(
        mut reader: Box<dyn BufRead + Send>,
        path: &Path,
        file: PathBuf,
    ) -> Result<Option<Self>, Refusal> {
        let start = text::decode(reader.fill_buf()?);
        if text::is_binary(&start) {
            return Err(Refusal::Binary);
        }
        let first = start.trim_start().lines().next().unwrap_or_default().trim_end();
        if matches!(first, "[" | "{") || first.starts_with("[{") {
            return Ok(None);
        }
        Ok(Some(Self {
            reader,
            path: path.to_owned(),
            file,
            line: 0,
            blank_lines: 0,
            bad_lines: 0,
            has_documents: false,
            bytes_read: 0,
            is_finished: false,
        }))
    }

    /// Reads on until the documents take `room` bytes. A bad row does not stop the others.
    pub fn read(&mut self, mut room: usize) -> Result<Contents, Refusal> {
        let mut contents = Contents { file: self.file.clone(), ..Contents::default() };
        let (path, file) = (self.path.clone(), self.file.clone());
        while room > 0 {
            let Some(row) = self.next_row(|line| document(line, &path, &file))? else {
                return self.finish(contents);
            };
            match row {
                Ok(Some(document)) => {
                    room = room.saturating_sub(weight(&document));
                    contents.documents.push((document, Some(self.line)));
                    self.has_documents = true;
                }
                Ok(None) => {
                    let reason = format!("line {} has no text", self.line);
                    list(&mut contents.skipped, &mut self.blank_lines, reason);
                }
                Err(refusal) => {
                    let reason = format!("line {}: {refusal}", self.line);
                    list(&mut contents.failed, &mut self.bad_lines, reason);
                }
            }
        }
        Ok(contents)
    }

    /// What `read` makes of the next line that is not blank. The outer error ends the file.
    pub fn next_row<T>(
        &mut self,
        read: impl Fn(&Line<'_>) -> Result<T, Refusal>,
    ) -> Result<Option<Result<T, Refusal>>, Refusal> {
        let mut bytes = Vec::new();
        while self.next_line(&mut bytes)? {
            self.line += 1;
            let Some(line) = Line::new(self.line, &bytes).transpose() else { continue };
            let mut row = line.map_err(Refusal::from).and_then(|line| read(&line));
            if row.is_err()
                && bytes.len() as u64 <= MAX_LINE_BYTES
                && let Ok(typed) = str::from_utf8(&bytes)
            {
                let standard = json::standard(typed);
                let Some(line) = Line::new(self.line, standard.as_bytes())? else { continue };
                row = read(&line).or(row);
            }
            return Ok(Some(row));
        }
        Ok(None)
    }

    fn finish(&mut self, mut contents: Contents) -> Result<Contents, Refusal> {
        self.is_finished = true;
        if !self.has_documents && self.bad_lines == 0 {
            return Err(Refusal::Empty);
        }
        let more = |rows: u64| rows.checked_sub(MAX_LISTED_ROWS).filter(|&more| more > 0);
        contents.skipped.extend(more(self.blank_lines).map(|n| format!("{n} more have no text")));
        contents.failed.extend(more(self.bad_lines).map(|n| format!("{n} more lines are bad")));
        Ok(contents)
    }

    /// Takes the next line, whatever ends it. Of one over the limit it keeps enough to show that.
    fn next_line(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        line.clear();
        loop {
            let buffer = self.reader.fill_buf()?;
            if buffer.is_empty() {
                return Ok(!line.is_empty());
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let piece = &buffer[..end.unwrap_or(buffer.len())];
            if line.len() as u64 <= MAX_LINE_BYTES {
                line.extend(piece.iter().filter(|&&byte| byte != 0));
            }
            let is_return = end.is_some_and(|end| buffer[end] == b'\r');
            let taken = piece.len() + usize::from(end.is_some());
            self.reader.consume(taken);
            self.bytes_read += taken as u64;
            if is_return && self.reader.fill_buf()?.starts_with(b"\n") {
                self.reader.consume(1);
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// The documents of a JSON file, if it holds nothing but rows that have an `id` and a `text`.
pub(crate) fn from_json(json: &str, path: &Path, file: &Path) -> Result<Option<Contents>, Refusal> {
    let standard = json::standard(json);
    let values = json::values(&standard).unwrap_or_default();
    let rows: Vec<_> =
        values.into_iter().flat_map(|value| json::items(value).unwrap_or(vec![value])).collect();
    if rows.is_empty() || !rows.iter().all(|row| has_field(row, "id") && has_field(row, "text")) {
        return Ok(None);
    }
    let mut contents = Contents { file: file.to_owned(), ..Contents::default() };
    for (number, row) in (1..).zip(rows) {
        let Some(line) = Line::new(number, row.get().as_bytes())? else { continue };
        match document(&line, path, file) {
            Ok(Some(document)) => contents.documents.push((document, None)),
            Ok(None) => contents.skipped.push(format!("row {number} has no text")),
            Err(refusal) => contents.failed.push(format!("row {number}: {refusal}")),
        }
    }
    Ok(Some(contents))
}

/// `None` for a row with no text.
fn document(line: &Line<'_>, path: &Path, file: &Path) -> Result<Option<SourceDocument>, Refusal> {
    #[derive(Deserialize)]
    struct Row<'a> {
        #[serde(borrow)]
        id: Option<Name<'a>>,
        title: Option<Name<'a>>,
        text: Option<Name<'a>>,
    }
    let shown = |raw: &str| Some(text::tidy(raw).into_owned()).filter(|it| !text::is_blank(it));
    let value: &RawValue = line.parse_any()?;
    let (id, title, text, format) = if has_field(value, "text") {
        let row: Row<'_> = line.parse()?;
        let id = row.id.map(|id| id.0.into_owned()).filter(|id| !text::is_blank(id));
        let [title, text] = [row.title, row.text].map(|field| shown(&field?.0));
        (id, title, text, Format::Plain)
    } else {
        // An `id` in a row of another shape is some table's key, which other files may share.
        let mut draft = Draft::default();
        json::write_value(&mut draft, value);
        (None, None, shown(&draft.text), Format::Markdown)
    };
    let Some(text) = text else { return Ok(None) };
    // Unlike a line number, the content keeps a row's id when rows are added above it.
    let id = id.unwrap_or_else(|| {
        derived_id(file, &[title.as_deref().unwrap_or("").as_bytes(), text.as_bytes()])
    });
    check_name("the document id", &id)?;
    let (path, file) = (format!("{}#{id}", path.display()), Some(file.to_owned()));
    Ok(Some(SourceDocument { id, path, file, title, text, format, is_partial: false }))
}

/// Whether `row` is an object that has a string, a number or null under `name`.
pub(crate) fn has_field(row: &RawValue, name: &str) -> bool {
    let is_simple = |value: &RawValue| !value.get().starts_with(['{', '[', 't', 'f']);
    json::fields(row).into_iter().flatten().any(|(key, value)| key == name && is_simple(value))
}

fn list(reasons: &mut Vec<String>, count: &mut u64, reason: String) {
    *count += 1;
    reasons.extend((*count <= MAX_LISTED_ROWS).then_some(reason));
}
