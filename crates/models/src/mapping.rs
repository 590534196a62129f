//! Read-only file mappings.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

/// Maps a model's file. Copying 90 MB of weights would take as long as the rest of a load.
pub(crate) fn map(path: &Path) -> io::Result<Mmap> {
    let file = File::open(path)?;
    // SAFETY: the mapping is sound while nobody writes to the file or shortens it. Downloads are
    // renamed into place and never written again, and `ModelSource::Folder` asks the same of a
    // folder's owner. Whoever can write there already decides what the model computes.
    unsafe { Mmap::map(&file) }
}
