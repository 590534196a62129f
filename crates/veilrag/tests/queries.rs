//! What queries return, on graphs small enough to reason about.

mod support;

use support::{Graph, WordEmbedder, World, embedder, ingest, small};
use veilrag::parts::graph::{Vector, count_tokens};
use veilrag::{
    ChunkPick, Error, Filter, ImportedVectors, Keywords, Limits, Memory, Mode, Model, Options,
    Query, Retrieved, Settings, Vault,
};

/// Ash has three relations, and Birch two. Nothing ties Elm to them.
fn trees() -> Graph {
    let mut graph = Graph::default();
    let [one, two, three] = [("one", "oaks acorns"), ("two", "pines cones"), ("three", "rivers")]
        .map(|(id, text)| graph.passage(id, text));
    let [ash, birch, cedar, damson, elm] =
        [("Ash", one), ("Birch", one), ("Cedar", two), ("Damson", two), ("Elm", three)]
            .map(|(name, source)| graph.entity(name, "", &[source]));
    graph.relation([ash, damson], "shades", 1.0, &[two]);
    graph.relation([ash, cedar], "crowds", 5.0, &[two]);
    graph.relation([birch, ash], "touches", 1.0, &[one]);
    graph.relation([elm, birch], "floods", 0.1, &[three]);
    graph
}

fn vault_of(graph: &Graph, settings: Settings) -> Vault {
    let mut vault = World::default().create(settings);
    graph.import_into(&mut vault).unwrap();
    vault
}

fn asking(mode: Mode, text: &str, low: &[&str], high: &[&str]) -> Query {
    let [low_level, high_level] =
        [low, high].map(|words| words.iter().map(|&word| word.to_owned()).collect());
    Query { mode, keywords: Some(Keywords { low_level, high_level }), ..Query::new(text) }
}

fn summary(found: &Retrieved) -> String {
    let entities = found.entities.iter().map(|entity| entity.name.clone());
    let relations = found.relations.iter().map(|edge| format!("{}-{}", edge.source, edge.target));
    let chunks = found.chunks.iter().map(|chunk| chunk.document.clone());
    [Vec::from_iter(entities), Vec::from_iter(relations), Vec::from_iter(chunks)]
        .map(|names| names.join(" "))
        .join("; ")
}

#[test]
fn each_mode_takes_its_own_branches_at_every_memory_setting() {
    for memory in [Memory::Low, Memory::Standard, Memory::All] {
        let mut vault = vault_of(&trees(), Settings { memory, ..small() });
        let mut ask = |mode, low: &[&str], high: &[&str]| {
            summary(&vault.query(&asking(mode, "pines cones", low, high)).unwrap().found)
        };
        let local = "Ash; Ash-Birch Ash-Cedar Ash-Damson; one two";
        let global = "Birch Elm; Birch-Elm; ";
        assert_eq!(ask(Mode::Local, &["Ash"], &["floods"]), local);
        assert!(ask(Mode::Global, &["Ash"], &["floods"]).starts_with(global));
        let both = "Ash Birch Elm; Ash-Birch Birch-Elm Ash-Cedar Ash-Damson; ";
        assert!(ask(Mode::Hybrid, &["Ash"], &["floods"]).starts_with(both));
        assert!(ask(Mode::Mix, &["Ash"], &["floods"]).starts_with(&format!("{both}two ")));
        assert_eq!(ask(Mode::Naive, &["Ash"], &["floods"]), "; ; two");
        // A mode with no keywords of its own borrows the other's.
        assert_eq!(ask(Mode::Global, &["Ash"], &[]), local);
        assert!(ask(Mode::Local, &[], &["floods"]).starts_with(global));
    }
}

#[test]
fn the_data_has_lightrags_fields() {
    let mut vault = vault_of(&trees(), small());
    let query =
        Query { chunk_pick: ChunkPick::Weight, ..asking(Mode::Global, "why", &[], &["floods"]) };
    let data = vault.query(&query).unwrap().data();
    assert_eq!(
        data["data"]["relationships"],
        serde_json::json!([{
            "src_id": "Birch", "tgt_id": "Elm", "description": "floods", "keywords": "link",
            "weight": 0.1, "source_id": "three-0", "file_path": "three.txt", "created_at": null,
        }])
    );
    assert_eq!(
        data["data"]["chunks"][1],
        serde_json::json!({ "reference_id": "2", "content": "rivers", "file_path": "three.txt", "chunk_id": "three-0" })
    );
    assert_eq!(data["metadata"]["processing_info"]["total_entities_found"], 2);

    let nothing = vault.query(&asking(Mode::Naive, "zebra", &[], &[])).unwrap();
    assert_eq!(nothing.data()["metadata"]["failure_reason"], "no_results");
    assert!(nothing.context().trim_end().ends_with("[no-context]"));
}

#[test]
fn a_mask_acts_before_top_k_and_degrees() {
    let mut vault = vault_of(&trees(), small());
    let mut ask = |ids: &[&str], low: &[&str], top_k| {
        let query = Query {
            filter: Filter::documents(ids.iter().copied()),
            limits: Some(Limits { top_k, ..Limits::default() }),
            ..asking(Mode::Local, "why", low, &[])
        };
        summary(&vault.query(&query).unwrap().found)
    };
    // Without the third document Birch has no more relations than Cedar, so weight decides.
    assert!(ask(&["one", "two"], &["Ash"], 5).starts_with("Ash; Ash-Cedar Ash-Damson Ash-Birch;"));
    assert_eq!(ask(&["one"], &["Ash"], 5), "Ash; Ash-Birch; one");
    // Only a hidden document is known to have the name of that relation's other end.
    assert_eq!(ask(&["three"], &["Ash Birch Elm"], 1), "Elm; ; three");
    assert_eq!(ask(&[], &["Ash"], 5), "; ; ");
}

#[test]
fn a_hub_of_ten_thousand_edges_and_a_megabyte_description_are_ordinary() {
    let mut graph = Graph::default();
    let long = Vec::from_iter((0..130_000).map(|number| format!("w{number:06}"))).join(" ");
    let source = graph.passage("big", &format!("{}{long}", "hub ".repeat(60)));
    let hub = graph.entity("Hub", &format!("{}{long}", "hub ".repeat(60)), &[source]);
    for index in 0..10_000 {
        let leaf = graph.entity(&format!("leaf{index}"), "", &[source]);
        graph.relation([hub, leaf], "", f64::from(index), &[source]);
    }
    let mut vault = vault_of(&graph, small());
    let query = Query {
        limits: Some(Limits { top_k: 1, ..Limits::default() }),
        ..asking(Mode::Mix, "hub", &["hub"], &[])
    };
    let answer = vault.query(&query).unwrap();

    let found = &answer.found;
    assert_eq!(
        (found.entities.len(), found.chunks.len(), found.counts.relations_found),
        (1, 1, 10_000)
    );
    assert!((5900..6000).contains(&count_tokens(&found.entities[0].description)));
    assert!(found.relations.len() > 300);
    for (rank, relation) in found.relations.iter().enumerate() {
        assert_eq!(relation.target, format!("leaf{}", 9999 - rank));
    }
    assert!((28_500..30_000).contains(&count_tokens(&answer.context())));

    // The view is cut, and the vault still has all of it.
    let limits = Limits { max_entity_tokens: 9000, ..Limits::default() };
    vault.configure(Settings { limits, ..small() }, false).unwrap();
    let found = vault.query(&asking(Mode::Local, "hub", &["hub"], &[])).unwrap().found;
    assert!((8900..9000).contains(&count_tokens(&found.entities[0].description)));
    assert!(vault.corpus().unwrap().entities[0].fragments[0].description.ends_with(&long));
}

#[test]
fn a_bad_query_is_refused_before_the_store_sees_anything() {
    let world = World::default();
    let mut vault = world.create(small());
    world.take_seen();
    let limited = |limits| Query { limits: Some(limits), ..Query::new("why") };
    let with_vector = |vector: Vec<f32>| Query {
        vectors: Some([(); 3].map(|()| vector.clone())),
        ..Query::new("why")
    };
    for (query, cause) in [
        (Query::new(" \n"), "empty"),
        (Query::new("x".repeat(70_000)), "65536"),
        (limited(Limits { top_k: 41, ..Limits::default() }), "configure --top-k"),
        (limited(Limits { chunk_top_k: 0, ..Limits::default() }), "1 to 20"),
        (with_vector(vec![1.0; 3]), "3 dimensions"),
        (with_vector(vec![f32::NAN; 128]), "NaN"),
    ] {
        let message = vault.query(&query).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(world.take_seen().len(), 0);
    assert!(vault.query(&Query::new("an empty vault")).unwrap().found.is_empty());
}

#[test]
fn a_vault_never_mixes_two_embedders() {
    let world = World::default();
    let mut vault = world.create(small());
    ingest(&mut vault, &[("a", "Ada Lovelace wrote to Charles Babbage.")]);
    vault.close().unwrap();

    let other =
        Options { model: Model::Custom(WordEmbedder::named("other", 64)), ..Options::default() };
    let mut vault = Vault::open_in(world.environment(), World::root(), other).unwrap();
    assert!(matches!(vault.query(&Query::new("Ada")), Err(Error::OtherEmbedder { .. })));
    assert!(matches!(trees().import_into(&mut vault), Err(Error::OtherEmbedder { .. })));

    vault.configure(small(), true).unwrap();
    assert_eq!(
        vault.query(&Query::new("Ada Lovelace")).unwrap().found.entities[0].name,
        "Ada Lovelace"
    );
}

#[test]
fn a_bundle_keeps_its_vectors_and_takes_text_only_if_they_are_ours() {
    for (model, fate) in [
        (embedder(), ImportedVectors::Kept),
        (WordEmbedder::named("other", 128), ImportedVectors::Foreign),
        (WordEmbedder::named("widest", 4096), ImportedVectors::Foreign),
    ] {
        let mut graph = trees();
        let vector = |text: &str| Vector::new(&model.vector(text)).ok();
        graph.0.chunks.iter_mut().for_each(|chunk| chunk.vector = vector(&chunk.text));
        graph.0.entities.iter_mut().for_each(|entity| entity.vector = vector(&entity.name));
        graph
            .0
            .relations
            .iter_mut()
            .for_each(|edge| edge.vector = vector(&edge.fragments[0].description));
        let mut vault = World::default().create(small());
        assert_eq!(graph.import_into(&mut vault).unwrap().vectors, fate);

        let text = asking(Mode::Local, "why", &["Elm"], &[]);
        let vectors = Query {
            vectors: Some(["why", "Elm", ""].map(|text| model.vector(text))),
            ..text.clone()
        };
        assert_eq!(summary(&vault.query(&vectors).unwrap().found), "Elm; Birch-Elm; three");
        assert_eq!(
            matches!(vault.query(&text), Err(Error::VectorsOnly)),
            fate == ImportedVectors::Foreign
        );
    }
}
