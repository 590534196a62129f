//! A snapshot beside its vault, and what its store sees.

mod support;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use support::{World, answers, erase, hub_and_topics, ingest, modest, options, questions};
use veilrag::audit::Auditor;
use veilrag::parts::store::{
    Area, Error as StoreError, Gather, MemoryStore, Observed, Operation, Put, Request, Store,
};
use veilrag::parts::vault::Error::Tampered;
use veilrag::{ConnectOptions, Error, Index, Options, Query, SharedVault, Vault};

fn filled(index: Index) -> Vault {
    let mut vault = World::default().create(modest(index));
    let mut graph = hub_and_topics();
    graph.relation([7, 7], "a loop", 2.0, &[7]);
    graph.import_into(&mut vault).unwrap();
    vault
}

fn snapshot(vault: &mut Vault) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    vault.snapshot(folder.path(), None, &ConnectOptions::default()).unwrap();
    folder
}

fn watched(folder: &Path) -> (Vault, impl Fn() -> Vec<Request> + use<>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let wrap = move |store| {
        let log = log.clone();
        let note = move |request| {
            log.lock().unwrap().push(request);
            Ok(())
        };
        Arc::new(Observed::new(store, note)) as _
    };
    let reader = Vault::open(folder, Options { wrap_store: Some(Arc::new(wrap)), ..options() });
    (reader.unwrap(), move || std::mem::take(&mut *seen.lock().unwrap()))
}

#[test]
fn readers_at_once_get_what_the_vault_gives_in_every_mode_and_write_nothing() {
    let mut vault = filled(Index::Scan);
    ingest(&mut vault, &[("new", "Ada Quill met name7 and Ben Marsh.")]);
    erase(&mut vault, &["d3"]).unwrap();
    let (expected, folder) = (answers(&mut vault), snapshot(&mut vault));
    let [(mut one, seen), (other, _)] = [(); 2].map(|()| watched(folder.path()));
    assert_eq!(answers(&mut one), expected);
    assert_eq!(one.documents().unwrap(), vault.documents().unwrap());
    assert_eq!(one.status().unwrap().counts, vault.status().unwrap().counts);
    let shared = SharedVault::new(other);
    let asked = Vec::from_iter(questions().map(|query| shared.submit(query)));
    assert!(asked.into_iter().map(|answer| answer().unwrap().finish().unwrap().found).eq(expected));

    one.close().unwrap();
    let operations = BTreeSet::from_iter(seen().iter().map(|request| request.operation));
    assert_eq!(operations, [Operation::Gather, Operation::Read].into());
    assert!(!folder.path().join("anchor").exists());
}

#[test]
fn the_snapshot_of_a_vault_that_walks_also_walks() {
    let mut vault = filled(Index::Compass);
    let folder = snapshot(&mut vault);
    let (mut reader, seen) = watched(folder.path());
    seen();
    let (found, expected) = (answers(&mut reader), answers(&mut vault));
    assert_eq!(seen().len(), 10 * found.len());
    // Each session's nudge may break a tie its own way.
    let same = found.iter().zip(&expected).filter(|(one, other)| one == other).count();
    assert!(same * 10 >= found.len() * 9, "{same} of {}", found.len());
}

#[test]
fn a_hub_a_leaf_and_nothing_get_replies_of_one_size() {
    let folder = snapshot(&mut filled(Index::Scan));
    let (mut reader, seen) = watched(folder.path());
    seen();
    let nothing = Query { filter: veilrag::Filter::nothing(), ..Query::new("name1499") };
    let [hub, leaf, nothing] =
        [Query::new("hub centre"), Query::new("name1499"), nothing].map(|query| {
            let relations = reader.query(&query).unwrap().found.counts.relations_found;
            let accesses = seen().into_iter().map(|request| request.accesses);
            let sizes = accesses.map(|all| {
                Vec::from_iter(all.into_iter().map(|it| (it.area, it.groups, it.payload_bytes)))
            });
            (relations, Vec::from_iter(sizes))
        });
    assert!(hub.0 >= 600 && leaf.0 < 30 && nothing.0 == 0);
    assert!(hub.1.len() == 4 && hub.1 == leaf.1 && leaf.1 == nothing.1);
}

#[test]
fn a_repeat_is_padded_alike_and_two_questions_that_want_no_list_are_not() {
    let folder = snapshot(&mut filled(Index::Scan));
    let (mut reader, seen) = watched(folder.path());
    seen();
    let [one, again, other] = ["topic1", "topic1", "topic2"].map(|text| {
        reader.query(&Query { mode: veilrag::Mode::Naive, ..Query::new(text) }).unwrap();
        seen()
    });
    assert!(one == again && one.iter().zip(&other).all(|(one, other)| one != other));
}

#[test]
fn verifying_finds_a_changed_bit_on_any_shelf() {
    let folder = snapshot(&mut filled(Index::Scan));
    let files =
        std::fs::read_dir(folder.path().join("store")).unwrap().map(|it| it.unwrap().path());
    let shelves = Vec::from_iter(files.filter(|path| path.to_string_lossy().contains("shelf")));
    let mut reader = watched(folder.path()).0;
    for shelf in &shelves {
        let mut bytes = std::fs::read(shelf).unwrap();
        for is_whole in [false, true] {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
            std::fs::write(shelf, &bytes).unwrap();
            assert_eq!(reader.verify().is_ok(), is_whole);
        }
    }
    assert_eq!(shelves.len(), 5);
}

#[test]
fn an_interrupted_snapshot_is_not_on_record() {
    let (scratch, plain) = (tempfile::tempdir().unwrap(), options());
    let interrupt = plain.interrupt.clone();
    let on_event = move |event: veilrag::Event<'_>| {
        if matches!(event, veilrag::Event::Progress { stage: "reading", .. }) {
            interrupt.store(true, std::sync::atomic::Ordering::SeqCst);
        }
    };
    let options = Options { on_event: Some(Arc::new(on_event)), ..plain };
    let mut vault =
        Vault::create(&scratch.path().join("vault"), None, support::small(), options).unwrap();
    let outcome = vault.snapshot(&scratch.path().join("copy"), None, &ConnectOptions::default());
    assert!(matches!(outcome, Err(Error::Interrupted)) && vault.snapshots().is_empty());
}

#[test]
fn an_audit_tells_its_queries_apart_by_place_and_not_by_size() {
    let (folder, auditor) = (snapshot(&mut filled(Index::Scan)), Auditor::default());
    let mut reader = Vault::open(folder.path(), auditor.watching(options())).unwrap();
    let queries = ["hub centre", "name1499"].map(Query::new);
    let found = auditor.run(&mut reader, &queries, 25).unwrap().differences;
    assert!(found.iter().any(|it| it.measure.contains("place")));
    assert!(!found.iter().any(|it| it.measure.contains("size")));
}

/// Flips a bit of one request's reply, so far through it.
struct Liar(Arc<dyn Store>, Arc<Mutex<Option<(usize, usize, f64)>>>);

impl Store for Liar {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, StoreError> {
        let (mut replies, mut plan) = (self.0.gather(gathers)?, self.1.lock().unwrap());
        *plan = plan.and_then(|(requests, part, share)| {
            if requests == 0 {
                let at = (replies[part].len() as f64 * share) as usize;
                replies[part][at] ^= 1;
            }
            Some((requests.checked_sub(1)?, part, share))
        });
        Ok(replies)
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, StoreError> {
        self.0.read(area, cells)
    }

    fn write(&self, puts: &[Put<'_>], version: u64) -> Result<(), StoreError> {
        self.0.write(puts, version)
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.0.list(prefix)
    }

    fn size(&self, name: &str) -> Result<u64, StoreError> {
        self.0.size(name)
    }

    fn remove(&self, name: &str) -> Result<(), StoreError> {
        self.0.remove(name)
    }
}

#[test]
fn a_changed_bit_anywhere_in_any_round_is_an_error_even_in_padding() {
    let (folder, plan) = (snapshot(&mut filled(Index::Scan)), Arc::new(Mutex::new(None)));
    let shared = plan.clone();
    let wrap = move |store| Arc::new(Liar(store, shared.clone())) as _;
    let lied_to = Options { wrap_store: Some(Arc::new(wrap)), ..options() };
    let mut reader = Vault::open(folder.path(), lied_to).unwrap();
    let nothing = Query { filter: veilrag::Filter::nothing(), ..Query::new("hub") };
    for (request, part) in [(0, 0), (1, 0), (1, 1), (2, 0), (3, 0)] {
        for (step, query) in (0..23).zip([&nothing, &Query::new("hub")].into_iter().cycle()) {
            *plan.lock().unwrap() = Some((request, part, f64::from(step) / 23.0));
            assert!(matches!(reader.query(query), Err(Error::Vault(Tampered(_)))));
        }
    }
    assert!(!reader.query(&Query::new("hub")).unwrap().found.is_empty());
}

#[test]
fn it_holds_nothing_that_was_erased_and_receipts_name_it_once_it_does() {
    let mut vault = World::default().create(support::small());
    ingest(
        &mut vault,
        &[("rota", "Ada Quill works with Ben Marsh."), ("case-4471", "Ada Quill takes Zorvex.")],
    );
    let earlier = snapshot(&mut vault);
    let paths = |receipt: veilrag::Receipt| {
        Vec::from_iter(receipt.outdated_snapshots.into_iter().map(|it| it.path))
    };
    assert_eq!(paths(erase(&mut vault, &["case-4471"]).unwrap()), [earlier.path()]);
    let later = snapshot(&mut vault);
    assert_eq!(paths(erase(&mut vault, &[]).unwrap()), [earlier.path()]);

    for (folder, holds) in [(&earlier, true), (&later, false)] {
        let mut reader = watched(folder.path()).0;
        let context = reader.query(&Query::new("Ada Quill")).unwrap().context();
        assert_eq!((context.contains("Zorvex"), context.contains("Ben Marsh")), (holds, true));
        for file in std::fs::read_dir(folder.path().join("store")).unwrap() {
            let bytes = std::fs::read(file.unwrap().path()).unwrap();
            assert!(!bytes.windows(5).any(|window| window == b"Quill"));
        }
    }
    let deletion = vault.delete_snapshot(earlier.path(), &ConnectOptions::default()).unwrap();
    assert_eq!(deletion, veilrag::Deletion::Whole);
    assert!(!earlier.path().exists() && paths(erase(&mut vault, &[]).unwrap()).is_empty());
}

#[test]
fn a_snapshot_that_fails_leaves_no_key_no_ciphertext_and_no_record() {
    let (world, scratch, store) =
        (World::default(), tempfile::tempdir().unwrap(), Arc::new(MemoryStore::default()));
    let full = |request: Request| match request.operation {
        Operation::Write if request.accesses[0].area.ends_with("shelf-3") => {
            Err(StoreError::Full { location: "there".into(), cause: "no room".into() })
        }
        _ => Ok(()),
    };
    let failing = Arc::new(Observed::new(store.clone(), full));
    let options = Options { wrap_store: Some(Arc::new(move |_| failing.clone())), ..options() };
    let mut vault =
        Vault::create_in(world.environment(), World::root(), support::small(), options).unwrap();
    let failure = vault.snapshot(scratch.path(), None, &ConnectOptions::default()).unwrap_err();
    assert!(failure.to_string().contains("no room"));
    assert!(store.areas().is_empty() && vault.status().unwrap().snapshots.is_empty());
    assert!(matches!(Vault::open(scratch.path(), support::options()), Err(Error::NoVault(_))));
}

#[test]
fn it_refuses_all_but_queries_and_goes_on_answering() {
    let mut vault = World::default().create(support::small());
    ingest(&mut vault, &[("rota", "Ada Quill works with Ben Marsh.")]);
    let folder = snapshot(&mut vault);
    let (mut reader, elsewhere) = (watched(folder.path()).0, folder.path().join("elsewhere"));
    let refusals = [
        reader.ingest(&[support::document("a", "b")], &veilrag::Metadata::default()).map(drop),
        erase(&mut reader, &["rota"]).map(drop),
        reader.configure(support::small(), false),
        reader.delete_graph(),
        reader.rotate(),
        reader.misses().map(drop),
        reader.anonymize(&veilrag::Rules::default()).map(drop),
        reader.reveal("text").map(drop),
        reader.export(&elsewhere),
        reader.backup(&elsewhere, &veilrag::RecoveryKey::generate()),
        reader.snapshot(&elsewhere, None, &ConnectOptions::default()).map(drop),
        reader.entity_names(5).map(drop),
        reader.neighbourhood(None, 1, 5).map(drop),
    ];
    assert!(refusals.iter().all(|it| matches!(it, Err(Error::Snapshot))), "{refusals:?}");
    let hopping = Query { mode: veilrag::Mode::Multihop, ..Query::new("Ada") };
    assert!(reader.query(&hopping).unwrap_err().to_string().contains("ask the vault itself"));
    let filtered =
        Query { filter: veilrag::Filter::documents(["rota".to_owned()]), ..Query::new("Ada") };
    assert!(reader.query(&filtered).unwrap_err().to_string().contains("filter"));
    assert!(
        !elsewhere.exists() && !reader.query(&Query::new("Ada Quill")).unwrap().found.is_empty()
    );
}
