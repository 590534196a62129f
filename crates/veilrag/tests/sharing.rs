//! Many queries on one vault: at once, and for a long time.

mod support;

use support::{Graph, World, ingest};
use veilrag::parts::store::Operation;
use veilrag::{Error, Limits, Query, Settings, SharedVault, Vault};

fn vault_in(world: &World) -> Vault {
    let mut graph = Graph::default();
    for index in 0..200 {
        let passage = graph.passage(&format!("d{index}"), &format!("About name{index}."));
        graph.entity(&format!("name{index}"), "Someone.", &[passage]);
    }
    let limits = Limits { top_k: 2, chunk_top_k: 2, max_relation_tokens: 100, ..Limits::default() };
    let mut vault = world.create(Settings { limits, capacity: 4000, ..Settings::default() });
    graph.import_into(&mut vault).unwrap();
    vault
}

fn about(index: usize) -> Query {
    Query::new(format!("name{}", index % 200))
}

#[test]
fn queries_that_wait_together_share_a_commit_and_a_bad_one_fails_alone() {
    let world = World::default();
    let shared = SharedVault::new(vault_in(&world));
    world.take_seen();
    let guard = shared.lock();
    let waiting = Vec::from_iter((0..20).map(|index| shared.submit(about(index))));
    let empty = shared.submit(Query::new(" "));
    drop(guard);
    assert!(matches!(empty(), Err(Error::BadRequest(_))));
    for (index, answer) in waiting.into_iter().enumerate() {
        assert_eq!(
            answer().unwrap().finish().unwrap().found.entities[0].name,
            format!("name{index}")
        );
    }
    shared.into_inner().close().unwrap();
    let seen = world.take_seen();
    assert_eq!(seen.iter().filter(|(_, it)| it.operation == Operation::Write).count(), 2);
    assert_eq!(seen.len(), 8);
}

#[test]
fn threads_get_their_own_answers_while_another_updates() {
    let world = World::default();
    let shared = SharedVault::new(vault_in(&world));
    std::thread::scope(|scope| {
        for client in 0..8 {
            let shared = &shared;
            scope.spawn(move || {
                for index in (client..200).step_by(8) {
                    let found = shared.query(about(index)).unwrap().found;
                    assert_eq!(found.entities[0].name, format!("name{index}"));
                }
            });
        }
        for id in ["a", "b", "c"] {
            ingest(&mut shared.lock(), &[(id, "Ada Quill met Ben Marsh.")]);
        }
    });
    drop(shared);
    assert_eq!(world.open().status().unwrap().counts.documents, 203);
}

#[test]
fn a_failure_of_the_store_reaches_every_query_that_shared_it() {
    let world = World::default();
    let shared = SharedVault::new(vault_in(&world));
    let guard = shared.lock();
    let waiting = Vec::from_iter((0..5).map(|index| shared.submit(about(index))));
    world.store.areas().clear();
    drop(guard);
    for answer in waiting {
        assert!(matches!(answer(), Err(Error::Vault(veilrag::parts::vault::Error::Tampered(_)))));
    }
}

#[test]
fn a_long_run_leaves_the_stash_and_the_store_flat() {
    let world = World::default();
    let mut vault = vault_in(&world);
    let [early, late] = [1000, 3000].map(|count| {
        let mut stash = 0;
        for index in 0..count {
            vault.query(&about(index)).unwrap();
            stash = stash.max(vault.settle().unwrap().stash_blocks);
            world.take_seen();
        }
        [stash, world.store.areas().values().map(Vec::len).sum()]
    });
    assert!(late[0] < early[0] * 5 / 4 && late[1] < early[1] * 21 / 20, "{early:?}, {late:?}");
}
