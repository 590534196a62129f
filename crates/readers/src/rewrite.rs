//! JSON Lines as rows whose text can be changed, and the rest written back as it was.

use std::path::Path;

use serde_json::Value;
use serde_json::value::RawValue;
use veilrag_ingest::jsonl::Line;

use crate::Remark;
use crate::draft::Draft;
use crate::formats::json;
use crate::kind::Kind;
use crate::refusal::Refusal;
use crate::rows::{Rows, has_field};

/// One row. One that has no `text` is given one in place of all else, as an ingest would read it.
pub struct TextRow {
    /// Each field's name, and its JSON unless it is the next of `texts`.
    fields: Vec<(String, Option<String>)>,
    /// Its `text` and any `title`, in the order written.
    pub texts: Vec<String>,
}

/// Every row of `path` in order, or `None` if it is not JSON Lines.
pub fn read_rows(
    path: &Path,
) -> Result<Option<impl Iterator<Item = Result<TextRow, Remark>>>, Remark> {
    let remark = |reason: String| Remark { path: path.to_owned(), reason };
    if !matches!(Kind::of(path), Ok(Kind::JsonLines)) {
        return Ok(None);
    }
    let rows = Rows::open(path).map_err(|refusal| remark(refusal.to_string()))?;
    Ok(rows.map(|mut rows| {
        let all = std::iter::from_fn(move || {
            let row = (!rows.is_finished).then(|| rows.next_row(TextRow::new))?;
            rows.is_finished = row.is_err();
            let placed = |refusal| format!("line {}: {refusal}", rows.line);
            row.map_or_else(|it| Some(Err(it.to_string())), |row| Some(row?.map_err(placed)))
        });
        all.map(move |row| row.map_err(remark))
    }))
}

impl TextRow {
    fn new(line: &Line<'_>) -> Result<Self, Refusal> {
        let row: &RawValue = line.parse_any()?;
        if !has_field(row, "text") {
            let mut draft = Draft::default();
            json::write_value(&mut draft, row);
            let text = draft.text.trim_end().to_owned();
            return Ok(Self { fields: vec![("text".to_owned(), None)], texts: vec![text] });
        }
        let mut texts = Vec::new();
        let fields = json::fields(row).into_iter().flatten().map(|(name, value)| {
            let text = json::scalar(value).filter(|_| name == "text" || name == "title");
            let kept = text.is_none().then(|| value.get().to_owned());
            texts.extend(text);
            (name, kept)
        });
        Ok(Self { fields: fields.collect(), texts })
    }

    /// The row as a line of JSON, with its `texts` as they are now.
    #[must_use]
    pub fn into_json(self) -> String {
        let mut texts = self.texts.into_iter();
        let fields = self.fields.into_iter().map(|(name, kept)| {
            let value = kept.unwrap_or_else(|| Value::from(texts.next()).to_string());
            format!("{}:{value}", Value::from(name))
        });
        format!("{{{}}}", Vec::from_iter(fields).join(","))
    }
}
