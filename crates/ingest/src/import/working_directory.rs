//! A LightRAG working directory: a graph, key-value stores and vector files.

use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use struson::reader::JsonReader;
use veilrag_graph::SEPARATOR;

use super::assembly::{Assembly, Item, Passage};
use super::vector_db::VectorDb;
use super::{graphml, json};
use crate::error::Error;
use crate::progress::Progress;
use crate::{headings, npy};

pub(super) const REQUIRED: [&str; 2] = [GRAPH, CHUNKS];
/// Older releases lack some of these, and other back ends keep the vectors elsewhere.
pub(super) const OPTIONAL: [&str; 7] =
    [DOCUMENTS, STATUSES, ENTITY_SOURCES, RELATION_SOURCES, VECTORS[0], VECTORS[1], VECTORS[2]];

const GRAPH: &str = "graph_chunk_entity_relation.graphml";
const CHUNKS: &str = "kv_store_text_chunks.json";
const DOCUMENTS: &str = "kv_store_full_docs.json";
const STATUSES: &str = "kv_store_doc_status.json";
const ENTITY_SOURCES: &str = "kv_store_entity_chunks.json";
const RELATION_SOURCES: &str = "kv_store_relation_chunks.json";
const VECTORS: [&str; 3] = ["vdb_chunks.json", "vdb_entities.json", "vdb_relationships.json"];

/// Returns the rows and the dimension of their vectors.
pub(super) fn read(
    directory: &Path,
    progress: &Progress<'_>,
) -> Result<(Assembly, Option<usize>), Error> {
    let present = |name: &str| Some(directory.join(name)).filter(|path| path.exists());
    let read_tables = || {
        let mut assembly = Assembly::default();
        read_chunks(&directory.join(CHUNKS), &mut assembly, progress)?;
        graphml::read(&directory.join(GRAPH), &mut assembly, progress)?;
        for path in [DOCUMENTS, STATUSES].into_iter().filter_map(present) {
            read_document_ids(&path, &mut assembly, progress)?;
        }
        if let Some(path) = present(ENTITY_SOURCES) {
            read_sources(&path, &mut assembly, progress, Assembly::find_entity)?;
        }
        if let Some(path) = present(RELATION_SOURCES) {
            read_sources(&path, &mut assembly, progress, |assembly, key| {
                assembly.find_relation(key.split_once(SEPARATOR)?.into())
            })?;
        }
        Ok::<_, Error>(assembly)
    };
    let read_vectors = || {
        let paths = VECTORS.into_par_iter().filter_map(present);
        paths.map(|path| VectorDb::read(&path, progress)).collect::<Vec<_>>()
    };
    let (assembly, stores) = rayon::join(read_tables, read_vectors);
    let mut assembly = assembly?;
    let stores = stores.into_iter().collect::<Result<Vec<_>, _>>()?;
    let dimension = npy::common_dimension(stores.iter().filter_map(VectorDb::dimension))?;
    for store in stores {
        store.attach_to(&mut assembly);
    }
    Ok((assembly, dimension))
}

#[derive(Deserialize)]
struct ChunkRow {
    content: String,
    full_doc_id: Option<String>,
    file_path: Option<String>,
    chunk_order_index: Option<Value>,
    /// An object that holds `parent_headings`, or in older rows a string beside them.
    heading: Option<Value>,
    parent_headings: Option<Value>,
}

impl ChunkRow {
    /// LightRAG shows a chunk's parent headings, and not its own.
    fn headings(&self) -> String {
        let parents = match &self.heading {
            Some(Value::Object(nested)) => nested.get("parent_headings"),
            _ => self.parent_headings.as_ref(),
        };
        let levels = parents.and_then(Value::as_array).into_iter().flatten();
        headings::render(levels.filter_map(|level| match level {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) if number.as_f64() != Some(0.0) => Some(number.to_string()),
            _ => None,
        }))
    }
}

/// Concurrent inserts store chunks in any order, so each document's are sorted.
fn read_chunks(path: &Path, assembly: &mut Assembly, progress: &Progress<'_>) -> Result<(), Error> {
    let mut documents = IndexMap::<String, Vec<(Option<i64>, Passage)>>::new();
    json::for_each_member(path, progress, |id, json| {
        let row: ChunkRow = json.deserialize_next()?;
        let headings = row.headings();
        // A hand-made graph's chunk may have no document, yet must be erasable as one.
        let document = row.full_doc_id.filter(|id| !id.is_empty()).unwrap_or_else(|| id.clone());
        let passages = documents.entry(document.clone()).or_default();
        let passage = Passage { id, document, path: row.file_path, headings, text: row.content };
        let order = row.chunk_order_index.as_ref().and_then(json::number);
        passages.push((order.map(|order| order as i64), passage));
        Ok(())
    })?;
    for mut passages in documents.into_values() {
        passages.sort_by_key(|&(order, _)| order);
        for (_, passage) in passages {
            assembly.add_chunk(passage).map_err(|fault| fault.in_file(path))?;
        }
    }
    Ok(())
}

fn read_document_ids(
    path: &Path,
    assembly: &mut Assembly,
    progress: &Progress<'_>,
) -> Result<(), Error> {
    json::for_each_member(path, progress, |id, json| {
        // LightRAG files each upload that it refused as a repeat under such an id.
        if !id.starts_with("dup-") {
            assembly.add_document(id);
        }
        Ok(json.skip_value()?)
    })
}

/// Reads the full source lists, of which the graph keeps only 200 each.
fn read_sources(
    path: &Path,
    assembly: &mut Assembly,
    progress: &Progress<'_>,
    find: impl Fn(&Assembly, &str) -> Option<Item>,
) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Row {
        #[serde(default)]
        chunk_ids: Vec<String>,
    }
    json::for_each_member(path, progress, |key, json| {
        let row: Row = json.deserialize_next()?;
        if let Some(item) = find(assembly, &key) {
            assembly.add_further_sources(item, &row.chunk_ids)?;
        }
        Ok(())
    })
}
