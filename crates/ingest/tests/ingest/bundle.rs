use std::fs;
use std::sync::Mutex;

use half::f16;
use serde_json::json;
use veilrag_graph::{Origin, UNKNOWN_PATH, UNKNOWN_TYPE};
use veilrag_ingest::{Dangling, ImportKind};

use crate::support::{
    assert_refused, bundle, chunk_ids, edit, import, lines, matrix, names, npy, pairs, put,
    relation, vector,
};

#[test]
fn a_bundle_is_read_verbatim_and_needs_no_queries() {
    let directory = bundle();
    fs::remove_file(directory.path().join("queries.jsonl")).unwrap();
    let imported = import(directory.path()).unwrap();
    assert_eq!(imported.kind, ImportKind::Bundle);
    assert_eq!((imported.dimension, imported.dangling), (Some(2), Dangling::default()));

    let corpus = &imported.corpus;
    assert_eq!(corpus.documents[1].id, "7");
    assert_eq!(corpus.chunks[0].text, " Zoë keeps bees.\r\n");
    assert_eq!([&corpus.chunks[0].path, &corpus.chunks[1].path], ["moor.txt", UNKNOWN_PATH]);
    assert_eq!(corpus.chunks[0].vector, Some(vector([0.6, 0.8])));
    assert_eq!(chunk_ids(corpus, &corpus.entities[1].fragments[0].sources), ["c2", "c1"]);
    assert_eq!(pairs(corpus), [["Abel", "Zoë"]]);
    let fragment = &corpus.relations[0].fragments[0];
    assert_eq!((fragment.origin, &*fragment.label), (Origin::Imported, "trade,honey"));
    assert_eq!(fragment.weight.to_bits(), 2.5f64.to_bits());
}

#[test]
fn a_repeated_row_replaces_the_earlier_one_in_its_place() {
    let directory = bundle();
    let rows = [("Zoë", "Abel", "Old."), ("Abel", "Abel", "Loop."), ("Abel", "Zoë", "New.")];
    put(&directory, "relations.jsonl", lines(&rows.map(|(a, b, text)| relation(a, b, text))));
    put(&directory, "relations.npy", matrix(&[[1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]));
    let corpus = import(directory.path()).unwrap().corpus;
    assert_eq!(pairs(&corpus), [["Abel", "Zoë"], ["Abel", "Abel"]]);
    assert_eq!(corpus.relations[0].fragments[0].description, "New.");
    assert_eq!(corpus.relations[0].vector, Some(vector([0.0, 1.0])));
}

#[test]
fn an_end_with_no_row_becomes_an_unknown_entity() {
    let directory = bundle();
    put(&directory, "relations.jsonl", lines(&[relation("Zoë", "Moor", "Lives on.")]));
    let imported = import(directory.path()).unwrap();
    assert_eq!(imported.dangling, Dangling { relation_ends: 1, ..Dangling::default() });
    assert_eq!(names(&imported.corpus), ["Zoë", "Abel", "Moor"]);
    let moor = &imported.corpus.entities[2];
    assert_eq!(
        [&moor.fragments[0].label, &moor.fragments[0].description],
        [UNKNOWN_TYPE, "Lives on."]
    );
    assert_eq!(moor.vector, None);
}

#[test]
fn every_float_type_and_order_gives_the_same_vectors() {
    // More rows than one block, so that blocks must find their own part of each column.
    let rows: Vec<[f32; 2]> = (0..600).map(|row| [1.0, row as f32]).collect();
    let entity = |row| json!({"name": row, "type": "", "description": "", "source_ids": []});
    let directory = bundle();
    put(&directory, "entities.jsonl", lines(&(0..rows.len()).map(entity).collect::<Vec<_>>()));

    let by_column: Vec<f32> = (0..2).flat_map(|at| rows.iter().map(move |row| row[at])).collect();
    for (order, values) in [("False", rows.as_flattened()), ("True", &by_column)] {
        for number in ["<f2", "<f4", ">f4", "<f8"] {
            let encode = |&value: &f32| match number {
                "<f2" => f16::from_f32(value).to_le_bytes().to_vec(),
                "<f4" => value.to_le_bytes().to_vec(),
                ">f4" => value.to_be_bytes().to_vec(),
                _ => f64::from(value).to_le_bytes().to_vec(),
            };
            let data: Vec<u8> = values.iter().flat_map(encode).collect();
            put(&directory, "entities.npy", npy(number, order, "(600, 2)", &data));
            let entities = import(directory.path()).unwrap().corpus.entities;
            let matches =
                rows.iter().zip(entities).all(|(&row, it)| it.vector == Some(vector(row)));
            assert!(matches, "{number}, fortran_order {order}");
        }
    }
}

#[test]
fn a_table_may_be_empty_but_not_all_of_them() {
    let directory = bundle();
    let empty = |table: &str, shape| {
        put(&directory, &format!("{table}.jsonl"), "");
        put(&directory, &format!("{table}.npy"), npy("<f8", "False", shape, &[]));
    };
    empty("relations", "(0,)");
    assert_eq!(import(directory.path()).unwrap().corpus.relations, []);
    empty("entities", "(0, 2)");
    empty("chunks", "(0, 2)");
    assert_refused(import(directory.path()), &["no chunks, entities or relations"]);
}

#[test]
fn a_bad_matrix_is_refused_with_its_place_and_cause() {
    let good = matrix(&[[1.0, 0.0], [0.0, 1.0]]);
    let cases = [
        (Vec::new(), "entities.npy: the file is empty"),
        (good[..20].to_vec(), "entities.npy: the header is cut short"),
        (good[..good.len() - 1].to_vec(), "entities.npy: the file is cut short"),
        (b"PK\x03\x04 an archive".to_vec(), "does not begin as a .npy file does"),
        (matrix(&[[1.0, 0.0], [f32::NAN, 1.0]]), "entities.npy, row 2: the vector holds NaN"),
        (matrix(&[[0.0, 0.0], [0.0, 1.0]]), "entities.npy, row 1: the vector is all zeros"),
        (matrix(&[[1.0, 0.0]]), "entities.jsonl: it has 2 rows, but"),
        (matrix(&[[1.0; 3]; 2]), "entities.npy: its vectors have 3 dimensions"),
        (npy("<f4", "False", "(2, 5000)", &[]), "has 5000 dimensions"),
        (npy("<f4", "False", "(99999999999, 2)", &[]), "cut short"),
        (npy("<f4", "False", "(4,)", &[0; 16]), "its shape is [4]"),
        (npy("<i4", "False", "(2, 2)", &[0; 16]), "its type is '<i4'"),
    ];
    for (content, expected) in cases {
        let directory = bundle();
        put(&directory, "entities.npy", content);
        assert_refused(import(directory.path()), &[expected]);
    }
}

#[test]
fn a_bad_row_is_refused_with_its_line_and_cause() {
    let long_name = format!("\"{}\"", "n".repeat(4097));
    let cases = [
        ("relations.jsonl", "2.5", "NaN", "line 1: the weight is not a finite number"),
        ("relations.jsonl", "2.5", "\"-inf\"", "line 1: the weight is not a finite number"),
        ("relations.jsonl", "}\n", "", "line 1: the row stops before its closing brace"),
        ("entities.jsonl", "\"Abel\"", &long_name, "line 2: the entity name has 4097 bytes"),
        ("entities.jsonl", "\"Abel\"", "\"\"", "line 2: the entity name is empty"),
        ("chunks.jsonl", "\"text\"", "\"body\"", "line 1: missing field `text`"),
    ];
    for (file, old, new, expected) in cases {
        let directory = bundle();
        edit(&directory, file, old, new);
        assert_refused(import(directory.path()), &[file, expected]);
    }
}

#[test]
fn a_missing_file_is_named() {
    let directory = bundle();
    fs::remove_file(directory.path().join("relations.npy")).unwrap();
    assert_refused(import(directory.path()), &["relations.npy: the file is missing"]);
}

#[test]
fn progress_rises_from_nothing_to_the_whole() {
    let reports = Mutex::new(Vec::new());
    let record = |done, total| reports.lock().unwrap().push((done, total));
    veilrag_ingest::import(bundle().path(), &record).unwrap();
    let reports = reports.into_inner().unwrap();
    let total = reports[0].1;
    assert!(total > 0 && reports.is_sorted());
    assert_eq!([reports[0], reports[reports.len() - 1]], [(0, total), (total, total)]);
}
