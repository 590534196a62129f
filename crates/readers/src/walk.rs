//! Finds the files under the paths that the user gave.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::kind::Kind;
use crate::reading::Outcome;
use crate::refusal::Refusal;

/// A file of a known format.
pub(crate) struct Found {
    /// As the user spelled it.
    pub path: PathBuf,
    pub kind: Kind,
    pub bytes: u64,
    /// Whether the user named it, and not only its folder.
    pub is_named: bool,
}

/// In the order of `paths`, and sorted within a folder.
pub(crate) fn find(paths: &[PathBuf], outcome: &mut Outcome) -> Vec<Found> {
    let mut files = Vec::new();
    for root in paths {
        match root.canonicalize() {
            Ok(full) => {
                outcome.inventory.roots.insert(full);
                walk(root, &mut files, outcome);
            }
            Err(cause) => outcome.refuse(root, true, &cause.into()),
        }
    }
    files
}

/// Hidden entries, the lock files of Office and the metadata of macOS.
pub(crate) fn is_clutter(name: &[u8]) -> bool {
    name.starts_with(b".") || name.starts_with(b"~$") || name == b"__MACOSX"
}

fn walk(root: &Path, files: &mut Vec<Found>, outcome: &mut Outcome) {
    let is_shown =
        |entry: &DirEntry| entry.depth() == 0 || !is_clutter(entry.file_name().as_encoded_bytes());
    let walker = WalkDir::new(root).follow_links(true).sort_by_file_name();
    for entry in walker.into_iter().filter_entry(is_shown) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                let is_dead_link = path.is_symlink() && matches!(path.try_exists(), Ok(false));
                match error.into_io_error().filter(|_| !is_dead_link) {
                    Some(cause) => outcome.refuse(&path, true, &cause.into()),
                    None => outcome.skip(&path, "it is a link that leads nowhere, or in a circle"),
                }
                continue;
            }
        };
        let (path, is_named) = (entry.path(), entry.depth() == 0);
        if path.is_dir() {
            continue;
        }
        let kind = if is_named || path.is_file() {
            Kind::of(path)
        } else {
            Err(Refusal::Unsupported("a regular file".to_owned()))
        };
        match kind {
            Ok(kind) => {
                let bytes = entry.metadata().map_or(0, |metadata| metadata.len());
                files.push(Found { path: path.to_owned(), kind, bytes, is_named });
            }
            Err(refusal) => outcome.refuse(path, is_named, &refusal),
        }
    }
}
