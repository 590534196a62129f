//! Reads one file that is held whole, and names its documents.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest;
use veilrag_ingest::{Format, SourceDocument, text};

use crate::draft::Draft;
use crate::kind::Kind;
use crate::limits::{MAX_DOCUMENT_BYTES, MAX_FILE_BYTES};
use crate::options::{Parsers, ReadOptions};
use crate::refusal::Refusal;
use crate::walk::Found;
use crate::{child, formats, rows};

/// What a file gave, or a stretch of one.
#[derive(Default)]
pub(crate) struct Contents {
    /// The file's full path.
    pub file: PathBuf,
    /// Each with its line, if it is a row.
    pub documents: Vec<(SourceDocument, Option<u64>)>,
    pub skipped: Vec<String>,
    pub failed: Vec<String>,
}

impl Contents {
    /// About the memory that the documents take.
    pub fn bytes(&self) -> usize {
        self.documents.iter().map(|(document, _)| weight(document)).sum()
    }
}

pub(crate) fn read(found: &Found, options: &ReadOptions) -> Result<Contents, Refusal> {
    let Found { path, kind, .. } = found;
    let limit = if kind.needs_confining() { MAX_FILE_BYTES } else { MAX_DOCUMENT_BYTES };
    let bytes = text::read_bytes(path, limit)?;
    parse(*kind, &bytes, path, path.canonicalize()?, options)
}

/// The documents in the `bytes` of a file that is held in memory and called `name`. Nothing is
/// written anywhere. Also returns what could not be read of it, if some could.
pub fn read_upload(
    name: &str,
    bytes: &[u8],
    options: &ReadOptions,
) -> Result<(Vec<SourceDocument>, Vec<String>), String> {
    let (path, file) = (Path::new(name), PathBuf::from(format!("upload:{name}")));
    let read = || match Kind::of(path)? {
        Kind::JsonLines => {
            let text = Box::new(std::io::Cursor::new(text::decode(bytes)));
            match rows::Rows::new(text, path, file.clone())? {
                Some(mut rows) => rows.read(usize::MAX),
                None => parse(Kind::Json, bytes, path, file, options),
            }
        }
        kind => parse(kind, bytes, path, file, options),
    };
    let Contents { documents, failed, .. } = read().map_err(|refusal| refusal.to_string())?;
    if documents.is_empty() {
        return Err(failed.into_iter().next().unwrap_or_else(|| Refusal::Empty.to_string()));
    }
    Ok((documents.into_iter().map(|(it, _)| SourceDocument { file: None, ..it }).collect(), failed))
}

fn parse(
    kind: Kind,
    bytes: &[u8],
    path: &Path,
    file: PathBuf,
    options: &ReadOptions,
) -> Result<Contents, Refusal> {
    if kind == Kind::Json
        && let Some(contents) = rows::from_json(&text::decode(bytes), path, &file)?
    {
        return Ok(contents);
    }
    let passwords: Vec<&str> = options.passwords.iter().map(|password| password.as_str()).collect();
    let is_confined =
        kind.needs_confining() && !matches!(options.parsers, Parsers::UnconfinedInThisProcess);
    let Draft { title, text, is_plain, skipped, failed, .. } = if is_confined {
        child::parse(kind, bytes, passwords, options)?
    } else {
        formats::parse(kind, bytes, &passwords)?
    };
    let document = SourceDocument {
        id: derived_id(&file, &[]),
        path: path.display().to_string(),
        file: Some(file.clone()),
        title,
        text,
        format: if is_plain { Format::Plain } else { Format::Markdown },
        is_partial: !failed.is_empty(),
    };
    let documents = Vec::from_iter((!document.text.is_empty()).then_some((document, None)));
    Ok(Contents { file, documents, skipped, failed })
}

/// About the memory that `document` takes.
pub(crate) fn weight(document: &SourceDocument) -> usize {
    let title = document.title.as_ref().map_or(0, String::len);
    size_of::<SourceDocument>() + 2 * document.path.len() + title + document.text.len()
}

/// `doc-` and half of a SHA-256 digest.
pub(crate) fn derived_id(file: &Path, content: &[&[u8]]) -> String {
    let parts = [&[file.as_os_str().as_encoded_bytes()], content].concat();
    format!("doc-{}", hex::encode(fingerprint(&parts)))
}

pub(crate) fn fingerprint(parts: &[&[u8]]) -> [u8; 16] {
    let digest = digest::digest(&digest::SHA256, &parts.join(&0));
    *digest.as_ref().first_chunk().expect("a digest has 32 bytes")
}
