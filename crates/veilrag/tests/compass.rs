//! A vault that walks, beside one that scans.

mod support;

use support::{
    World, answers, contents, erase, hub_and_topics, ingest, modest, options, questions,
};
use veilrag::parts::store::Operation;
use veilrag::{Index, Memory, Mode, Query, RecoveryKey, Retrieved, Settings, Vault};

fn filled(world: &World, index: Index) -> Vault {
    let mut vault = world.create(modest(index));
    hub_and_topics().import_into(&mut vault).unwrap();
    vault
}

/// The words of these questions make many ties, which two indexes may break differently.
fn assert_alike(one: &[Retrieved], other: &[Retrieved]) {
    let same = one.iter().zip(other).filter(|(one, other)| one == other).count();
    assert!(same * 10 >= one.len() * 9, "{same} of {}", one.len());
    assert!(one.iter().all(|found| !found.is_empty()));
}

fn first_entity(vault: &mut Vault, name: &str) -> Option<String> {
    let found = vault.query(&Query { mode: Mode::Local, ..Query::new(name) }).unwrap().found;
    found.entities.into_iter().next().map(|entity| entity.name)
}

#[test]
fn it_answers_as_a_scan_does_alone_or_together_and_after_a_change_of_index() {
    let expected = answers(&mut filled(&World::default(), Index::Scan));
    let mut vault = filled(&World::default(), Index::Compass);
    let (alone, held) = (answers(&mut vault), contents(&mut vault));
    assert_alike(&alone, &expected);
    let together = vault.query_all(&Vec::from_iter(questions())).unwrap();
    assert!(together.into_iter().map(|answer| answer.found).eq(alone));

    for index in [Index::Scan, Index::Compass] {
        vault.configure(modest(index), false).unwrap();
        assert_eq!((vault.status().unwrap().index, &contents(&mut vault)), (index, &held));
        assert_alike(&answers(&mut vault), &expected);
    }
}

#[test]
fn every_query_makes_eight_rounds_and_evicts_after_them() {
    let world = World::default();
    let mut vault = filled(&world, Index::Compass);
    for query in
        [Query::new("hub centre"), Query { filter: veilrag::Filter::nothing(), ..Query::new("x") }]
    {
        world.take_seen();
        vault.query(&query).and_then(|_| vault.settle()).unwrap();
        let seen = world.take_seen();
        let operations = Vec::from_iter(seen.iter().map(|(_, request)| request.operation));
        assert_eq!(operations, [&[Operation::Gather; 9][..], &[Operation::Write]].concat());
    }
}

#[test]
fn updates_wait_in_the_scanned_tier_and_survive_a_reopening_a_recovery_and_a_backup() {
    let (world, scratch) = (World::default(), tempfile::tempdir().unwrap());
    let (mut walked, mut scanned) =
        (filled(&world, Index::Compass), filled(&World::default(), Index::Scan));
    world.take_seen();
    for vault in [&mut walked, &mut scanned] {
        ingest(vault, &[("new", "Ada Quill met Ben Marsh."), ("gone", "Cora Vane left.")]);
        erase(vault, &["d1", "d2", "gone"]).unwrap();
    }
    assert!(
        world.take_seen().iter().all(|(_, request)| request.operation != Operation::List),
        "no rebuild"
    );
    let asked = || {
        questions().filter(|query| !["name101 topic1", "name202 topic2"].contains(&&*query.text))
    };
    let ask = |vault: &mut Vault| Vec::from_iter(asked().map(|it| vault.query(&it).unwrap().found));
    let (expected, held) = (ask(&mut scanned), contents(&mut scanned));
    let check = |vault: &mut Vault| {
        assert_eq!(first_entity(vault, "Ada Quill").unwrap(), "Ada Quill");
        for gone in ["Cora Vane", "name101"] {
            assert_ne!(first_entity(vault, gone).as_deref(), Some(gone));
        }
        assert_alike(&ask(vault), &expected);
        assert_eq!(contents(vault), held);
    };
    check(&mut walked);
    walked.close().unwrap();
    let mut abandoned = world.open();
    check(&mut abandoned);
    abandoned.settle().unwrap();
    let mut recovered = world.open();
    check(&mut recovered);

    let (file, key) = (scratch.path().join("backup"), RecoveryKey::generate());
    recovered.backup(&file, &key).unwrap();
    check(
        &mut Vault::restore(&file, &key, &scratch.path().join("restored"), None, options())
            .unwrap(),
    );
}

#[test]
fn erasing_a_topic_hides_none_of_the_records_that_lay_behind_it() {
    let mut graph = hub_and_topics();
    let [gone, kept] = [graph.passage("gone", "alpha"), graph.passage("kept", "beta")];
    for index in 0..12_000 {
        graph.entity(&format!("filler{index}"), &format!("f{} g{}", index % 97, index % 89), &[0]);
    }
    for index in 0..800 {
        graph.entity(&format!("a{index}"), "red green blue cyan teal pink plum gold", &[gone]);
    }
    for index in 0..10 {
        let own = format!("red green blue cyan teal pink plum gold p{index} q{index} r{index}");
        graph.entity(&format!("b{index}"), &own, &[kept]);
    }
    let world = World::default();
    let mut vault = world.create(Settings { capacity: 20_000, ..modest(Index::Compass) });
    graph.import_into(&mut vault).unwrap();
    world.take_seen();
    erase(&mut vault, &["gone"]).unwrap();
    assert!(world.take_seen().iter().all(|(_, it)| it.operation != Operation::List), "no rebuild");
    vault.close().unwrap();
    let query =
        Query { mode: Mode::Local, ..Query::new("red green blue cyan teal pink plum gold") };
    let found = world.open().query(&query).unwrap().found.entities;
    assert_eq!(found.iter().filter(|entity| entity.name.starts_with('b')).count(), 10);
}

#[test]
fn the_automatic_choice_follows_the_capacity_and_the_memory_setting() {
    let mut vault = World::default().create(modest(Index::Auto));
    ingest(&mut vault, &[("a", "Ada Quill met Ben Marsh.")]);
    // The codes of these vectors take 72 bytes, so 16 MiB is 233,000 of them.
    for (memory, capacity, index) in [
        (Memory::Low, 180_000, Index::Scan),
        (Memory::Low, 240_000, Index::Compass),
        (Memory::All, 240_000, Index::Scan),
    ] {
        vault.configure(Settings { memory, capacity, ..modest(Index::Auto) }, false).unwrap();
        assert_eq!(vault.status().unwrap().index, index);
        assert_eq!(first_entity(&mut vault, "Ben Marsh").unwrap(), "Ben Marsh");
    }
}
