//! Adding, replacing, erasing and editing.

mod support;

use std::collections::BTreeMap;

use support::{Graph, World, contents, describing, document, entity, erase, ingest, small};
use veilrag::parts::crypto::{Secret, Stream};
use veilrag::parts::graph::Chunk;
use veilrag::parts::store::Operation;
use veilrag::{
    Erasure, Error, IngestReport, Metadata, Query, RecordFields, Settings, Subject, Vault,
};

const PEOPLE: [&str; 6] =
    ["Ada Quill", "Ben Marsh", "Cora Vane", "Dev Okafor", "Eli Stone", "Fay Lund"];

/// Sentences over a few names, so that records gather many sources and lose them again.
fn random_text(random: &mut Stream) -> String {
    let length = 1 + random.below(12);
    let sentence = |_| {
        let [one, other] = [(); 2].map(|()| PEOPLE[random.below(6) as usize]);
        format!("{one} met {other} at Ward K{} on day {}. ", random.below(40), random.below(1000))
    };
    (0..length).map(sentence).collect()
}

fn mentions(vault: &mut Vault, word: &str) -> Vec<String> {
    let holds = |(name, text): &(String, String)| name.contains(word) || text.contains(word);
    contents(vault).into_iter().filter(holds).map(|(name, _)| name).collect()
}

#[test]
fn any_mix_of_inserts_and_erasures_equals_a_vault_of_what_remains() {
    for seed in 0..4 {
        let mut random = Stream::new(&Secret::from_bytes([seed; 32]));
        let world = World::default();
        let mut vault = world.create(Settings { capacity: 64, ..small() });
        let mut remaining = BTreeMap::new();
        for step in 1..=80 {
            let id = format!("d{}", random.below(24));
            match random.below(8) {
                0..=4 => {
                    let text = random_text(&mut random);
                    ingest(&mut vault, &[(&id, &text)]);
                    remaining.insert(id, text);
                }
                5 | 6 => {
                    assert_eq!(erase(&mut vault, &[&id]).is_ok(), remaining.remove(&id).is_some());
                }
                _ => {
                    vault.close().unwrap();
                    vault = world.open();
                }
            }
            if step % 20 == 0 {
                let mut fresh = World::default().create(small());
                ingest(
                    &mut fresh,
                    &Vec::from_iter(remaining.iter().rev().map(|(id, text)| (&**id, &**text))),
                );
                assert_eq!(contents(&mut vault), contents(&mut fresh), "seed {seed}, step {step}");
                let names = |vault: &mut Vault| {
                    let found = vault.query(&Query::new("Who met Ada Quill?")).unwrap().found;
                    found.entities.into_iter().next()
                };
                assert_eq!(names(&mut vault), names(&mut fresh));
            }
        }
    }
}

#[test]
fn ingesting_again_does_only_what_changed() {
    let world = World::default();
    let mut vault = world.create(small());
    let (a, b) = (("a", "Ada Quill takes Zorvex."), ("b", "Ben Marsh met Ada Quill."));
    ingest(&mut vault, &[a, b]);
    world.take_seen();
    assert_eq!(
        ingest(&mut vault, &[a, b]),
        IngestReport { added: 0, replaced: 0, unchanged: 2, ..IngestReport::default() }
    );
    assert_eq!(world.take_seen().len(), 0);

    let report =
        ingest(&mut vault, &[("a", "Ada Quill takes Melora."), b, ("c", "Cora Vane left.")]);
    assert_eq!(
        report,
        IngestReport { added: 1, replaced: 1, unchanged: 1, ..IngestReport::default() }
    );
    assert_eq!(mentions(&mut vault, "Zorvex"), [""; 0]);
}

#[test]
fn a_small_update_costs_the_same_on_a_vault_a_hundred_times_the_size() {
    let transactions = |documents: usize| {
        let world = World::default();
        let mut vault = world.create(Settings { capacity: 30_000, ..small() });
        let texts = (0..documents).map(|index| {
            document(&format!("d{index:04}"), &format!("Ada Quill saw Ward K{index}."))
        });
        vault.ingest(&Vec::from_iter(texts), &Metadata::default()).unwrap();
        world.take_seen();
        ingest(&mut vault, &[("a", "Ada Quill met Ben Marsh.")]);
        erase(&mut vault, &["a"]).unwrap();
        let operations =
            Vec::from_iter(world.take_seen().into_iter().map(|(_, request)| request.operation));
        assert!(!operations.contains(&Operation::Read), "it swept the store");
        operations.iter().filter(|&&operation| operation == Operation::Write).count()
    };
    assert_eq!([transactions(20), transactions(2000)], [6, 6]);
}

#[test]
fn erasing_a_label_takes_its_documents_and_the_notes_that_drew_on_them() {
    let mut vault = World::default().create(small());
    let mut add = |id, text, labels: &[&str], sources: &[&str]| {
        let [labels, sources] =
            [labels, sources].map(|list| list.iter().map(|&item| item.to_owned()).collect());
        vault
            .ingest(
                &[document(id, text)],
                &Metadata { labels, sources, date: None, relabel: false },
            )
            .unwrap();
    };
    add("visit", "Ada Quill takes Zorvex.", &["patient-1"], &[]);
    add("rota", "Ada Quill works with Ben Marsh.", &["staff"], &[]);
    add("memo", "The Zorvex dose is high.", &[], &["visit-chunk-000"]);
    add("summary", "A memo warns about Zorvex.", &[], &["memo", "rota"]);
    // Ingesting it again without its label must not hide it from an erasure.
    add("visit", "Ada Quill takes Zorvex daily.", &[], &[]);

    let receipt =
        vault.erase(&Erasure { labels: vec!["patient-1".into()], ..Erasure::default() }).unwrap();
    assert_eq!(receipt.documents, ["visit"]);
    assert_eq!(receipt.notes, ["memo", "summary"]);
    assert_eq!(receipt.chunks.len(), 3);
    assert!(receipt.removed.entities.contains(&"Zorvex".to_owned()));
    assert!(receipt.removed.relations.contains(&["Ada Quill".into(), "Zorvex".into()]));
    assert_eq!(receipt.rewritten.entities, ["Ada Quill"]);
    assert_eq!(mentions(&mut vault, "Zorvex"), [""; 0]);
    assert_eq!(vault.documents().unwrap()[0].labels, ["staff"]);
}

#[test]
fn an_unknown_id_erases_nothing() {
    let mut vault = World::default().create(small());
    ingest(&mut vault, &[("a", "Ada Quill left.")]);
    assert!(matches!(erase(&mut vault, &["a", "b"]), Err(Error::NotFound { .. })));
    assert_eq!(vault.status().unwrap().counts.documents, 1);
}

fn imported() -> Graph {
    let mut graph = Graph::default();
    let private = graph.passage("private", "Ada has gout. Ada told Ben.");
    let public = graph.passage("public", "It rained. Ada teaches Ben chess. Ada sings.");
    graph.0.chunks.push(Chunk { id: "lost".to_owned(), ..Chunk::default() });
    let ada = graph.entity("\"ADA\"", "A chess teacher with gout.", &[private, public]);
    let ben = graph.entity("Ben", "A pupil.", &[public]);
    let gout = graph.entity("gout", "An illness.", &[private, 2]);
    graph.relation(
        [ada, ben],
        "She told him of her gout and teaches him.",
        8.0,
        &[private, public],
    );
    graph.relation([ben, gout], "He heard of it.", 1.0, &[public]);
    graph
}

#[test]
fn an_imported_record_is_described_again_from_its_remaining_sources() {
    let mut vault = World::default().create(small());
    imported().import_into(&mut vault).unwrap();
    erase(&mut vault, &["private"]).unwrap();

    let all = contents(&mut vault);
    assert_eq!(
        Vec::from_iter(all.keys()),
        ["chunk public-0", "entity \"ADA\"", "entity Ben", "relation \"ADA\" / Ben"]
    );
    assert!(
        all["entity \"ADA\""]
            .starts_with("UNKNOWN | Ada teaches Ben chess.<SEP>Ada sings. | 0 | [\"public-0\"]")
    );
    assert!(all["entity Ben"].starts_with("thing | A pupil."));
    assert!(all["relation \"ADA\" / Ben"].starts_with(" | Ada teaches Ben chess. | 4 |"));
}

#[test]
fn importing_twice_changes_nothing_and_a_clash_is_refused() {
    let mut vault = World::default().create(small());
    imported().import_into(&mut vault).unwrap();
    ingest(&mut vault, &[("later", "Yesterday, Ben met Cora Vane.")]);
    let before = contents(&mut vault);
    assert!(before["entity Ben"].contains("A pupil.<SEP>Yesterday, Ben met Cora Vane."));
    imported().import_into(&mut vault).unwrap();

    let mut clashing = imported();
    clashing.0.chunks[0].text = "Something else.".to_owned();
    assert!(matches!(clashing.import_into(&mut vault), Err(Error::Conflict { .. })));
    assert_eq!(contents(&mut vault), before);
}

#[test]
fn records_can_be_created_edited_merged_and_deleted() {
    let world = World::default();
    let mut vault = world.create(small());
    imported().import_into(&mut vault).unwrap();
    let pair = |one: &str, other: &str| Subject::Relation(one.to_owned(), other.to_owned());

    vault.create_record(&entity("Benjamin"), &describing("Plays white."), &[]).unwrap();
    assert!(matches!(
        vault.create_record(&entity("Ben"), &describing(""), &[]),
        Err(Error::Conflict { .. })
    ));
    assert!(matches!(
        vault.create_record(&pair("Ben", "Zed"), &describing(""), &[]),
        Err(Error::NotFound { .. })
    ));
    vault.create_record(&pair("gout", "Benjamin"), &describing("He read of it."), &[]).unwrap();
    vault.create_record(&pair("Ben", "Benjamin"), &describing("The same boy."), &[]).unwrap();
    vault
        .edit_record(
            &pair("gout", "Ben"),
            &RecordFields { weight: Some(2.5), ..RecordFields::default() },
        )
        .unwrap();
    vault.merge_entities(&["Benjamin"], "Ben").unwrap();
    vault.merge_entities(&["\"ADA\""], "Zia").unwrap();
    vault.close().unwrap();

    let mut vault = world.open();
    let all = contents(&mut vault);
    let graph = Vec::from_iter(all.keys().filter(|name| !name.starts_with("chunk")));
    assert_eq!(
        graph,
        ["entity Ben", "entity Zia", "entity gout", "relation Ben / Zia", "relation Ben / gout"]
    );
    assert!(all["entity Ben"].starts_with("thing | A pupil.<SEP>Plays white."));
    assert!(
        all["relation Ben / gout"].starts_with("link | He heard of it.<SEP>He read of it. | 3.5")
    );
    assert_eq!(vault.query(&Query::new("Zia")).unwrap().found.entities[0].name, "Zia");

    vault.delete_record(&entity("Ben")).unwrap();
    let counts = vault.status().unwrap().counts;
    assert_eq!((counts.entities, counts.relations, counts.chunks), (2, 0, 2));
}

#[test]
fn an_edit_does_not_shelter_a_fact_from_erasure() {
    let mut vault = World::default().create(small());
    ingest(&mut vault, &[("a", "Ada Quill takes Zorvex."), ("b", "Ada Quill met Ben Marsh.")]);
    vault.edit_record(&entity("Ada Quill"), &describing("She is on Zorvex.")).unwrap();
    erase(&mut vault, &["a"]).unwrap();
    assert_eq!(mentions(&mut vault, "Zorvex"), [""; 0]);
    assert!(contents(&mut vault)["entity Ada Quill"].contains("Ada Quill met Ben Marsh."));
}

#[test]
fn a_superseded_engine_acknowledges_nothing() {
    let world = World::default();
    let mut first = world.create(small());
    ingest(&mut first, &[("a", "Ada Quill left.")]);
    erase(&mut world.open(), &["a"]).unwrap();
    assert!(first.ingest(&[document("a", "Ada Quill left.")], &Metadata::default()).is_err());
}

#[test]
fn a_partial_reading_replaces_nothing_and_a_whole_one_replaces_it() {
    let mut vault = World::default().create(small());
    let mut read = |text, is_partial| {
        let document = veilrag::SourceDocument { is_partial, ..support::document("a", text) };
        let report = vault.ingest(&[document], &veilrag::Metadata::default()).unwrap();
        [report.added, report.replaced, report.unchanged]
    };
    let outcomes = [read("One.", true), read("One. Two.", false), read("Two.", true)];
    assert_eq!(outcomes, [[1, 0, 0], [0, 1, 0], [0, 0, 1]]);
}
