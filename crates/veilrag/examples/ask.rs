//! Ingests a folder into a throwaway vault, and asks it a question.
//!
//! ```sh
//! cargo run --release --example ask -- samples "Who runs the pharmacy?"
//! ```

use veilrag::readers::{self, ReadOptions, Reading};
use veilrag::{Metadata, Options, Query, Vault};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    readers::serve_if_parser();
    let mut arguments = std::env::args().skip(1);
    let (folder, question) =
        arguments.next().zip(arguments.next()).ok_or("give a folder and a question")?;

    let directory = tempfile::tempdir()?;
    let mut vault = Vault::open_or_create(directory.path(), Options::default())?;
    let mut reading = Reading::new(&[folder.into()], ReadOptions::default());
    for documents in &mut reading {
        vault.ingest(&documents, &Metadata::default())?;
    }
    if let Some(failure) = reading.finish().failed.first() {
        return Err(failure.to_string().into());
    }

    let found = vault.query(&Query::new(question))?.found;
    for entity in found.entities.iter().take(3) {
        println!("{} ({})", entity.name, entity.kind);
    }
    for chunk in found.chunks.iter().take(4) {
        println!("\n{}:\n{}", chunk.path, chunk.content);
    }
    Ok(vault.close()?)
}
