//! Finds the user's files and reads each as one or more documents.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Fault, Place, check_name};
use crate::jsonl::{self, Name};
use crate::limits::{MAX_DOCUMENT_BYTES, MAX_TABLE_BYTES};
use crate::text;

/// The result of [`read_documents`]. Folders with nothing to read give no documents.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Documents {
    /// In the order of the paths given, each id once.
    pub documents: Vec<SourceDocument>,
    /// What was passed over.
    pub skipped: Vec<Skipped>,
}

/// The markup of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// None.
    Plain,
    /// CommonMark, with tables and front matter.
    Markdown,
}

/// A text to be indexed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceDocument {
    /// The id that erases it.
    pub id: String,
    /// What references cite: the file as the user spelled it, or `FILE#id` for a row.
    pub path: String,
    /// The full path of the file that it was read from, if it was.
    pub file: Option<PathBuf>,
    /// With none, [`extract`](crate::extract) looks for one at the top of the text.
    pub title: Option<String>,
    /// The whole text.
    pub text: String,
    /// How to read it.
    pub format: Format,
}

/// A file found in a folder, or a row of a file, that gave no document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// The file.
    pub path: PathBuf,
    /// Why, as a clause.
    pub reason: String,
}

/// Reads text, Markdown and JSON Lines files, and folders of them.
///
/// A file that is unsupported, empty or binary is an error if `paths` names it, and is skipped
/// if it was found in a folder. Hidden entries of folders are ignored.
pub fn read_documents(paths: &[PathBuf]) -> Result<Documents, Error> {
    let mut all = Documents::default();
    let mut rows_by_id = FxHashMap::<String, (usize, Place)>::default();
    for root in paths {
        let is_folder = root.metadata().map_err(Error::io(root))?.is_dir();
        let files = if is_folder { walk(root, &mut all.skipped)? } else { vec![root.clone()] };
        let contents: Vec<_> = files.par_iter().map(|path| read_file(path)).collect();
        for (path, content) in files.into_iter().zip(contents) {
            let (documents, blank_rows) = match content? {
                Content::Documents { documents, blank_rows } => (documents, blank_rows),
                Content::Unusable(fault) if is_folder => {
                    all.skipped.push(Skipped { path, reason: fault.cause });
                    continue;
                }
                Content::Unusable(fault) => return Err(fault.in_file(&path)),
            };
            all.skipped.extend(blank_rows);
            for (document, place) in documents {
                match rows_by_id.entry(document.id.clone()) {
                    Entry::Vacant(entry) => {
                        entry.insert((all.documents.len(), place));
                        all.documents.push(document);
                    }
                    Entry::Occupied(entry) => {
                        let (row, first) = entry.get();
                        check_same(&all.documents[*row], first, document, &place)?;
                    }
                }
            }
        }
    }
    Ok(all)
}

enum Content {
    Documents { documents: Vec<(SourceDocument, Place)>, blank_rows: Vec<Skipped> },
    Unusable(Fault),
}

/// The files under `root`, sorted.
fn walk(root: &Path, skipped: &mut Vec<Skipped>) -> Result<Vec<PathBuf>, Error> {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    let walker = WalkDir::new(root).follow_links(true).sort_by_file_name();
    for entry in walker.into_iter().filter_entry(is_shown) {
        let (path, reason) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) if entry.file_type().is_file() => {
                files.push(entry.into_path());
                continue;
            }
            Ok(entry) => (entry.into_path(), "it is not a regular file"),
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                if !path.is_symlink() {
                    let cause =
                        error.into_io_error().unwrap_or_else(|| std::io::Error::other("a loop"));
                    return Err(Error::Io { path, cause });
                }
                (path, "it is a link that leads nowhere, or in a circle")
            }
        };
        skipped.push(Skipped { path, reason: reason.to_owned() });
    }
    Ok(files)
}

fn read_file(path: &Path) -> Result<Content, Error> {
    let unusable = |cause, mend| Ok(Content::Unusable(Fault::new(cause, mend)));
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let format = match extension.to_str() {
        Some("txt" | "text") => Some(Format::Plain),
        Some("md" | "markdown") => Some(Format::Markdown),
        Some("jsonl" | "ndjson") => None,
        _ => {
            let mend = "save it as .txt, .text, .md, .markdown, .jsonl or .ndjson";
            return unusable("this type of file is not supported", mend);
        }
    };
    let text = text::read(path, format.map_or(MAX_TABLE_BYTES, |_| MAX_DOCUMENT_BYTES))?;
    if text::is_binary(&text) {
        return unusable("the file is binary", "if it is text, save it as UTF-8");
    }
    let text = text::tidy(&text).into_owned();
    if text::is_blank(&text) {
        return unusable("the file is empty", "leave it out");
    }
    let file = path.canonicalize().map_err(Error::io(path))?;
    let Some(format) = format else { return read_rows(path, &file, &text) };
    let (id, spelled) = (derived_id(&file, &[]), path.display().to_string());
    let document =
        SourceDocument { id, path: spelled, file: Some(file), title: None, text, format };
    let documents = vec![(document, Place::File(path.to_owned()))];
    Ok(Content::Documents { documents, blank_rows: Vec::new() })
}

fn read_rows(path: &Path, file: &Path, rows: &str) -> Result<Content, Error> {
    #[derive(Deserialize)]
    struct Row<'a> {
        #[serde(borrow)]
        id: Option<Name<'a>>,
        title: Option<Name<'a>>,
        /// It may be null, but a row without it most likely calls it something else.
        #[serde(deserialize_with = "Option::deserialize")]
        text: Option<String>,
    }
    let (mut documents, mut blank_rows) = (Vec::new(), Vec::new());
    jsonl::for_each_line(rows.as_bytes(), path, |line| {
        let row: Row<'_> = line.parse()?;
        let shown = |raw: &str| Some(text::tidy(raw).into_owned()).filter(|it| !text::is_blank(it));
        let Some(text) = row.text.as_deref().and_then(shown) else {
            let reason = format!("line {} has no text", line.number);
            blank_rows.push(Skipped { path: path.to_owned(), reason });
            return Ok(());
        };
        let title = row.title.and_then(|title| shown(&title.0));
        let id = row.id.map(|id| id.0.into_owned()).filter(|id| !text::is_blank(id));
        // Unlike a line number, the content keeps a row's id when rows are added above it.
        let id = id.unwrap_or_else(|| {
            derived_id(file, &[title.as_deref().unwrap_or("").as_bytes(), text.as_bytes()])
        });
        check_name("the document id", &id)?;
        let place = Place::Line(path.to_owned(), line.number);
        let path = format!("{}#{id}", path.display());
        let file = Some(file.to_owned());
        documents
            .push((SourceDocument { id, path, file, title, text, format: Format::Plain }, place));
        Ok(())
    })?;
    if documents.is_empty() {
        return Ok(Content::Unusable(Fault::new("no row has any text", "leave it out")));
    }
    Ok(Content::Documents { documents, blank_rows })
}

/// `doc-` and half of a SHA-256 digest.
fn derived_id(file: &Path, content: &[&[u8]]) -> String {
    let parts = [&[file.as_os_str().as_encoded_bytes()], content].concat();
    let digest = digest::digest(&digest::SHA256, &parts.join(&0));
    format!("doc-{}", hex::encode(&digest.as_ref()[..16]))
}

/// A document may be reached twice, but an id may not stand for two.
fn check_same(
    first: &SourceDocument,
    first_place: &Place,
    second: SourceDocument,
    second_place: &Place,
) -> Result<(), Error> {
    if first.title == second.title && first.text == second.text {
        return Ok(());
    }
    let [first, second_place] = [first_place, second_place].map(Place::to_string);
    Err(Error::ClashingIds { id: second.id, first, second: second_place })
}
