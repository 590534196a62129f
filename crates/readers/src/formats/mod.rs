//! One reader for each format. They take bytes, and touch no file.

mod archive;
mod delimited;
mod html;
pub(crate) mod json;
mod mail;
mod numbering;
mod package;
mod pdf;

mod slides;
mod word;
mod workbook;

use std::panic::{AssertUnwindSafe, catch_unwind};

use veilrag_ingest::text;

use crate::draft::Draft;
use crate::kind::Kind;
use crate::limits::{MAX_DOCUMENT_BYTES, MAX_NESTING, MAX_UNPACKED_BYTES};
use crate::refusal::Refusal;

/// What a file shares with all the files inside it.
struct Job<'a> {
    passwords: &'a [&'a str],
    /// How much more may be unpacked.
    room_bytes: u64,
}

/// The draft's text is empty only if some part failed.
pub(crate) fn parse(kind: Kind, bytes: &[u8], passwords: &[&str]) -> Result<Draft, Refusal> {
    let mut draft = Draft::default();
    if let Kind::Text | Kind::Markdown = kind {
        (draft.text, draft.is_plain) = (decoded(bytes)?, kind == Kind::Text);
    } else {
        let mut job = Job { passwords, room_bytes: MAX_UNPACKED_BYTES };
        guarded(|| write(&mut draft, kind, bytes, &mut job))?;
    }
    match draft.text.len() as u64 {
        0 if draft.failed.is_empty() => Err(Refusal::Empty),
        0..=MAX_DOCUMENT_BYTES => Ok(draft),
        _ => Err(Refusal::TooMuchText),
    }
}

fn write(draft: &mut Draft, kind: Kind, bytes: &[u8], job: &mut Job<'_>) -> Result<(), Refusal> {
    if bytes.is_empty() {
        return Err(Refusal::Empty);
    }
    match kind {
        Kind::Text => draft.paragraphs(&decoded(bytes)?),
        Kind::Markdown => write_enclosed_markdown(draft, &decoded(bytes)?),
        Kind::Csv => delimited::write(draft, &decoded(bytes)?)?,
        Kind::Json | Kind::JsonLines => json::write(draft, &decoded(bytes)?)?,
        Kind::Html => html::write(draft, &decoded(bytes)?),
        Kind::Mail => mail::write(draft, bytes, job)?,
        Kind::Pdf => pdf::write(draft, bytes, job.passwords)?,
        Kind::Word => word::write(draft, bytes, job)?,
        Kind::Slides => slides::write(draft, bytes, job)?,
        Kind::Workbook => workbook::write(draft, bytes, job)?,
        Kind::Zip => archive::write(draft, bytes, job)?,
    }
    Ok(())
}

/// Adds an attachment or a member of an archive. What is wrong with it does not stop the rest.
fn enclose(
    draft: &mut Draft,
    role: &str,
    name: &str,
    write: impl FnOnce(&mut Draft) -> Result<(), Refusal>,
) {
    draft.enclose(role, name, |draft| {
        let written = if draft.depth() > MAX_NESTING {
            Err(Refusal::TooDeep)
        } else {
            guarded(|| write(draft))
        };
        match written {
            Ok(()) => {}
            Err(refusal) if refusal.is_harmless() => draft.skip(&refusal.to_string()),
            Err(refusal) => draft.fail(&refusal.to_string()),
        }
    });
}

/// Parsers panic on some files. All that `work` leaves behind is whole blocks of text.
fn guarded<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Refusal::Crashed))
}

fn decoded(bytes: &[u8]) -> Result<String, Refusal> {
    let text = text::decode(bytes);
    if text::is_binary(&text) {
        return Err(Refusal::Binary);
    }
    Some(text::tidy(&text).into_owned()).filter(|text| !text::is_blank(text)).ok_or(Refusal::Empty)
}

/// It keeps its headings and tables, but may not forge a marker or open a block that would
/// swallow the files after it.
fn write_enclosed_markdown(draft: &mut Draft, markdown: &str) {
    let harmless = |line: &str| {
        let start = line.trim_start();
        let opens_block = ["<", "```", "~~~"].iter().any(|mark| start.starts_with(mark));
        if opens_block || start.trim_end() == "---" {
            format!("\\{start}\n")
        } else {
            format!("{line}\n")
        }
    };
    draft.block(&markdown.lines().map(harmless).collect::<String>());
}
