use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use veilrag_ingest::SourceDocument;
use veilrag_readers::{Outcome, Parsers, ReadOptions, read_documents};

pub type Read = (Vec<SourceDocument>, Outcome);

pub const PASSWORD: &str = "sésame";

pub fn put(directory: &TempDir, name: &str, content: impl AsRef<[u8]>) {
    let path = directory.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// The test harness cannot be the parser process, which the command's tests cover.
pub fn read(paths: &[PathBuf]) -> Read {
    let passwords =
        ["owner", "plain", PASSWORD].map(|password| password.to_owned().into()).to_vec();
    let parsers = Parsers::UnconfinedInThisProcess;
    read_documents(paths, ReadOptions { passwords, parsers, ..ReadOptions::default() })
}

pub fn read_one(name: &str, content: impl AsRef<[u8]>) -> Read {
    let directory = TempDir::new().unwrap();
    put(&directory, name, content);
    read(&[directory.path().join(name)])
}

/// The one document of a file that is read in full.
#[track_caller]
pub fn document(name: &str, content: impl AsRef<[u8]>) -> SourceDocument {
    let (documents, outcome) = read_one(name, content);
    assert_eq!((outcome.failed, outcome.skipped), (vec![], vec![]));
    let [document] = documents.try_into().unwrap();
    document
}

#[track_caller]
pub fn text_of(name: &str, content: impl AsRef<[u8]>) -> String {
    document(name, content).text
}

#[track_caller]
pub fn assert_failed((_, outcome): &Read, parts: &[&str]) {
    let [failure] = &outcome.failed[..] else { panic!("{outcome:?}") };
    assert!(parts.iter().all(|part| failure.to_string().contains(part)), "{failure}");
}

/// Markdown made of these blocks.
pub fn blocks(blocks: &[&str]) -> String {
    blocks.join("\n\n") + "\n\n"
}
