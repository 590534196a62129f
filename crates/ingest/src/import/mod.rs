//! Reads a graph that another system extracted, and changes nothing in it.

mod assembly;
mod bundle;
mod graphml;
mod json;
mod vector_db;
mod working_directory;

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use veilrag_graph::Corpus;

use crate::error::{Error, Fault};
use crate::progress::Progress;

/// The result of [`import`].
#[derive(Clone, Debug, PartialEq)]
pub struct Imported {
    /// One imported fragment for each record, and vectors where the source had them.
    pub corpus: Corpus,
    /// What was read.
    pub kind: ImportKind,
    /// The length of the vectors, if the source had any.
    pub dimension: Option<usize>,
    /// What pointed at nothing.
    pub dangling: Dangling,
    /// The name of the model that made the vectors, if their maker gave one.
    pub model: Option<String>,
}

/// The layouts that [`import`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportKind {
    /// `chunks`, `entities` and `relations`, each as a JSON Lines table and a `.npy` matrix.
    Bundle,
    /// LightRAG's default storages, from October 2024 to 1.5.7.
    WorkingDirectory,
}

/// Counts of references that led nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Dangling {
    /// Distinct source ids with no chunk. Each became a chunk with no document.
    pub source_ids: usize,
    /// Distinct relation ends with no entity. Each became an entity of type `UNKNOWN`.
    pub relation_ends: usize,
    /// Vectors of no chunk, entity or relation. They were dropped.
    pub vector_rows: usize,
    /// Documents with no chunk. They were left out.
    pub empty_documents: usize,
}

/// Reads a bundle or a LightRAG working directory: `path` itself, or the only one inside it.
///
/// `progress` is told the bytes done and the bytes in all, from any thread.
pub fn import(path: &Path, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<Imported, Error> {
    let (directory, kind) = locate(path)?;
    let (required, optional) = kind.files();
    if let Some(missing) = required.iter().find(|name| !directory.join(name).exists()) {
        let mend = match kind {
            ImportKind::Bundle => "a bundle has a .jsonl and a .npy file for each of its tables",
            ImportKind::WorkingDirectory => {
                "copy the whole directory of LightRAG's default storages"
            }
        };
        return Err(Fault::new("the file is missing", mend).in_file(&directory.join(missing)));
    }
    let files = required.iter().chain(optional).flat_map(|name| directory.join(name).metadata());
    let progress = Progress::start(files.map(|file| file.len()).sum(), progress);

    let (assembly, dimension) = match kind {
        ImportKind::Bundle => bundle::read(&directory, &progress),
        ImportKind::WorkingDirectory => working_directory::read(&directory, &progress),
    }?;
    let (corpus, dangling) = assembly.finish();
    if corpus.chunks.is_empty() && corpus.entities.is_empty() {
        let fault =
            Fault::new("it has no chunks, entities or relations", "add documents to it first");
        return Err(fault.in_file(&directory));
    }
    progress.finish();
    Ok(Imported { corpus, kind, dimension, dangling, model: None })
}

/// Reads the rows of a bundle's chunks, entities and relations from memory. Either each has its
/// `vector` as a list of numbers, or none has. An error says which row is at fault.
pub fn import_rows(tables: [&[&str]; 3], model: Option<String>) -> Result<Imported, String> {
    let (assembly, dimension) = bundle::read_rows(tables)?;
    let (corpus, dangling) = assembly.finish();
    Ok(Imported { corpus, kind: ImportKind::Bundle, dimension, dangling, model })
}

impl ImportKind {
    /// The layout that `directory` has any file of, so that a lost file is reported as lost.
    fn of(directory: &Path) -> Option<Self> {
        let present = |kind: &Self| {
            let (required, optional) = kind.files();
            required.iter().chain(optional).filter(|name| directory.join(name).exists()).count()
        };
        let kinds = [Self::Bundle, Self::WorkingDirectory].into_iter();
        kinds.filter(|kind| present(kind) > 0).max_by_key(present)
    }

    /// The files that it must have, and the others that are read if they are there.
    fn files(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Bundle => (bundle::FILES.as_flattened(), &[]),
            Self::WorkingDirectory => (&working_directory::REQUIRED, &working_directory::OPTIONAL),
        }
    }
}

fn locate(path: &Path) -> Result<(PathBuf, ImportKind), Error> {
    if let Some(kind) = ImportKind::of(path) {
        return Ok((path.to_owned(), kind));
    }
    if path.is_file() {
        return Err(Fault::new("it is a file", "name the directory that holds it").in_file(path));
    }
    let mut workspaces = Vec::new();
    for entry in fs::read_dir(path).map_err(Error::io(path))? {
        let entry = entry.map_err(Error::io(path))?;
        workspaces.extend(ImportKind::of(&entry.path()).map(|kind| (entry.file_name(), kind)));
    }
    match workspaces.as_slice() {
        [(name, kind)] => Ok((path.join(name), *kind)),
        [] => Err(Fault::new(
            "it is neither a LightRAG working directory nor a bundle",
            "name a directory that holds graph_chunk_entity_relation.graphml or entities.jsonl",
        )
        .in_file(path)),
        several => {
            let mut names: Vec<_> =
                several.iter().map(|(name, _)| name.display().to_string()).collect();
            names.sort();
            Err(Error::SeveralWorkspaces { path: path.to_owned(), names })
        }
    }
}
