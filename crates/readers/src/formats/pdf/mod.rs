//! PDF: each page's text layer, and what was typed into its form fields.

mod layout;
mod open;
mod simplify;

use pdf_extract::{Dictionary, Document, Object, ObjectId, decode_text_string};
use veilrag_ingest::text;

use self::layout::Layout;
use super::guarded;
use crate::draft::Draft;
use crate::refusal::Refusal;

pub(super) fn write(draft: &mut Draft, bytes: &[u8], passwords: &[&str]) -> Result<(), Refusal> {
    let mut document = open::open(bytes, passwords)?;
    simplify::resources(&mut document);
    let pages = document.get_pages();
    let (mut bare, mut broken) = (Vec::new(), Vec::new());
    for (&number, &id) in &pages {
        let mut layout = Layout::default();
        let read = || {
            simplify::page(&mut document, id).map_err(Refusal::damaged)?;
            pdf_extract::output_doc_page(&document, &mut layout, number).map_err(Refusal::damaged)
        };
        let is_whole = guarded(read).is_ok();
        let text = layout.into_text() + &filled_fields(&document, id);
        if !is_whole {
            broken.push(number);
        } else if text::is_blank(&text) {
            bare.push(number);
        }
        draft.mark("page", &number.to_string());
        draft.paragraphs(&text);
    }
    if pages.is_empty() {
        return Err(Refusal::damaged("it has no pages"));
    }
    if bare.len() == pages.len() {
        return Err(Refusal::Scanned);
    }
    if !bare.is_empty() {
        let mend = "if that is a scan, run OCR on the file";
        draft.skip(&format!(
            "{} of {}: there is no text layer; {mend}",
            listed(&bare),
            pages.len()
        ));
    }
    if !broken.is_empty() {
        draft.fail(&format!("{}: {}", listed(&broken), Refusal::Crashed));
    }
    Ok(())
}

/// A paragraph of `name: value` for each. They are not part of the page's own text.
fn filled_fields(document: &Document, page: ObjectId) -> String {
    let entry = |widget: &Dictionary, key: &[u8]| {
        let inherited =
            || widget.get_deref(b"Parent", document)?.as_dict()?.get_deref(key, document);
        match widget.get_deref(key, document).or_else(|_| inherited()).ok()? {
            Object::Name(choice) => (choice != b"Off").then(|| text::decode(choice)),
            string => decode_text_string(string).ok().filter(|text| !text::is_blank(text)),
        }
    };
    let field = |widget| {
        let name = entry(widget, b"TU").or_else(|| entry(widget, b"T"))?;
        Some(format!("\n\n{name}: {}", entry(widget, b"V")?))
    };
    let widgets = document.get_page_annotations(page).unwrap_or_default();
    let mut fields: Vec<_> = widgets.into_iter().filter_map(field).collect();
    // The buttons of one choice share its value.
    fields.dedup();
    fields.concat()
}

/// Such as `pages 2, 5-9`.
fn listed(pages: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs: Vec<_> = pages.chunk_by(|a, b| a + 1 == *b).map(run).collect();
    format!("{} {}", if pages.len() == 1 { "page" } else { "pages" }, runs.join(", "))
}
