//! `snapshot`, and the commands of its readers.

use std::process::Stdio;

use crate::support::{BINARY, Site, column};

const QUESTION: &str = "Who tests the backup generator?";

#[test]
fn readers_at_once_print_what_the_vault_does_and_change_no_file() {
    let site = Site::clinic();
    assert!(site.ok(&["snapshot", "copy", "--store", "shelf"]).contains("the same record"));
    let before = (site.files("copy"), site.files("shelf"));
    let readers = ["naive", "local", "global", "hybrid", "mix"].map(|mode| {
        let mut command = site.command(BINARY);
        command.args(["--vault", "copy", "query", QUESTION, "--mode", mode, "--json"]);
        (mode, command.stdout(Stdio::piped()).spawn().unwrap())
    });
    for (mode, reader) in readers {
        let printed = String::from_utf8(reader.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(printed, site.ok(&["query", QUESTION, "--mode", mode, "--json"]));
    }
    let audit = site.run(&["--vault", "copy", "audit", QUESTION, "--trials", "25"]);
    assert!(audit.code == Some(6) && audit.out.contains("place") && audit.err.contains("snapshot"));
    site.refuses(&["--vault", "copy", "erase", "--shred"], 1, "only answers queries");
    site.refuses(&["--vault", "copy", "migrate", "other"], 1, "only answers queries");
    assert_eq!((site.files("copy"), site.files("shelf")), before);
}

#[test]
fn a_receipt_lists_a_snapshot_until_it_is_deleted() {
    let site = Site::clinic();
    site.ok(&["snapshot", "copy", "--store", "vault/store"]);
    let documents = site.json(&["documents"]);
    let receipt = site.ok(&["erase", column(&documents, "id")[0], "--shred"]);
    assert!(receipt.contains("Snapshots to replace") && receipt.contains("copy"), "{receipt}");
    site.ok(&["--vault", "copy", "query", QUESTION]);

    std::fs::rename(site.path("copy"), site.path("moved")).unwrap();
    site.ok(&["snapshot", "--delete", "moved"]);
    assert!(!site.files("vault/store").keys().any(|it| it.to_string_lossy().contains("snapshot")));
    assert!(!site.ok(&["erase", "--shred"]).contains("Snapshots") && !site.path("moved").exists());
}

#[test]
fn no_snapshot_replaces_or_deletes_a_vault_or_puts_a_key_in_a_store() {
    let site = Site::small();
    site.refuses(&["snapshot", "vault"], 1, "already holds a vault");
    site.refuses(&["snapshot", "--delete", "vault"], 1, "not a snapshot of this vault");
    site.refuses(&["snapshot", "vault/store/copy", "--store", "shelf"], 1, "would hold");
    site.refuses(&["snapshot", "copy", "--store", "."], 1, "would hold");
}

#[test]
fn a_snapshot_stays_on_record_until_its_own_ciphertext_has_gone() {
    let site = Site::clinic();
    site.ok(&["snapshot", "first"]);
    assert!(site.command("cp").args(["-r", "first", "second"]).status().unwrap().success());
    assert!(site.ok(&["snapshot", "--delete", "second"]).contains("original may remain"));
    let edit = site.run(&["entity", "edit", "Pim Halloway", "--description", "Redacted."]);
    assert!(edit.code == Some(0) && edit.err.contains("first still returns"), "{}", edit.err);

    assert!(site.command("cp").args(["-r", "first/store", "shelf"]).status().unwrap().success());
    site.ok(&["--vault", "first", "migrate", "--moved", "shelf"]);
    std::fs::rename(site.path("shelf"), site.path("unmounted")).unwrap();
    site.refuses(&["snapshot", "--delete", "first"], 5, "is missing");
    let files = site.files("unmounted");
    let shelf = files.keys().find(|path| path.to_string_lossy().ends_with("shelf-1")).unwrap();
    std::fs::remove_file(site.path("unmounted").join(shelf.file_name().unwrap())).unwrap();
    site.refuses(&["--vault", "first", "migrate", "--moved", "unmounted"], 4, "altered, lost");
}

#[test]
fn a_snapshot_that_a_crash_cut_short_is_cleared_by_the_next() {
    let site = Site::small();
    site.ok(&["snapshot", "copy", "--store", "shelf"]);
    std::fs::rename(site.path("copy/vault.json"), site.path("copy/vault.json.unfinished")).unwrap();
    site.ok(&["snapshot", "copy", "--store", "shelf"]);
    let recorded = site.json(&["status"])["snapshots"].as_array().unwrap().len();
    assert_eq!((site.files("shelf").len(), recorded), (7, 1));
}
