//! A vault and a backup in format 1, which every later version must open.
//!
//! Until the format is released, this writes them again:
//!
//! ```sh
//! VEILRAG_WRITE_FIXTURE=1 cargo test --release --workspace --test format
//! ```

mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use support::{Graph, WordEmbedder, contents, document};
use veilrag::{
    Date, DocumentInfo, Erasure, Filter, Limits, Memory, Metadata, Mode, Model, Options, Query,
    RecoveryKey, Settings, Vault,
};

const SETTINGS: Settings = Settings {
    limits: Limits {
        top_k: 2,
        chunk_top_k: 2,
        max_entity_tokens: 200,
        max_relation_tokens: 200,
        max_total_tokens: 2000,
        rerank_pool: 3,
    },
    memory: Memory::Standard,
    index: veilrag::Index::Auto,
    capacity: 32,
};
const DATE: Date = Date::constant(2025, 3, 4);
const LOG: &str = "Ada Brill moored the lifeboat Gannet in Eastport.";

static FIXTURE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    if std::env::var_os("VEILRAG_WRITE_FIXTURE").is_some() {
        let scratch = tempfile::tempdir().unwrap();
        write_fixture(scratch.path());
        let _ = fs::remove_dir_all(&folder);
        copy(scratch.path(), &folder);
    }
    folder
});

#[test]
fn the_vault_opens_with_all_that_it_held() {
    let scratch = tempfile::tempdir().unwrap();
    copy(&FIXTURE.join("vault"), scratch.path());
    let mut vault = Vault::open(scratch.path(), options()).unwrap();
    assert!(vault.settle().unwrap().generation > 0, "the journal must have something to replay");
    check(vault);
}

#[test]
fn the_backup_restores_with_all_that_it_held() {
    let scratch = tempfile::tempdir().unwrap();
    let key = RecoveryKey::read(&FIXTURE.join("recovery-key")).unwrap();
    check(Vault::restore(&FIXTURE.join("backup"), &key, scratch.path(), None, options()).unwrap());
}

fn options() -> Options {
    Options {
        model: Model::Custom(WordEmbedder::named("fixture", 32)),
        passphrase: Some("open sesame".to_owned().into()),
        ..support::options()
    }
}

fn check(mut vault: Vault) {
    vault.verify().unwrap();
    let recorded = fs::read(FIXTURE.join("contents.json")).unwrap();
    let recorded: BTreeMap<String, String> = serde_json::from_slice(&recorded).unwrap();
    assert_eq!(contents(&mut vault), recorded);

    let status = vault.status().unwrap();
    assert_eq!((status.settings, status.backups.len()), (SETTINGS, 1));
    let documents = vault.documents().unwrap();
    let line = |DocumentInfo { id, path, chunks, characters, labels, date, sources, .. }: &_| {
        format!("{id} {path} {chunks} {characters} {labels:?} {date:?} {sources:?}")
    };
    let lines = [
        "east east.txt 1 33 [] None []",
        r#"log log.txt 1 49 ["boats"] Some(2025-03-04) []"#,
        r#"memo note:memo 1 19 [] None ["log"]"#,
        "west west.txt 1 23 [] None []",
    ];
    assert_eq!(Vec::from_iter(documents.iter().map(line)), lines);
    assert!(documents.iter().all(|it| it.created_at.as_second() > 1_700_000_000));

    // These need the stored codes, which the contents do not show.
    let found = vault.query(&Query { mode: Mode::Naive, ..Query::new(LOG) }).unwrap().found;
    assert_eq!(found.chunks[0].content, LOG);
    let question = Query { mode: Mode::Local, ..Query::new("Westport") };
    let found = vault.query(&question).unwrap().found;
    assert_eq!(found.entities[0].name, "Westport");
    assert_eq!(found.relations[0].description, "A daily ferry.");

    // These need the stored terms, and the places of the mentions.
    let found = vault.query(&Query { mode: Mode::Multihop, ..Query::new("Gannet") }).unwrap().found;
    assert_eq!(found.chunks[0].document, "log");
    let filter = Filter::documents(["log"]);
    let found = vault.query(&Query { filter, ..Query::new(LOG) }).unwrap().found;
    let eastport = found.entities.iter().find(|it| it.name == "Eastport").unwrap();
    assert_eq!(eastport.description, LOG);

    // This needs the stored digests of names, and each source's own fragment.
    let erasure = Erasure { labels: vec!["boats".into()], ..Erasure::default() };
    let receipt = vault.erase(&erasure).unwrap();
    assert_eq!(receipt.notes, ["memo"]);
    assert_eq!(receipt.rewritten.entities, ["Eastport"]);
    vault.delete_record(&veilrag::Subject::Entity("Westport".into())).unwrap();
    vault.close().unwrap();
}

/// An import by rebuild, and after it changes in place that only the journal holds.
fn write_fixture(folder: &Path) {
    let mut graph = Graph::default();
    let east = graph.passage("east", "Eastport has a ferry to Westport.");
    let west = graph.passage("west", "Westport sells herring.");
    graph.passage("gone", "This one is erased.");
    let ends = [
        graph.entity("Eastport", "A harbour.", &[east]),
        graph.entity("Westport", "A market.", &[east, west]),
    ];
    graph.relation(ends, "A daily ferry.", 2.5, &[east]);

    let mut vault = Vault::create(&folder.join("vault"), None, SETTINGS, options()).unwrap();
    graph.import_into(&mut vault).unwrap();
    let boats = Metadata {
        labels: vec!["boats".into()],
        date: Some(DATE),
        sources: Vec::new(),
        relabel: false,
    };
    vault.ingest(&[document("log", LOG)], &boats).unwrap();
    let from_log = Metadata { sources: vec!["log".into()], ..Metadata::default() };
    vault.note("memo", "Paint it in spring.", &from_log).unwrap();
    vault.erase(&Erasure { documents: vec!["gone".into()], ..Erasure::default() }).unwrap();

    let key = RecoveryKey::read_or_create(&folder.join("recovery-key")).unwrap();
    vault.backup(&folder.join("backup"), &key).unwrap();
    let recorded = serde_json::to_string_pretty(&contents(&mut vault)).unwrap();
    fs::write(folder.join("contents.json"), recorded + "\n").unwrap();
    vault.close().unwrap();
    fs::remove_file(folder.join("vault/lock")).unwrap();
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}
