//! What a filter hides leaves no trace in an answer.

mod support;

use std::collections::BTreeMap;

use support::{Graph, World, document, ingest, small};
use veilrag::parts::crypto::{Secret, Stream};
use veilrag::{
    Date, Filter, Index, Keywords, Limits, Metadata, Mode, Query, RecordFields, Retrieved,
    Settings, SourceDocument, Subject, Vault,
};

const PEOPLE: [&str; 6] =
    ["Ada Moss", "Ben Marsh", "Cleo Varga", "Dov Amsel", "Eli Strand", "Fay Okoro"];

/// It shares people with other documents. Its mark, and a name made from that, are its own.
fn letter(index: u32, dice: &mut Stream) -> SourceDocument {
    let mut sentence = || {
        let [one, other] = [(); 2].map(|()| PEOPLE[dice.below(6) as usize]);
        format!(
            "{one} showed {other} the {} report. Then {one} visited {} Hall. ",
            mark(index),
            mark(index).replace('z', "Z")
        )
    };
    document(&mark(index), &(0..=(index % 7)).map(|_| sentence()).collect::<String>())
}

fn mark(index: u32) -> String {
    format!("zq{}x", char::from(b'a' + index as u8))
}

fn vault_of(documents: &[SourceDocument], settings: Settings) -> Vault {
    let mut vault = World::default().create(settings);
    // The later ones come by an update, which is not indexed as a rebuild's rows are.
    for part in documents.chunks(9) {
        vault.ingest(part, &Metadata::default()).unwrap();
    }
    vault
}

/// Each record's sources and weight, by name.
fn records(vault: &mut Vault) -> BTreeMap<String, String> {
    let all = vault.neighbourhood(None, 1, 1000).unwrap();
    told(&Retrieved { entities: all.entities, relations: all.relations, ..Retrieved::default() })
}

fn told(found: &Retrieved) -> BTreeMap<String, String> {
    let entities =
        found.entities.iter().map(|it| (it.name.clone(), format!("{:?}", it.provenance)));
    let relations = found.relations.iter();
    let relations = relations.map(|it| {
        (format!("{}/{}", it.source, it.target), format!("{} {:?}", it.weight, it.provenance))
    });
    entities.chain(relations).collect()
}

/// By the visible vault's degrees and weights, a local query's relations must fall.
fn assert_ranked_by(found: &Retrieved, known: &BTreeMap<String, String>) {
    let degree = |name: &str| {
        known.keys().filter(|it| it.contains('/') && it.split('/').any(|end| end == name)).count()
    };
    let ranks =
        found.relations.iter().map(|it| (degree(&it.source) + degree(&it.target), it.weight));
    assert!(ranks.is_sorted_by(|a, b| a >= b));
}

#[test]
fn a_filtered_answer_has_only_what_a_vault_of_the_visible_documents_has() {
    let mut merged_records = 0;
    for seed in 0..8 {
        let mut dice = Stream::new(&Secret::from_bytes([seed; 32]));
        let all = Vec::from_iter((0..12).map(|index| letter(index, &mut dice)));
        let (visible, hidden): (Vec<_>, Vec<_>) =
            all.iter().cloned().partition(|_| dice.below(2) == 0);
        let limits = match seed % 4 {
            3 => Limits { max_entity_tokens: 90, max_relation_tokens: 30, ..Limits::default() },
            _ => Limits::default(),
        };
        let settings = Settings {
            index: [Index::Scan, Index::Compass][usize::from(seed % 2)],
            limits,
            ..small()
        };
        let (mut whole, mut apart) = (vault_of(&all, settings), vault_of(&visible, settings));
        let (known, merged) = (records(&mut apart), records(&mut whole));
        let filter = Filter::documents(visible.iter().map(|it| &it.id));

        for (index, mode) in (0..6).flat_map(|index| Mode::ALL.map(|mode| (index, mode))) {
            let text = format!(
                "What {} report did {} show at the Hall?",
                mark(dice.below(12)),
                PEOPLE[index]
            );
            let query = Query { mode, rerank: index == 5, ..Query::new(text) };
            let found =
                whole.query(&Query { filter: filter.clone(), ..query.clone() }).unwrap().found;
            let everything = format!("{found:?}").to_lowercase();
            assert!(!hidden.iter().any(|it| everything.contains(&it.id)), "{seed}: {everything}");
            for (name, sources) in told(&found) {
                assert_eq!(known.get(&name), Some(&sources), "{seed}: {name}");
                merged_records += usize::from(merged[&name] != sources);
            }
            let own = apart.query(&query).unwrap().found;
            let ids =
                |found: &Retrieved| Vec::from_iter(found.chunks.iter().map(|it| it.id.clone()));
            match mode {
                Mode::Naive => assert_eq!(found, own),
                Mode::Multihop if settings.index == Index::Scan => {
                    assert_eq!(ids(&found), ids(&own));
                }
                Mode::Local => assert_ranked_by(&found, &known),
                _ => {}
            }
        }
    }
    assert!(merged_records > 500, "only {merged_records} records were shown in part");
}

#[test]
fn an_imported_record_shows_only_if_all_its_sources_do() {
    let mut graph = Graph::default();
    let sources = [graph.passage("open", "A ferry."), graph.passage("shut", "A secret.")];
    graph.entity("Eastport", "A secret harbour.", &sources);
    let mut vault = World::default().create(small());
    graph.import_into(&mut vault).unwrap();
    ingest(&mut vault, &[("log", "Ada Moss sailed to Eastport.")]);
    let mut eastport = |ids: &[&str]| {
        let keywords =
            Some(Keywords { low_level: vec!["Eastport".into()], high_level: Vec::new() });
        let filter = Filter::documents(ids.iter().copied());
        let found = vault.query(&Query { keywords, filter, ..Query::new("Where?") }).unwrap().found;
        found
            .entities
            .into_iter()
            .find(|it| it.name == "Eastport")
            .map(|it| (it.description, it.provenance.chunks))
    };
    assert_eq!(eastport(&["open"]), None);
    assert_eq!(
        eastport(&["open", "log"]),
        Some(("Ada Moss sailed to Eastport.".into(), vec!["log-chunk-000".into()]))
    );
    assert!(eastport(&["open", "shut", "log"]).unwrap().0.contains("secret"));
}

#[test]
fn paths_labels_and_dates_narrow_together_and_a_note_goes_with_its_sources() {
    let mut vault = World::default().create(small());
    let day = |day| Some(Date::constant(2026, 3, day));
    let listed = |items: &[&str]| Vec::from_iter(items.iter().map(|&it| it.to_owned()));
    for (id, labels, date) in [
        ("a/one", &["x"][..], day(1)),
        ("ab/two", &["x", "y"], day(2)),
        ("a/b/three", &["y"], None),
    ] {
        let metadata =
            Metadata { labels: listed(labels), date, sources: Vec::new(), relabel: false };
        vault.ingest(&[document(id, "Rain.")], &metadata).unwrap();
    }
    let note = Metadata {
        labels: listed(&["x", "y"]),
        date: None,
        sources: listed(&["a/one"]),
        relabel: false,
    };
    vault.note("memo", "Rain.", &note).unwrap();
    let all = Filter::default;
    for (filter, expected) in [
        (Filter { paths: Some(listed(&["./a/"])), ..all() }, "a/b/three a/one"),
        (Filter { paths: Some(listed(&["ab/two.txt"])), ..all() }, "ab/two"),
        (Filter { labels: Some(listed(&["x"])), ..all() }, "a/one ab/two memo"),
        (Filter { labels: Some(listed(&["y"])), ..all() }, "a/b/three ab/two"),
        (
            Filter { labels: Some(listed(&["x"])), clearance: Some(listed(&["y"])), ..all() },
            "ab/two",
        ),
        (Filter { since: day(2), ..all() }, "ab/two"),
        (Filter { until: day(2), ..all() }, "a/one ab/two"),
        (Filter { labels: Some(Vec::new()), ..all() }, ""),
    ] {
        let found = vault.query(&Query { filter, ..Query::new("rain") }).unwrap().found;
        let mut ids = Vec::from_iter(found.chunks.into_iter().map(|it| it.document));
        ids.sort();
        assert_eq!(ids.join(" "), expected);
    }
    let backwards =
        Query { filter: Filter { since: day(2), until: day(1), ..all() }, ..Query::new("rain") };
    assert!(vault.query(&backwards).unwrap_err().to_string().contains("swap them"));
}

#[test]
fn new_text_is_not_handed_to_an_old_label_and_a_label_can_be_taken_back() {
    let mut vault = World::default().create(small());
    let mut put = |text, label: &str, relabel| {
        let metadata = Metadata { labels: vec![label.into()], relabel, ..Metadata::default() };
        vault.ingest(&[document("1", text)], &metadata)?;
        vault.documents().map(|all| all[0].labels.join(" "))
    };
    assert_eq!(put("Ada fell.", "east", false).unwrap(), "east");
    assert!(put("Ben left.", "west", false).unwrap_err().to_string().contains("other labels"));
    assert_eq!(put("Ada fell.", "falls", false).unwrap(), "east falls");
    assert_eq!(put("Ada rose.", "east", false).unwrap(), "east falls");
    assert_eq!(put("Ada rose.", "west", true).unwrap(), "west");
}

#[test]
fn text_that_cites_nothing_passes_no_filter() {
    let mut vault = World::default().create(small());
    let fields = RecordFields { description: Some("A secret.".into()), ..RecordFields::default() };
    vault.create_record(&Subject::Entity("Ada Moss".into()), &fields, &[]).unwrap();
    ingest(&mut vault, &[("log", "Ada Moss sailed.")]);
    let mut context =
        |filter| vault.query(&Query { filter, ..Query::new("Ada Moss") }).unwrap().context();
    assert!(context(Filter::default()).contains("secret"));
    let filtered = context(Filter::documents(["log"]));
    assert!(filtered.contains("Ada Moss sailed.") && !filtered.contains("secret"), "{filtered}");
}
