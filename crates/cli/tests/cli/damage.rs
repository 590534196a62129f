//! A store that lies, and a vault's folder that is not as it was left.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::support::{RECOVERING, SAMPLES, Site};

const TAMPERED: &str = "altered, lost or rolled back";

fn put_back(site: &Site, store: &BTreeMap<PathBuf, Vec<u8>>) {
    site.files("vault/store").keys().for_each(|file| fs::remove_file(file).unwrap());
    store.iter().for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
}

#[test]
fn verify_finds_any_file_altered_cut_or_lost() {
    let site = Site::clinic();
    site.ok(&["query", "Who has asthma?"]);
    let store = site.files("vault/store");
    assert_eq!(store.len(), 6);
    for (file, whole) in &store {
        // Not every slot is in use, so one flip could miss.
        let mut altered = whole.clone();
        altered.iter_mut().step_by(3001).for_each(|byte| *byte ^= 1);
        for contents in [&altered, &whole[..whole.len() / 2]] {
            fs::write(file, contents).unwrap();
            site.refuses(&["verify"], 4, TAMPERED);
        }
        fs::remove_file(file).unwrap();
        site.refuses(&["verify"], 4, TAMPERED);
        fs::write(file, whole).unwrap();
    }
    assert!(site.ok(&["verify"]).contains("The vault is whole"));
}

#[test]
fn a_query_gives_no_answer_from_altered_buckets() {
    let site = Site::clinic();
    let store = site.files("vault/store");
    let is_text = |file: &&PathBuf| file.to_string_lossy().ends_with("tree-1");
    let file = store.keys().find(is_text).unwrap();
    fs::write(file, Vec::from_iter(store[file].iter().rev().copied())).unwrap();
    let ended = site.run(&["query", "Who has asthma?"]);
    ended.assert_failed(4, TAMPERED);
    assert_eq!(ended.out, "");

    put_back(&site, &store);
    let ended = site.run(&["query", "Who has asthma?"]);
    assert!(ended.err.contains(RECOVERING) && ended.out.contains("Juno Maddern"), "{ended:?}");
}

#[test]
fn a_rollback_cannot_bring_an_erased_document_back() {
    let site = Site::clinic();
    site.ok(&["query", "Who has asthma?"]);
    let earlier = site.files("vault/store");
    site.ok(&["erase", "patient-0733"]);
    let latest = site.files("vault/store");

    put_back(&site, &earlier);
    site.refuses(&["query", "Who has asthma?"], 4, TAMPERED);
    put_back(&site, &latest);
    assert_eq!(site.counts()[0], 7);
    site.ok(&["verify"]);
}

#[test]
fn a_damaged_folder_is_named_and_never_taken_for_a_missing_vault() {
    let (site, other) = (Site::small(), Site::small());
    let ingest = ["ingest", SAMPLES];
    for (name, message, when_swapped) in [
        ("vault/vault.json", "vault.json is damaged", "does not open this vault"),
        ("vault/secret", "secret is damaged", "does not open this vault"),
        ("vault/anchor", "anchor is missing or damaged", "belongs to another vault"),
    ] {
        let whole = site.read(name);
        for length in [0, 60] {
            site.write(name, &whole[..length]);
            site.refuses(&ingest, 1, message);
        }
        fs::remove_file(site.path(name)).unwrap();
        site.refuses(&ingest, 1, message);
        site.refuses(&["init"], 1, "or part of one");
        site.write(name, other.read(name));
        site.refuses(&ingest, 3, when_swapped);
        site.write(name, whole);
    }
    site.ok(&["verify"]);

    site.write("vault/vault.json", r#"{"format": 2, "laid out": "otherwise"}"#);
    site.refuses(&ingest, 1, "format version 2, and this veilrag reads up to 1");
    fs::remove_file(site.path("vault/vault.json")).unwrap();
    fs::remove_file(site.path("vault/anchor")).unwrap();
    site.refuses(&ingest, 1, "vault.json is damaged (it is missing)");
}
