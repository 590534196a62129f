//! An anonymised vault, with the real tagger.

mod support;

use std::sync::{Arc, LazyLock};

use support::{Graph, World, contents, document, erase, ingest, small};
use veilrag::parts::models::{LocalTagger, ModelSource, Precision};
use veilrag::{Erasure, Metadata, Names, Options, Query, Rules, SourceDocument, Vault};

const VISIT: &str = "Maria Kowalski takes warfarin. Ring her on 202-555-0143.";
const ROTA: &str = "Peter Lindgren visits Maria Kowalski at the blue heron house.";

fn options() -> Options {
    static TAGGER: LazyLock<Arc<LocalTagger>> =
        LazyLock::new(|| Arc::new(LocalTagger::load(&ModelSource::Hub, Precision::Int8).unwrap()));
    Options { names: Names::Custom(TAGGER.clone()), ..support::options() }
}

fn clinic(world: &World) -> Vault {
    let mut vault =
        Vault::create_in(world.environment(), World::root(), small(), options()).unwrap();
    vault.anonymize(&Rules::default()).unwrap();
    let visit = SourceDocument {
        path: "notes/Maria_Kowalski.txt".into(),
        title: Some("Letter to Maria Kowalski".into()),
        ..document("visit", VISIT)
    };
    let labelled = Metadata { labels: vec!["patient-zq".into()], ..Metadata::default() };
    vault.ingest(&[visit], &labelled).unwrap();
    vault.close().unwrap();
    let mut vault = Vault::open_in(world.environment(), World::root(), options()).unwrap();
    ingest(&mut vault, &[("rota", ROTA)]);
    vault
}

fn everything(vault: &mut Vault) -> String {
    format!("{:?} {:?}", contents(vault), vault.documents().unwrap()).to_lowercase()
}

#[test]
fn nothing_indexed_identifies_and_the_graph_still_links() {
    let mut vault = clinic(&World::default());
    let all = everything(&mut vault);
    for word in ["maria", "kowalski", "peter", "lindgren", "555-0143", "patient-zq"] {
        assert!(!all.contains(word), "{word} is in {all}");
    }
    let answer = vault.query(&Query::new("what does kowalski take?")).unwrap();
    let first = &answer.found.entities[0];
    assert!(first.name.starts_with("PERSON_"), "{first:?}");
    assert_eq!(vault.reveal(&first.name).unwrap(), "Maria Kowalski");
    let context = vault.reveal(&answer.context()).unwrap();
    assert!(context.contains(VISIT) && context.contains(ROTA), "{context}");
    let person = &contents(&mut vault)[&format!("entity {}", first.name)];
    assert!(person.contains("visit-chunk") && person.contains("rota-chunk"), "{person}");
}

#[test]
fn the_way_back_goes_with_the_last_document_that_needs_it() {
    let mut vault = clinic(&World::default());
    let context = vault.query(&Query::new("Maria Kowalski")).unwrap().context();
    let label = vault.documents().unwrap().into_iter().flat_map(|it| it.labels).next().unwrap();
    assert_eq!(vault.reveal(&label).unwrap(), "patient-zq");
    vault.erase(&Erasure { labels: vec!["patient-zq".into()], ..Erasure::default() }).unwrap();
    let revealed = vault.reveal(&context).unwrap();
    assert!(revealed.contains("Maria Kowalski") && !revealed.contains("555-0143"));
    erase(&mut vault, &["rota"]).unwrap();
    assert_eq!(vault.reveal(&context).unwrap(), context);
}

#[test]
fn a_new_rule_indexes_again_only_what_it_affects_and_shreds() {
    let world = World::default();
    let mut vault = clinic(&world);
    assert!(everything(&mut vault).contains("heron"));
    let areas = Vec::from_iter(world.store.areas().keys().cloned());
    let rules = Rules { hide: vec!["Blue Heron".into()], ..Rules::default() };
    assert_eq!(vault.anonymize(&rules).unwrap(), ["rota"]);
    assert!(world.store.areas().keys().all(|name| !areas.contains(name)));

    assert_eq!(ingest(&mut vault, &[("rota", ROTA), ("later", "a blue heron")]).unchanged, 1);
    assert!(!everything(&mut vault).contains("heron"));
    let context = vault.query(&Query::new("who is at the blue heron?")).unwrap().context();
    assert!(vault.reveal(&context).unwrap().contains(ROTA));
}

#[test]
fn a_name_that_only_another_document_gave_away_is_a_miss() {
    let mut vault = clinic(&World::default());
    ingest(&mut vault, &[("slip", "The code is 447122."), ("form", "MRN: 447122")]);
    let misses = vault.misses().unwrap();
    assert_eq!((&*misses[0].text, &misses[0].documents[..]), ("447122", &["slip".to_owned()][..]));
    let rules = Rules { hide: vec![misses[0].text.clone()], ..Rules::default() };
    assert_eq!(vault.anonymize(&rules).unwrap(), ["slip"]);
    assert!(vault.misses().unwrap().iter().all(|miss| miss.text != "447122"));
    let context = vault.query(&Query::new("447122")).unwrap().context();
    assert!(!context.contains("HIDDEN_") && context.contains("code is ID_"), "{context}");
}

#[test]
fn plain_and_anonymised_contents_never_mix() {
    let mut graph = Graph::default();
    graph.passage("plain", VISIT);
    let error = graph.import_into(&mut clinic(&World::default())).unwrap_err();
    assert!(error.to_string().contains("is anonymised"), "{error}");

    let mut plain = World::default().create(small());
    ingest(&mut plain, &[("plain", VISIT)]);
    let error = plain.anonymize(&Rules::default()).unwrap_err();
    assert!(error.to_string().contains("not anonymised"), "{error}");
}

#[test]
fn hand_edits_take_known_names_and_refuse_others() {
    let mut vault = clinic(&World::default());
    let maria = support::entity("Maria Kowalski");
    vault.edit_record(&maria, &support::describing("A friend of Peter Lindgren.")).unwrap();
    vault.edit_record(&maria, &support::describing("A sister of Zelda Fitzroy.")).unwrap_err();
    let all = everything(&mut vault);
    assert!(
        all.contains("a friend of person_") && !all.contains("lindgren") && !all.contains("zelda")
    );
}

#[test]
fn a_filtered_question_does_not_show_that_a_hidden_document_has_a_name() {
    let mut vault = clinic(&World::default());
    let mut keywords = |ids: &[&str]| {
        let filter = veilrag::Filter::documents(ids.iter().copied());
        vault
            .query(&Query { filter, ..Query::new("Who is Peter Lindgren?") })
            .unwrap()
            .keywords
            .low_level
    };
    assert!(keywords(&["rota"])[0].starts_with("PERSON_"));
    assert_eq!(keywords(&["visit"]), ["Peter Lindgren"]);
}
