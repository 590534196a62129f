//! Reads files and folders a bounded group of documents at a time.

use std::collections::hash_map::Entry;
use std::fmt;
use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use veilrag_ingest::{Inventory, SourceDocument};

use crate::file::{self, Contents};
use crate::kind::Kind;
use crate::limits::GROUP_BYTES;
use crate::options::ReadOptions;
use crate::refusal::Refusal;
use crate::rows::Rows;
use crate::walk::{self, Found};

/// Yields the documents under some paths in groups, in order and each id once. A file that cannot
/// be read stops nothing: [`Reading::finish`] lists it.
#[must_use = "nothing is read until it is iterated, and only `finish` tells what failed"]
pub struct Reading {
    options: ReadOptions,
    files: Peekable<std::vec::IntoIter<Found>>,
    /// The JSON Lines file that the last group ended in.
    open: Option<(Found, Rows)>,
    seen: FxHashMap<String, Seen>,
    /// The full paths of the files of which some part failed.
    faulty: FxHashSet<PathBuf>,
    outcome: Outcome,
    done_bytes: AtomicU64,
    total_bytes: u64,
}

/// How a reading ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "it lists the files that failed"]
pub struct Outcome {
    /// What was found, which tells a vault what is gone.
    pub inventory: Inventory,
    /// Files in folders, and parts of files, that hold no text or are of no known format.
    pub skipped: Vec<Remark>,
    /// Files, and parts of files, that could not be read.
    pub failed: Vec<Remark>,
}

/// What kept a file, or a part of it, from being read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// The file, as the user spelled it.
    pub path: PathBuf,
    /// Any part, then the cause and the mend.
    pub reason: String,
}

/// Enough of a document to tell a second sight of it from another that claims its id.
struct Seen {
    fingerprint: [u8; 16],
    path: Arc<Path>,
    line: Option<u64>,
}

/// Reads everything at once, which suits a few files.
pub fn read_documents(paths: &[PathBuf], options: ReadOptions) -> (Vec<SourceDocument>, Outcome) {
    let mut reading = Reading::new(paths, options);
    (reading.by_ref().flatten().collect(), reading.finish())
}

impl Reading {
    /// Lists the files, and reads none yet. Hidden entries of folders are ignored.
    pub fn new(paths: &[PathBuf], options: ReadOptions) -> Self {
        let mut outcome = Outcome::default();
        let files = walk::find(paths, &mut outcome);
        Self {
            options,
            total_bytes: files.iter().map(|file| file.bytes).sum(),
            files: files.into_iter().peekable(),
            open: None,
            seen: FxHashMap::default(),
            faulty: FxHashSet::default(),
            outcome,
            done_bytes: AtomicU64::new(0),
        }
    }

    /// Says what became of the files that were reached.
    pub fn finish(self) -> Outcome {
        let Self { mut outcome, seen, faulty, .. } = self;
        outcome.inventory.ids = seen.into_keys().collect();
        outcome.inventory.files.retain(|file| !faulty.contains(file));
        outcome.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        outcome.failed.sort_by(|a, b| a.path.cmp(&b.path));
        outcome
    }

    /// Reads whole files on every core, until `room` is taken or JSON Lines comes next.
    fn read_files(&mut self, room: usize, group: &mut Vec<SourceDocument>) {
        let Self { options, files, done_bytes, total_bytes, .. } = self;
        let taken = AtomicUsize::new(0);
        let wanted = std::iter::from_fn(|| {
            let may_go_on = taken.load(Relaxed) < room && !options.interrupt.load(Relaxed);
            files.next_if(|found| may_go_on && found.kind != Kind::JsonLines)
        });
        let read = |(index, found): (usize, Found)| {
            let contents = file::read(&found, options);
            taken.fetch_add(contents.as_ref().map_or(0, Contents::bytes), Relaxed);
            tell(options, done_bytes.fetch_add(found.bytes, Relaxed) + found.bytes, *total_bytes);
            (index, found, contents)
        };
        let mut all: Vec<_> = wanted.fuse().enumerate().par_bridge().map(read).collect();
        all.sort_unstable_by_key(|(index, ..)| *index);
        for (_, found, contents) in all {
            self.admit(&found, contents, true, group);
        }
    }

    fn read_rows(
        &mut self,
        found: Found,
        mut rows: Rows,
        room: usize,
        group: &mut Vec<SourceDocument>,
    ) {
        let contents = rows.read(room);
        let is_last = contents.is_err() || rows.is_finished;
        self.admit(&found, contents, is_last, group);
        let done = self.done_bytes.get_mut();
        if is_last {
            *done += found.bytes;
            tell(&self.options, *done, self.total_bytes);
        } else {
            tell(&self.options, *done + rows.bytes_read.min(found.bytes), self.total_bytes);
            self.open = Some((found, rows));
        }
    }

    /// Adds a file's new documents to `group`, and notes all else. `is_last` says that the file
    /// has no more.
    fn admit(
        &mut self,
        found: &Found,
        contents: Result<Contents, Refusal>,
        is_last: bool,
        group: &mut Vec<SourceDocument>,
    ) {
        let Contents { file, documents, skipped, mut failed } = match contents {
            Ok(contents) => contents,
            Err(refusal) => return self.outcome.refuse(&found.path, found.is_named, &refusal),
        };
        let path = Arc::<Path>::from(&*found.path);
        for (document, line) in documents {
            let title = document.title.as_deref().unwrap_or_default();
            let fingerprint = file::fingerprint(&[title.as_bytes(), document.text.as_bytes()]);
            let new = Seen { fingerprint, path: path.clone(), line };
            match self.seen.entry(document.id.clone()) {
                Entry::Vacant(entry) => {
                    entry.insert(new);
                    group.push(document);
                }
                Entry::Occupied(first) if first.get().fingerprint == fingerprint => {}
                Entry::Occupied(first) => failed.push(format!(
                    "{} and {new} both have the document id {:?}; give each its own",
                    first.get(),
                    document.id
                )),
            }
        }
        if !failed.is_empty() {
            self.faulty.insert(file);
        } else if is_last {
            self.outcome.inventory.files.insert(file);
        }
        let remark = |reason| Remark { path: found.path.clone(), reason };
        self.outcome.skipped.extend(skipped.into_iter().map(remark));
        self.outcome.failed.extend(failed.into_iter().map(remark));
    }
}

impl Iterator for Reading {
    type Item = Vec<SourceDocument>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut group, mut room) = (Vec::new(), GROUP_BYTES);
        while room > 0 && !self.options.interrupt.load(Relaxed) {
            let before = group.len();
            if let Some((found, rows)) = self.open.take() {
                self.read_rows(found, rows, room, &mut group);
            } else if let Some(found) = self.files.next_if(|found| found.kind == Kind::JsonLines) {
                match Rows::open(&found.path) {
                    Ok(Some(rows)) => self.open = Some((found, rows)),
                    Ok(None) => {
                        let found = Found { kind: Kind::Json, ..found };
                        *self.done_bytes.get_mut() += found.bytes;
                        self.admit(&found, file::read(&found, &self.options), true, &mut group);
                    }
                    Err(refusal) => self.outcome.refuse(&found.path, found.is_named, &refusal),
                }
            } else if self.files.peek().is_some() {
                self.read_files(room, &mut group);
            } else {
                break;
            }
            room = room.saturating_sub(group[before..].iter().map(file::weight).sum());
        }
        (!group.is_empty()).then_some(group)
    }
}

impl Outcome {
    pub(crate) fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped.push(Remark { path: path.to_owned(), reason: reason.to_owned() });
    }

    /// A file that the user named was meant to be a document, so it is never merely skipped.
    pub(crate) fn refuse(&mut self, path: &Path, is_named: bool, refusal: &Refusal) {
        let is_skipped = refusal.is_harmless() && !is_named;
        let list = if is_skipped { &mut self.skipped } else { &mut self.failed };
        list.push(Remark { path: path.to_owned(), reason: refusal.to_string() });
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.reason)
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ", line {line}"))
    }
}

fn tell(options: &ReadOptions, done_bytes: u64, total_bytes: u64) {
    if let Some(on_progress) = &options.on_progress {
        on_progress(done_bytes, total_bytes);
    }
}
