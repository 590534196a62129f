//! What edits by hand, repeated imports and erasures must not do to each other.

mod support;

use support::{
    Graph, WordEmbedder, World, contents, describing, document, entity, erase, ingest, small,
};
use veilrag::parts::graph::Vector;
use veilrag::{Erasure, Error, Metadata, RecordFields};

#[test]
fn a_merge_keeps_what_the_targets_own_documents_said_and_cites_each_chunk_once() {
    let mut vault = World::default().create(small());
    ingest(&mut vault, &[("a", "Ada Quill met Ben Marsh and Cora Vane. Ada Quill takes Zorvex.")]);
    for name in ["Ben Marsh", "Cora Vane"] {
        vault.merge_entities(&[name], "Ada Quill").unwrap();
        let merged = &contents(&mut vault)["entity Ada Quill"];
        assert!(merged.contains("Zorvex") && merged.contains("| [\"a-chunk-000\"] |"), "{merged}");
    }
}

#[test]
fn an_entity_made_with_no_source_outlives_the_documents_that_named_it() {
    let mut vault = World::default().create(small());
    vault.create_record(&entity("Ada Quill"), &describing("Our founder."), &[]).unwrap();
    ingest(&mut vault, &[("a", "Ada Quill takes Zorvex.")]);
    let retyped = RecordFields { label: Some("founder".into()), ..RecordFields::default() };
    vault.edit_record(&entity("Ada Quill"), &retyped).unwrap();
    erase(&mut vault, &["a"]).unwrap();
    assert!(contents(&mut vault)["entity Ada Quill"].starts_with("founder | Our founder. |"));
}

#[test]
fn a_later_label_does_not_hide_a_document_and_a_document_cannot_replace_a_note() {
    let mut vault = World::default().create(small());
    for label in ["patient-1", "year-2026"] {
        let labelled = Metadata { labels: vec![label.into()], ..Metadata::default() };
        vault.ingest(&[document("a", "Ada Quill left.")], &labelled).unwrap();
    }
    vault
        .note("n", "She left.", &Metadata { sources: vec!["a".into()], ..Metadata::default() })
        .unwrap();
    let clash = vault.ingest(&[document("n", "Ben Marsh came.")], &Metadata::default());
    assert!(matches!(clash, Err(Error::Conflict { .. })));

    let by_label = Erasure { labels: vec!["patient-1".into()], ..Erasure::default() };
    assert_eq!(vault.erase(&by_label).unwrap().documents, ["a"]);
}

fn three_sources() -> Graph {
    let mut graph = Graph::default();
    let sources = ["one", "two", "three"].map(|id| graph.passage(id, id));
    graph.entity("Zed", "Blended.", &sources);
    graph
}

#[test]
fn importing_again_does_not_undo_an_edit() {
    let mut vault = World::default().create(small());
    three_sources().import_into(&mut vault).unwrap();
    vault.edit_record(&entity("Zed"), &describing("Corrected.")).unwrap();
    three_sources().import_into(&mut vault).unwrap();
    assert!(contents(&mut vault)["entity Zed"].starts_with("thing | Corrected. |"));
}

#[test]
fn with_no_model_a_record_never_keeps_an_erased_chunks_vector() {
    let (mut graph, model) = (three_sources(), WordEmbedder::named("other", 16));
    let vector = |text: &str| Vector::new(&model.vector(text)).ok();
    graph.0.chunks.iter_mut().for_each(|chunk| chunk.vector = vector(&chunk.text));
    graph.0.entities[0].vector = vector("Zed");
    let mut vault = World::default().create(small());
    graph.import_into(&mut vault).unwrap();
    graph.import_into(&mut vault).unwrap();

    erase(&mut vault, &["one"]).unwrap();
    erase(&mut vault, &["two"]).unwrap();
    assert_eq!(vault.corpus().unwrap().entities[0].vector, vector("three"));
    assert!(matches!(graph.import_into(&mut vault), Err(Error::BadRequest(_))));
}

#[test]
fn long_headings_are_kept_and_cost_a_query_nothing() {
    let headings =
        Vec::from_iter((0..100_000u64).map(|number| (number * number).to_string())).join(" ");
    let [plain, headed] = [String::new(), headings].map(|headings| {
        let (mut graph, mut vault) = (three_sources(), World::default().create(small()));
        graph.0.chunks[0].headings.clone_from(&headings);
        graph.import_into(&mut vault).unwrap();
        assert_eq!(vault.corpus().unwrap().chunks[0].headings, headings);
        vault.status().unwrap().shape.rounds
    });
    assert_eq!(plain, headed);
}
