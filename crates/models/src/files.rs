//! The three files that make a model, and the fingerprint that they give it.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use memmap2::Mmap;

use crate::{Error, mapping};

/// A model's files, in the order in which they are fingerprinted.
pub(crate) const FILE_NAMES: [&str; 3] = ["config.json", "model.safetensors", "tokenizer.json"];

pub(crate) struct ModelFiles {
    pub config: ModelFile,
    pub weights: ModelFile,
    pub tokenizer: ModelFile,
}

impl ModelFiles {
    pub fn fingerprint(&self) -> String {
        fingerprint(self.digests().each_ref().map(String::as_str))
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let [config, weights, tokenizer] = FILE_NAMES.map(|name| ModelFile::open(folder, name));
        Ok(Self { config: config?, weights: weights?, tokenizer: tokenizer? })
    }

    /// Each file's SHA-256, in the order of [`FILE_NAMES`].
    pub fn digests(&self) -> [String; 3] {
        [&self.config, &self.weights, &self.tokenizer].map(|file| sha256(&file.bytes))
    }
}

/// A file's contents, with its path for error messages.
pub(crate) struct ModelFile {
    pub path: PathBuf,
    pub bytes: Mmap,
}

impl ModelFile {
    fn open(folder: &Path, name: &str) -> Result<Self, Error> {
        let path = folder.join(name);
        let bytes = mapping::map(&path).map_err(|cause| Error::unreadable(&path, cause))?;
        Ok(Self { path, bytes })
    }
}

/// Hashes the listing that `sha256sum` prints, so that anyone can recompute a fingerprint:
/// `sha256sum config.json model.safetensors tokenizer.json | sha256sum`.
pub(crate) fn fingerprint(digests: [&str; 3]) -> String {
    let lines = [0, 1, 2].map(|file| format!("{}  {}\n", digests[file], FILE_NAMES[file]));
    sha256(lines.concat().as_bytes())
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}
