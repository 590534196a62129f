//! Text that belongs to a document, and that no query reads.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use veilrag_graph::DocumentId;

use super::Edit;
use crate::Error;
use crate::blocks::{pack, take};
use crate::catalog::{AnnexKey, TEXT};

/// New contents, in which `None` is a removal.
pub(crate) type Annexes = BTreeMap<AnnexKey, Option<Vec<u8>>>;

impl Edit<'_> {
    pub(crate) fn put_annex(&mut self, key: AnnexKey, value: &impl Serialize) {
        self.annexes.insert(key, Some(pack(value)));
    }

    /// Removes those that the vault has, unless they are put or kept after this.
    pub(crate) fn drop_annexes_of(&mut self, document: DocumentId) {
        self.annexes.extend(self.vault.catalog.annexes_of(document).map(|key| (key, None)));
    }

    pub(crate) fn keep_annex(&mut self, key: &AnnexKey) {
        self.annexes.remove(key);
    }

    /// What the vault has under each of `keys`.
    pub(crate) fn load_annexes<T: DeserializeOwned>(
        &mut self,
        keys: &[AnnexKey],
    ) -> Result<Vec<Option<T>>, Error> {
        let places =
            Vec::from_iter(keys.iter().map(|key| self.catalog().annexes.get(key).cloned()));
        let bytes = self.read(TEXT, places.iter().flatten().cloned().flatten().collect())?;
        let mut rest = &bytes[..];
        Ok(places.iter().map(|place| place.as_ref().map(|it| take(&mut rest, it))).collect())
    }
}
