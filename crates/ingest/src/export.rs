//! Writes a corpus as a bundle.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use npyz::WriterBuilder;
use serde_json::{Value, json};
use veilrag_graph::{ChunkId, Corpus, Fragment, Vector};

use crate::error::{Error, Fault};

/// Refuses a folder that holds anything, since a bundle would overwrite or mix with it.
pub fn check_bundle_folder(folder: &Path) -> Result<(), Error> {
    if folder.exists() && folder.read_dir().map_err(Error::io(folder))?.next().is_some() {
        return Err(Fault::new("the folder is not empty", "name a new one").in_file(folder));
    }
    Ok(())
}

/// Writes `corpus`, whose records have one fragment and one vector each, with no queries.
///
/// Beside a bundle's usual fields it writes `headings` and `further_source_ids` where there are
/// any, which [`import`](crate::import) reads back.
pub fn write_bundle(corpus: &Corpus, dimension: usize, folder: &Path) -> Result<(), Error> {
    check_bundle_folder(folder)?;
    write_all(corpus, dimension, folder)
        .map_err(|cause| Error::Write { path: folder.to_owned(), cause })
}

fn write_all(corpus: &Corpus, dimension: usize, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let ids = |rows: &[ChunkId]| {
        Value::from_iter(rows.iter().map(|&row| &*corpus.chunks[row as usize].id))
    };
    let described = |mut row: Value, fragment: &Fragment| {
        row["description"] = fragment.description.as_str().into();
        row["source_ids"] = ids(&fragment.sources);
        if !fragment.further_sources.is_empty() {
            row["further_source_ids"] = ids(&fragment.further_sources);
        }
        row
    };
    let chunks = corpus.chunks.iter().filter_map(|chunk| {
        let document = &corpus.documents[chunk.document? as usize].id;
        let mut row = json!({ "id": chunk.id, "doc_id": document, "file_path": chunk.path, "text": chunk.text });
        if !chunk.headings.is_empty() {
            row["headings"] = chunk.headings.as_str().into();
        }
        Some((row, chunk.vector.as_ref()))
    });
    let entities = corpus.entities.iter().map(|entity| {
        let fragment = &entity.fragments[0];
        (
            described(json!({ "name": entity.name, "type": fragment.label }), fragment),
            entity.vector.as_ref(),
        )
    });
    let relations = corpus.relations.iter().map(|relation| {
        let [source, target] = relation.ends.map(|end| &corpus.entities[end as usize].name);
        let fragment = &relation.fragments[0];
        let row = json!({ "source": source, "target": target, "keywords": fragment.label, "weight": fragment.weight });
        (described(row, fragment), relation.vector.as_ref())
    });

    // The chunks come last, so that a bundle which was cut short is refused by name.
    write_table(
        folder,
        "queries",
        &["queries.q", "queries.ll", "queries.hl"],
        dimension,
        [].into_iter(),
    )?;
    write_table(folder, "relations", &["relations"], dimension, relations)?;
    write_table(folder, "entities", &["entities"], dimension, entities)?;
    write_table(folder, "chunks", &["chunks"], dimension, chunks)
}

fn write_table<'a>(
    folder: &Path,
    table: &str,
    matrices: &[&str],
    dimension: usize,
    rows: impl Iterator<Item = (Value, Option<&'a Vector>)>,
) -> io::Result<()> {
    let mut lines = create(&folder.join(format!("{table}.jsonl")))?;
    let mut vectors = Vec::new();
    for (row, vector) in rows {
        writeln!(lines, "{row}")?;
        vectors.push(vector.ok_or_else(|| io::Error::other("a record has no vector"))?);
    }
    lines.into_inner()?.sync_all()?;
    for matrix in matrices {
        let mut file = create(&folder.join(format!("{matrix}.npy")))?;
        let shape = [vectors.len() as u64, dimension as u64];
        let mut writer =
            npyz::WriteOptions::new().default_dtype().shape(&shape).writer(&mut file).begin_nd()?;
        writer
            .extend(vectors.iter().flat_map(|vector| vector.halves()).map(|half| half.to_f32()))?;
        writer.finish()?;
        file.into_inner()?.sync_all()?;
    }
    Ok(())
}

/// A bundle is plaintext, so only its owner may read it.
fn create(path: &Path) -> io::Result<BufWriter<File>> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    Ok(BufWriter::new(options.write(true).create_new(true).open(path)?))
}
