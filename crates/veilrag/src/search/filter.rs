//! Which documents a query may draw on.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, DocumentRow};
use crate::{Date, Error};

/// Which documents a query may draw on: those that pass every test that is set. A note passes
/// only if all that it draws on does too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// It has one of these ids.
    pub documents: Option<BTreeSet<String>>,
    /// Its path is one of these, or lies under one.
    pub paths: Option<Vec<String>>,
    /// It has one of these labels.
    pub labels: Option<Vec<String>>,
    /// It has a date, and that is this or later.
    pub since: Option<Date>,
    /// It has a date, and that is this or earlier.
    pub until: Option<Date>,
    /// It also has one of these labels. This is for whoever grants access, and the rest for
    /// whoever asks.
    pub clearance: Option<Vec<String>>,
}

impl Filter {
    /// Only the documents with these ids.
    pub fn documents(ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { documents: Some(ids.into_iter().map(Into::into).collect()), ..Self::default() }
    }

    /// No document.
    pub fn nothing() -> Self {
        Self::documents([""; 0])
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        match (self.since, self.until) {
            (Some(since), Some(until)) if since > until => Err(Error::BadRequest(format!(
                "the filter's dates run backwards, from {since} to {until}; swap them"
            ))),
            _ => Ok(()),
        }
    }

    /// For each document's row, whether it passes.
    pub(super) fn passed(&self, catalog: &Catalog) -> Vec<bool> {
        let labels = [&self.labels, &self.clearance].into_iter().flatten();
        let spellings =
            |all: &Vec<String>| all.iter().flat_map(|it| catalog.spellings_of_label(it)).collect();
        let labels: Vec<FxHashSet<_>> = labels.map(spellings).collect();
        let passes = |DocumentRow { id, labels: own, date, .. }: &DocumentRow| {
            self.documents.as_ref().is_none_or(|ids| ids.contains(id))
                && labels.iter().all(|wanted| own.iter().any(|label| wanted.contains(label)))
                && self.since.is_none_or(|since| date.is_some_and(|date| since <= date))
                && self.until.is_none_or(|until| date.is_some_and(|date| date <= until))
        };
        let mut passed =
            Vec::from_iter(catalog.documents.iter().map(|it| it.as_ref().is_some_and(passes)));
        if let Some(paths) = &self.paths {
            let paths = FxHashSet::from_iter(paths.iter().map(|path| parts(path)));
            for (_, chunk) in catalog.live_chunks() {
                if let Some(row) = chunk.document {
                    let own = parts(&chunk.path);
                    passed[row as usize] &= (0..=own.len()).any(|end| paths.contains(&own[..end]));
                }
            }
        }
        let failed =
            catalog.live_documents().map(|(row, _)| row).filter(|&row| !passed[row as usize]);
        catalog
            .with_derived(&failed.collect())
            .into_iter()
            .for_each(|row| passed[row as usize] = false);
        passed
    }
}

fn parts(path: &str) -> Vec<Component<'_>> {
    Path::new(path).components().filter(|part| *part != Component::CurDir).collect()
}
