use serde_json::json;
use veilrag_ingest::{Keywords, read_queries};

use crate::support::{assert_refused, bundle, lines, matrix, put};

#[test]
fn a_bundle_gives_its_vectors_and_a_table_does_not() {
    let directory = bundle();
    let queries = read_queries(directory.path()).unwrap();
    assert_eq!([&queries[0].id, &queries[1].id], [&json!("q0"), &json!(1)]);
    assert_eq!(queries[0].vectors, Some([vec![3.0, 4.0], vec![3.0, 4.0], vec![0.0, 0.0]]));
    assert_eq!(read_queries(&directory.path().join("queries.jsonl")).unwrap()[0].vectors, None);
}

#[test]
fn either_list_of_keywords_stands_for_both() {
    let directory = bundle();
    let rows = [json!({"query": "Bees?"}), json!({"query": "Wax?", "hl_keywords": "craft"})];
    put(&directory, "own.jsonl", lines(&rows));
    let queries = read_queries(&directory.path().join("own.jsonl")).unwrap();
    assert_eq!((&queries[0].id, &queries[0].keywords), (&json!(1), &None));
    let expected = Keywords { low_level: Vec::new(), high_level: vec!["craft".to_owned()] };
    assert_eq!(queries[1].keywords, Some(expected));
}

#[test]
fn bad_queries_are_refused() {
    let cases = [
        ("queries.hl.npy", matrix(&[[0.0; 2]; 2]), "hl.npy, row 2: the vector is all zeros"),
        ("queries.hl.npy", matrix(&[[f32::INFINITY; 2]; 2]), "hl.npy, row 1: the vector holds NaN"),
        ("queries.q.npy", matrix(&[[0.0; 2]; 2]), "q.npy, row 1: the vector is all zeros"),
        ("queries.ll.npy", matrix(&[[1.0; 2]]), "queries.jsonl: it has 2 rows"),
        ("queries.ll.npy", matrix(&[[1.0; 3]; 2]), "ll.npy: its vectors have 3 dimensions"),
        ("queries.jsonl", b"\n{\"query\": \" \"}".to_vec(), "line 2: the query is blank"),
        ("queries.jsonl", Vec::new(), "the file is empty"),
    ];
    for (name, content, expected) in cases {
        let directory = bundle();
        put(&directory, name, content);
        assert_refused(read_queries(directory.path()), &[expected]);
    }
}
