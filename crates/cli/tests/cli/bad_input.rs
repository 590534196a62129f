//! Each is refused with its cause, and changes nothing.

use crate::support::{SAMPLES, Site};

#[test]
fn files_that_cannot_be_ingested() {
    let site = Site::small();
    site.write("good.txt", "The ferry leaves at nine.");
    site.write("empty.txt", "");
    site.write("cut.jsonl", "{\"id\": 2, \"text\": \"Cut sh");
    site.write("cut.pdf", "%PDF-1.7");
    site.write("old.doc", "Rain.");
    site.write("hidden/.draft.txt", "Not yet.");
    for (file, message) in [
        ("missing.txt", "missing.txt: cannot read it"),
        ("empty.txt", "empty.txt: the file is empty"),
        ("cut.jsonl", "cut.jsonl: line 1"),
        ("cut.pdf", "cut.pdf: it is damaged"),
        ("old.doc", "not supported; save it as .docx"),
    ] {
        site.refuses(&["ingest", file], 1, message);
    }
    site.refuses(&["ingest", "good.txt", "--password-file", "absent"], 1, "cannot read absent");
    site.refuses(&["ingest", "hidden"], 1, "nothing to ingest");
    site.refuses(&["ingest", "good.txt", "--date", "2025-13-01"], 2, "--date");
    site.refuses(&["import", "hidden"], 1, "neither a LightRAG working directory nor a bundle");
}

#[test]
fn queries_that_cannot_be_run() {
    let site = Site::small();
    site.refuses(&["query", " "], 1, "the question is empty");
    site.refuses(&["query", "ferry", "--top-k", "11"], 1, "this vault's limit is 10");
    site.refuses(&["query", "ferry", "--chunk-top-k", "0"], 1, "ask for 1 to 20");
    site.refuses(&["query", "ferry", "--mode", "bypass"], 2, "not a mode");
    site.refuses(&["query", "ferry", "--model", "nowhere"], 1, "nowhere/config.json");
    site.write("empty.jsonl", "");
    site.refuses(&["query", "--batch", "empty.jsonl"], 1, "the file is empty");
    site.write("late.jsonl", "{\"query\": \"ferry\"}\n{\"text\": \"ferry\"}");
    site.refuses(&["query", "--batch", "late.jsonl"], 1, "line 2: missing field `query`");
}

#[test]
fn a_vault_that_cannot_be_made_leaves_no_keys() {
    let site = Site::new();
    site.write("file", "");
    site.refuses(&["status"], 1, "there is no vault");
    site.refuses(&["init", "--top-k", "5000"], 1, "from 1 to 1000");
    site.refuses(&["init", "--store", "ftp://store"], 1, "ftp:// is no kind of store");
    site.refuses(&["init", "--store", ""], 2, "--store");
    site.refuses(&["init", "--store", "file/store"], 5, "file/store");
    site.refuses(&["init", "--passphrase"], 2, "VEILRAG_PASSPHRASE");
    site.refuses(&["ingest", SAMPLES, "--label", ""], 2, "--label");
    site.refuses(&["ingest", SAMPLES, "--model", "nowhere"], 1, "nowhere/config.json");
    for store in ["vault", ".", "vault/.."] {
        site.refuses(&["init", "--store", store], 1, "would hold the vault's secret");
    }
    site.ok(&["init", "--capacity", "1"]);
    site.refuses(&["init"], 1, "already holds a vault");
}
