//! Real LightRAG graphs and real files, from the folder `VEILRAG_TEST_DATA`. It holds
//! `2wiki`, `bundles/cwe`, `documents`, and in `lightrag` the working directories `dickens-2024`,
//! `dickens-1.5.7` and `worldbank-2026`.

mod support;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use support::{Site, column, rows};

fn data(name: &str) -> String {
    let folder = std::env::var("VEILRAG_TEST_DATA").expect("VEILRAG_TEST_DATA must name a folder");
    let path = std::path::Path::new(&folder).join(name).canonicalize();
    path.unwrap_or_else(|cause| panic!("{folder} lacks {name}: {cause}")).display().to_string()
}

/// `counts` are the documents, chunks, entities and relations.
fn imported(name: &str, vectors: &str, counts: [u64; 4]) -> Site {
    let site = Site::new();
    assert_eq!(site.json(&["import", &data(name)])["vectors"], vectors);
    assert_eq!(site.counts(), counts);
    site
}

fn cwe() -> Site {
    imported("bundles/cwe", "kept", [18, 436, 5056, 3704])
}

/// Among the first few results there must be an entity and a passage with these words.
fn assert_answers(site: &Site, question: &str, entity: &str, passage: &str) {
    let answer = site.json(&["query", question, "--top-k", "5", "--chunk-top-k", "5"]);
    for (list, key, words) in [("entities", "entity_name", entity), ("chunks", "content", passage)]
    {
        let found = column(&answer["data"][list], key).join("\n").to_lowercase();
        assert!(found.contains(words), "{question} finds no {words:?} in {found}");
    }
}

/// Erases a document. No record may cite it, and one that did may only quote what remains.
fn assert_erases(site: &Site, document: &str) {
    let texts = |row: &Value, key| -> Vec<String> {
        let list = row[key].as_array().into_iter().flatten();
        list.map(|id| id.as_str().unwrap().to_owned()).collect()
    };
    let sources =
        |row: &Value| [texts(row, "source_ids"), texts(row, "further_source_ids")].concat();
    let subject = |row: &Value| format!("{} {} {}", row["name"], row["source"], row["target"]);
    let letters = |text: &Value| text.as_str().unwrap().replace(char::is_whitespace, "");

    let [chunks, entities, relations] = site.exported();
    let (erased, kept): (Vec<_>, Vec<_>) =
        chunks.into_iter().partition(|row| row["doc_id"] == document);
    let cites_erased =
        |row: &Value| sources(row).iter().any(|id| erased.iter().any(|chunk| chunk["id"] == **id));
    let before: BTreeMap<_, _> =
        entities.iter().chain(&relations).map(|row| (subject(row), row)).collect();
    assert!(before.values().any(|row| cites_erased(row)));

    site.ok(&["erase", document, "--shred"]);
    let [chunks, entities, relations] = site.exported();
    assert_eq!(chunks, kept);
    let remaining: String = kept.iter().map(|chunk| letters(&chunk["text"])).collect();
    let after: BTreeMap<_, _> =
        entities.iter().chain(&relations).map(|row| (subject(row), row)).collect();
    for (subject, old) in before {
        let Some(&new) = after.get(&subject) else {
            continue;
        };
        assert!(!cites_erased(new), "{new}");
        if cites_erased(old) {
            for sentence in letters(&new["description"]).split("<SEP>") {
                assert!(remaining.contains(sentence.trim_matches('…')), "{subject}: {sentence}");
            }
        } else {
            assert_eq!(new, old);
        }
    }
    site.ok(&["verify"]);
}

fn first_document(site: &Site) -> String {
    column(&site.json(&["documents"]), "id")[0].to_owned()
}

#[test]
fn both_layouts_of_a_christmas_carol_import_answer_and_erase() {
    for (name, vectors) in [("dickens-2024", "embedded_again"), ("dickens-1.5.7", "kept")] {
        let site = imported(&format!("lightrag/{name}"), vectors, [1, 42, 378, 259]);
        assert_answers(&site, "Who was Scrooge's dead business partner?", "marley", "marley");
        assert_answers(&site, "Why does Tiny Tim need a crutch?", "tiny tim", "crutch");
        assert_erases(&site, &first_document(&site));
        assert_eq!(site.counts(), [0; 4]);
    }
}

#[test]
fn a_table_of_spending_imports_answers_and_erases() {
    let site = imported("lightrag/worldbank-2026", "embedded_again", [24, 24, 422, 398]);
    assert_answers(&site, "How much does Brazil spend on education?", "brazil", "brazil");
    assert_erases(&site, &first_document(&site));
}

#[test]
fn a_catalogue_of_weaknesses_answers_and_erases() {
    let site = cwe();
    assert_answers(&site, "How can SQL injection be prevented?", "sql injection", "sql");
    assert_erases(&site, &first_document(&site));
}

#[test]
fn every_mode_finds_what_lightrag_finds() {
    let (site, bundle) = (cwe(), data("bundles/cwe"));
    let expected = rows(&std::fs::read_to_string(data("bundles/cwe/expected.jsonl")).unwrap());
    for mode in ["naive", "local", "global", "hybrid", "mix"] {
        let ours = rows(&site.ok(&["query", "--batch", &bundle, "--mode", mode]));
        let theirs: Vec<_> = expected.iter().filter(|line| line["mode"] == mode).collect();
        assert_eq!((ours.len(), theirs.len()), (100, 100));
        for list in ["entities", "relations", "chunks"] {
            let overlaps = ours.iter().zip(&theirs).map(|(ours, theirs)| {
                assert_eq!(ours["id"], theirs["id"]);
                jaccard(&ours[list], &theirs[list])
            });
            let mean = overlaps.sum::<f64>() / 100.0;
            println!("{mode} {list}: {mean:.4}");
            assert!(mean >= 0.98, "{mode} {list}: {mean}");
        }
    }
}

/// Of two lists of names, or of pairs of names in either order.
fn jaccard(ours: &Value, theirs: &Value) -> f64 {
    let names = |item: &Value| -> BTreeSet<_> {
        let ends = item.as_array().map_or(std::slice::from_ref(item), Vec::as_slice);
        ends.iter().map(Value::to_string).collect()
    };
    let [ours, theirs] =
        [ours, theirs].map(|list| BTreeSet::from_iter(list.as_array().unwrap().iter().map(names)));
    match ours.union(&theirs).count() {
        0 => 1.0,
        all => ours.intersection(&theirs).count() as f64 / all as f64,
    }
}

#[test]
fn each_document_gives_its_phrases_or_its_refusal() {
    let listed = std::fs::read_to_string(data("documents/expected.json")).unwrap();
    let listed: Vec<Value> = serde_json::from_str(&listed).unwrap();
    assert!(listed.len() >= 12);
    for expected in listed {
        let site = Site::new();
        let file = data(&format!("documents/{}", expected["file"].as_str().unwrap()));
        let mut arguments = vec!["ingest", "--dry-run", &file];
        if expected["no_text_layer"] == true {
            site.refuses(&arguments, 1, "scanned");
            continue;
        }
        if let Some(password) = expected["password"].as_str() {
            site.refuses(&arguments, 1, "password-protected");
            site.write("passwords", format!("wrong\r\n{password}\r\n"));
            arguments.extend(["--password-file", "passwords"]);
        }
        let text = site.ok(&arguments).split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in expected["must_contain"].as_array().unwrap() {
            assert!(text.contains(phrase.as_str().unwrap()), "{file} lacks {phrase}");
        }
    }
}

#[test]
fn a_real_processors_report_is_accepted_for_its_own_measurement_only() {
    let folder = data("sev-snp/turin-v5-vcek-microsoft");
    let verify = ["attest", "verify", &folder, "--at", "1770339873", "--measurement"];
    let own = "6d6c354511d6f7c6d7504668903dc5bdc066a048b651840d\
               8d03fb85299ebfa142fccf1d1b0baca496841bdf243619d4";
    let site = Site::new();
    assert!(site.ok(&[&verify[..], &[own]].concat()).contains("signed by an AMD Turin"));
    site.refuses(&[&verify[..], &[&"00".repeat(48)]].concat(), 7, own);
}

#[test]
fn multihop_finds_all_the_gold_of_most_questions_with_no_llm() {
    let (site, corpus) =
        (Site::new(), std::fs::read_to_string(data("2wiki/corpus.jsonl")).unwrap());
    site.write_rows("passages.jsonl", rows(&corpus).into_iter().take(780));
    site.ok(&["ingest", "passages.jsonl"]);
    let report = site.json(&["eval", &data("2wiki/questions.jsonl"), "--mode", "naive,multihop"]);
    let all_gold = |row: usize| report["results"][row]["private"]["all_gold"].as_f64().unwrap();
    assert!(all_gold(0) < 0.5 && all_gold(1) >= 0.94, "{report}");
}
