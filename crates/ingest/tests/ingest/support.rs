//! Fixtures, and the checks that every corpus must pass.

use std::collections::HashSet;
use std::fmt::Debug;
use std::fs;
use std::hash::Hash;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use veilrag_graph::{ChunkId, Corpus, Fragment, Vector};
use veilrag_ingest::{Error, Imported, Window};

pub const GRAPH: &str = "graph_chunk_entity_relation.graphml";

/// Counts a word, or each seven bytes of a long one, as a token.
pub fn window(tokens: usize) -> Window<'static> {
    fn count(text: &str) -> usize {
        text.split_whitespace().map(|word| word.len().div_ceil(7)).sum()
    }
    Window { tokens, count: &count }
}

pub fn import(path: &Path) -> Result<Imported, Error> {
    veilrag_ingest::import(path, &|_, _| {}).inspect(|imported| check_invariants(&imported.corpus))
}

pub fn put(directory: impl AsRef<Path>, name: &str, content: impl AsRef<[u8]>) {
    let path = directory.as_ref().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Replaces the first `old` in a text file, which must have one.
pub fn edit(directory: &TempDir, name: &str, old: &str, new: &str) {
    let text = fs::read_to_string(directory.path().join(name)).unwrap();
    assert!(text.contains(old), "{name} has no {old}");
    put(directory, name, text.replacen(old, new, 1));
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| row.to_string() + "\n").collect()
}

/// A .npy file with any header.
pub fn npy(number: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{number}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub fn matrix<const COLUMNS: usize>(rows: &[[f32; COLUMNS]]) -> Vec<u8> {
    npy("<f4", "False", &format!("({}, {COLUMNS})", rows.len()), &little_endian(rows))
}

pub fn vector_db<const COLUMNS: usize>(keys: &Value, rows: &[[f32; COLUMNS]]) -> String {
    let matrix = BASE64_STANDARD.encode(little_endian(rows));
    format!(r#"{{"embedding_dim": {COLUMNS}, "data": {keys}, "matrix": "{matrix}"}}"#)
}

fn little_endian<const COLUMNS: usize>(rows: &[[f32; COLUMNS]]) -> Vec<u8> {
    rows.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn vector(values: [f32; 2]) -> Vector {
    Vector::new(&values).unwrap()
}

/// Two chunks, two entities and their relation, and two queries.
pub fn bundle() -> TempDir {
    let directory = TempDir::new().unwrap();
    let chunks = [
        json!({"id": "c1", "doc_id": "d1", "file_path": "moor.txt", "text": " Zoë keeps bees.\r\n"}),
        json!({"id": "c2", "doc_id": 7, "text": "Abel buys honey."}),
    ];
    let entities = [
        json!({"name": "Zoë", "type": "person", "description": "Keeps bees.", "source_ids": ["c1"]}),
        json!({"name": "Abel", "type": "person", "description": "Buys.", "source_ids": ["c2", "c1", "c2"]}),
    ];
    let queries = [
        json!({"id": "q0", "query": "Who keeps bees?", "ll_keywords": ["bees"], "hl_keywords": []}),
        json!({"id": 1, "query": "Who trades?", "ll_keywords": ["Abel"], "hl_keywords": ["trade"]}),
    ];
    put(&directory, "chunks.jsonl", lines(&chunks));
    put(&directory, "entities.jsonl", lines(&entities));
    put(&directory, "relations.jsonl", lines(&[relation("Zoë", "Abel", "Sells to.")]));
    put(&directory, "queries.jsonl", lines(&queries));
    for name in ["chunks.npy", "entities.npy", "queries.q.npy", "queries.ll.npy"] {
        put(&directory, name, matrix(&[[3.0, 4.0], [0.0, 2.0]]));
    }
    put(&directory, "relations.npy", matrix(&[[1.0, 1.0]]));
    put(&directory, "queries.hl.npy", matrix(&[[0.0, 0.0], [1.0, 0.0]]));
    directory
}

pub fn relation(source: &str, target: &str, description: &str) -> Value {
    json!({
        "source": source, "target": target, "keywords": ["trade", "honey"],
        "description": description, "weight": 2.5, "source_ids": ["c2"],
    })
}

/// A 1.5.7 directory with one of each thing that can dangle.
pub fn working_directory() -> TempDir {
    let directory = TempDir::new().unwrap();
    put(&directory, GRAPH, GRAPHML);
    let heading = json!({"level": 3, "heading": "Own", "parent_headings": ["Moor", " Hives\n"]});
    let stores = json!({
        "text_chunks": {
            "a-second": {"content": "Abel buys.", "full_doc_id": "d1", "chunk_order_index": 1, "heading": heading},
            "b-first": {"content": "Zoë sells.", "full_doc_id": "d1", "chunk_order_index": 0, "file_path": "moor.md"},
            "c-legacy": {"content": "Rain.", "full_doc_id": "d2", "heading": "Own", "parent_headings": ["Weather"]},
        },
        "full_docs": {"d1": {"content": "…"}, "d2": {"content": "…"}, "d3": {"content": "…"}},
        "doc_status": {"d3": {"status": "failed"}, "dup-1": {"status": "failed"}},
        "entity_chunks": {"Abel": {"chunk_ids": ["a-second", "c-legacy"]}, "Gone": {"chunk_ids": ["x"]}},
        "relation_chunks": {"\"Zoë\"<SEP>Abel": {"chunk_ids": ["b-first", "a-second"]}},
    });
    for (name, store) in stores.as_object().unwrap() {
        put(&directory, &format!("kv_store_{name}.json"), format!("{store:#}"));
    }
    let chunks = json!([{"__id__": "b-first"}, {"__id__": "lost"}]);
    let entities = json!([{"__id__": "ent-1", "entity_name": "Abel", "content": "Abel\nBuys."}]);
    let relations = json!([{"__id__": "rel-1", "src_id": "Abel", "tgt_id": "\"Zoë\""}]);
    put(&directory, "vdb_chunks.json", vector_db(&chunks, &[[1.0, 0.0], [0.0, 1.0]]));
    put(&directory, "vdb_entities.json", vector_db(&entities, &[[0.6, 0.8]]));
    put(&directory, "vdb_relationships.json", vector_db(&relations, &[[0.8, 0.6]]));
    directory
}

const GRAPHML: &str = r#"<?xml version='1.0' encoding='utf-8'?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="w" for="edge" attr.name="weight"/><key id="k" for="edge" attr.name="keywords"/>
<key id="es" for="edge" attr.name="source_id"/><key id="ed" for="edge" attr.name="description"/>
<key id="t" for="node" attr.name="entity_type"/><key id="d" for="node" attr.name="description"/>
<key id="s" for="node" attr.name="source_id"/><key id="c" for="node" attr.name="created_at"/>
<key id="x" for="node" attr.name="truncate"/>
<graph edgedefault="undirected">
<node id="&quot;Zo&#235;&quot;"><data key="t">"PERSON"</data><data key="c">1700000000</data>
  <data key="d"> Bees &amp; wax.&lt;SEP&gt;<![CDATA[<b>]]>&#13;</data><data key="x"/>
  <data key="s">b-first&lt;SEP&gt; lost &lt;SEP&gt;</data></node>
<node id="Abel"><data key="t">person</data><data key="s">a-second</data></node>
<edge source="Abel" target="&quot;Zoë&quot;"><data key="w">9.0</data><data key="k">trade</data>
  <data key="es">b-first</data></edge>
<edge source="Moor" target="Abel"><data key="ed">Lives on.</data><data key="es">c-legacy</data></edge>
</graph></graphml>
"#;

pub fn chunk_ids<'a>(corpus: &'a Corpus, rows: &[ChunkId]) -> Vec<&'a str> {
    rows.iter().map(|&row| corpus.chunks[row as usize].id.as_str()).collect()
}

pub fn names(corpus: &Corpus) -> Vec<&str> {
    corpus.entities.iter().map(|entity| entity.name.as_str()).collect()
}

pub fn pairs(corpus: &Corpus) -> Vec<[&str; 2]> {
    let names = names(corpus);
    corpus.relations.iter().map(|relation| relation.ends.map(|end| names[end as usize])).collect()
}

/// What `Corpus` promises.
pub fn check_invariants(corpus: &Corpus) {
    fn assert_distinct<T: Hash + Eq + Debug>(items: impl IntoIterator<Item = T>) {
        let mut seen = HashSet::new();
        items.into_iter().for_each(|item| assert_eq!(seen.replace(item), None));
    }
    let check_record = |fragments: &[Fragment]| {
        assert_ne!(fragments, []);
        let sources =
            || fragments.iter().flat_map(|one| one.sources.iter().chain(&one.further_sources));
        assert_distinct(sources());
        assert!(sources().all(|&row| (row as usize) < corpus.chunks.len()));
        assert!(fragments.iter().all(|fragment| fragment.weight.is_finite()));
    };
    assert_distinct(corpus.documents.iter().map(|document| &document.id));
    assert_distinct(corpus.chunks.iter().map(|chunk| &chunk.id));
    assert_distinct(names(corpus));
    assert_distinct(pairs(corpus));
    assert!(pairs(corpus).iter().all(|[smaller, larger]| smaller <= larger));
    corpus.entities.iter().for_each(|entity| check_record(&entity.fragments));
    corpus.relations.iter().for_each(|relation| check_record(&relation.fragments));
    let owners: HashSet<_> = corpus.chunks.iter().filter_map(|chunk| chunk.document).collect();
    assert_eq!(owners, (0..corpus.documents.len() as u32).collect());
}
