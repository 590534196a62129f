use std::fs;

use serde_json::json;
use tempfile::TempDir;
use veilrag_ingest::{Dangling, ImportKind};

use crate::support::{
    GRAPH, assert_refused, chunk_ids, edit, import, names, pairs, put, vector, vector_db,
    working_directory,
};

#[test]
fn the_graph_is_read_by_attribute_name_and_verbatim() {
    let imported = import(working_directory().path()).unwrap();
    assert_eq!((imported.kind, imported.dimension), (ImportKind::WorkingDirectory, Some(2)));
    let corpus = &imported.corpus;
    assert_eq!(names(corpus), ["\"Zoë\"", "Abel", "Moor"]);
    assert_eq!(pairs(corpus), [["\"Zoë\"", "Abel"], ["Abel", "Moor"]]);

    let zoe = &corpus.entities[0].fragments[0];
    assert_eq!([&zoe.label, &zoe.description], ["\"PERSON\"", " Bees & wax.<SEP><b>\r"]);
    assert_eq!(zoe.created_at, Some(1_700_000_000));
    let weights: Vec<_> = corpus.relations.iter().map(|edge| edge.fragments[0].weight).collect();
    assert_eq!(weights, [9.0, 1.0]);
}

#[test]
fn chunks_come_in_reading_order_with_their_parent_headings() {
    let corpus = import(working_directory().path()).unwrap().corpus;
    let chunks: Vec<_> = corpus.chunks.iter().map(|chunk| (&*chunk.id, &*chunk.headings)).collect();
    assert_eq!(
        chunks,
        [("b-first", ""), ("a-second", "Moor → Hives"), ("c-legacy", "Weather"), ("lost", "")]
    );
}

#[test]
fn what_dangles_is_counted() {
    let imported = import(working_directory().path()).unwrap();
    let one_each = Dangling { source_ids: 1, relation_ends: 1, vector_rows: 1, empty_documents: 1 };
    assert_eq!(imported.dangling, one_each);
    let corpus = &imported.corpus;
    assert_eq!(chunk_ids(corpus, &corpus.entities[0].fragments[0].sources), ["b-first", "lost"]);
    assert_eq!((corpus.chunks[3].document, &corpus.chunks[3].vector), (None, &None));
}

#[test]
fn sources_past_the_graphs_cap_are_kept_apart() {
    let corpus = import(working_directory().path()).unwrap().corpus;
    assert_eq!(chunk_ids(&corpus, &corpus.entities[1].fragments[0].further_sources), ["c-legacy"]);
    assert_eq!(chunk_ids(&corpus, &corpus.relations[0].fragments[0].further_sources), ["a-second"]);
}

#[test]
fn vectors_are_attached_where_there_are_any() {
    let directory = working_directory();
    let corpus = import(directory.path()).unwrap().corpus;
    assert_eq!(corpus.entities[0].vector, None);
    assert_eq!(corpus.entities[1].vector, Some(vector([0.6, 0.8])));
    assert_eq!(corpus.relations[0].vector, Some(vector([0.8, 0.6])));

    for table in ["chunks", "entities", "relationships"] {
        fs::remove_file(directory.path().join(format!("vdb_{table}.json"))).unwrap();
    }
    let imported = import(directory.path()).unwrap();
    assert_eq!((imported.dimension, imported.corpus.entities.len()), (None, 3));
}

#[test]
fn a_vector_file_may_have_been_rewritten_by_another_tool() {
    let directory = working_directory();
    let expected = import(directory.path()).unwrap();
    edit(&directory, "vdb_entities.json", "\"embedding_dim\": 2, ", "");
    edit(&directory, "vdb_entities.json", "=\"}", "=\", \"embedding_dim\": 2.0}");
    assert_eq!(import(directory.path()).unwrap(), expected);
}

#[test]
fn a_parent_stands_for_its_only_workspace() {
    let parent = TempDir::new().unwrap();
    assert_refused(import(parent.path()), &["neither a LightRAG working directory nor a bundle"]);
    fs::rename(working_directory().keep(), parent.path().join("north")).unwrap();
    put(&parent, "logs/server.log", "started");
    assert_eq!(import(parent.path()).unwrap().corpus.entities.len(), 3);
    fs::rename(working_directory().keep(), parent.path().join("east")).unwrap();
    assert_refused(import(parent.path()), &["several workspaces (east, north)"]);
}

#[test]
fn every_truncation_of_every_file_is_refused() {
    let directory = working_directory();
    for name in [GRAPH, "kv_store_text_chunks.json", "vdb_entities.json"] {
        let whole = fs::read(directory.path().join(name)).unwrap();
        for length in (0..whole.trim_ascii_end().len()).step_by(3) {
            put(&directory, name, &whole[..length]);
            assert_refused(import(directory.path()), &[name]);
        }
        put(&directory, name, whole);
    }
}

#[test]
fn bad_vectors_are_refused() {
    let keys = json!([{"__id__": "ent-1", "entity_name": "Abel"}]);
    let cases = [
        (vector_db(&keys, &[[f32::NAN, 1.0]]), "row 1: the vector holds NaN"),
        (vector_db(&keys, &[[1.0, 0.0], [0.0, 1.0]]), "`data` has 1 rows, but `matrix` has 2"),
        (vector_db(&keys, &[[1.0; 3]]), "its vectors have 3 dimensions"),
        (vector_db(&keys, &[[1.0; 3]]).replace(": 3,", ": 2,"), "does not divide into rows of 2"),
        (vector_db(&keys, &[[1.0; 3]]).replace(": 3,", ": 4000000000,"), "4000000000 dimensions"),
    ];
    for (content, expected) in cases {
        let directory = working_directory();
        put(&directory, "vdb_entities.json", content);
        assert_refused(import(directory.path()), &["vdb_entities.json", expected]);
    }
}

#[test]
fn a_weight_that_is_not_finite_is_refused_at_its_edge() {
    let directory = working_directory();
    edit(&directory, GRAPH, "9.0", "nan");
    assert_refused(import(directory.path()), &["graphml, line 14: the weight is not a finite"]);
}
