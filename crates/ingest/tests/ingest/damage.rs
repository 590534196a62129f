//! Seeded fuzzing: damaged input gives an error or a sound corpus, and never a panic.

use std::fs;
use std::path::{Path, PathBuf};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;
use veilrag_ingest::{Error, Format, keywords, read_queries, text};

use crate::extraction::{document, extracted};
use crate::support::{bundle, import, working_directory};

const ROUNDS_PER_FILE: usize = 150;

/// Pieces that mean something to one of the parsers.
const PIECES: &str = "\"|\\|\\ud800|{|}|[|]|,|:|NaN|null|-1|1e999|99999999999999999999|<|>|&|&#0;|\
    </node>|<edge>|<![CDATA[|=|\n|\n\n|\r|\0|\u{feff}|\u{a0}|\u{301}|# |---\n|```|**|- |(|)|.|. |\
    Dr. |I|'s|’S| of the |The |She |İ|ß|㍿|雨|。|さん|에서|www.|@|🐝| ";

fn damaged(original: &[u8], random: &mut ChaCha8Rng) -> Vec<u8> {
    let pieces: Vec<&str> = PIECES.split('|').collect();
    let mut bytes = original.to_vec();
    for _ in 0..random.random_range(1..=4) {
        let start = random.random_range(0..=bytes.len());
        let span = start..bytes.len().min(start + random.random_range(0..12));
        let replacement = match random.random_range(0..8) {
            0 => {
                bytes.truncate(start);
                Vec::new()
            }
            1 => bytes[span.clone()].repeat(3),
            2 | 3 => span.clone().map(|_| random.random()).collect(),
            _ => pieces.choose(random).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..span.end.min(bytes.len()), replacement);
    }
    bytes
}

/// Damages each file of `directory` in turn. Some damage must be refused, and some be harmless.
fn fuzz(directory: &TempDir, read: impl Fn(&Path) -> Result<(), Error>) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut files: Vec<PathBuf> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let mut refusals = 0;
    for file in &files {
        let original = fs::read(file).unwrap();
        for _ in 0..ROUNDS_PER_FILE {
            fs::write(file, damaged(&original, &mut random)).unwrap();
            if let Err(error) = read(directory.path()) {
                assert!(error.to_string().contains(directory.path().to_str().unwrap()), "{error}");
                refusals += 1;
            }
        }
        fs::write(file, original).unwrap();
    }
    assert!((1..files.len() * ROUNDS_PER_FILE).contains(&refusals));
}

#[test]
fn damaged_bundles() {
    fuzz(&bundle(), |path| import(path).and_then(|_| read_queries(path)).map(drop));
}

#[test]
fn damaged_working_directories() {
    fuzz(&working_directory(), |path| import(path).map(drop));
}

/// As Markdown and as plain text.
fn extract_if_any(text: &str, tokens: usize) {
    if !text::is_blank(&text::tidy(text)) {
        let [markdown, plain] = [("a", Format::Markdown), ("b", Format::Plain)]
            .map(|(id, format)| document(id, None, text, format));
        extracted(&[markdown, plain], tokens);
    }
}

#[test]
fn damaged_documents() {
    let prose =
        "Dr. Ada Moss’s mill (AC-7) is in St. Anne's Bay. She left; 张伟医生在青山医院工作。";
    let table = format!("|a|b|\n|-|-|\n{}", "|`c`|&amp;|\n".repeat(9));
    let markdown =
        format!("---\ntitle: Mill\n---\n# Ada Moss\n\n- {prose}\n\n<!-- page 2 -->\n\n{table}");
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for original in [markdown, format!("Ada Moss (miller)\n\n{prose}\n{prose}")] {
        for _ in 0..ROUNDS_PER_FILE {
            extract_if_any(&text::decode(&damaged(original.as_bytes(), &mut random)), 16);
        }
    }
}

#[test]
fn any_text_can_be_extracted_and_asked() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let pieces: Vec<&str> =
        PIECES.split('|').chain(["Ada ", "Moss", "rye ", "AC-7", "May ", "|"]).collect();
    for _ in 0..10 * ROUNDS_PER_FILE {
        let length = random.random_range(1..60);
        let text: String = (0..length).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        assert_eq!(keywords(&text).low_level.is_empty(), text.trim().is_empty(), "{text:?}");
        extract_if_any(&text, 24);
    }
}
