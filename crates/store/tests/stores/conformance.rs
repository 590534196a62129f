//! What every back end must do.

use rand::{RngExt, SeedableRng};
use veilrag_store::{Area, Error, Gather, MemoryStore, Put};

use crate::rig::{Rig, area, fill, filling};

pub fn cells_come_back_as_they_were_written(Rig { store, .. }: &Rig) {
    let (tree, other) = (area("a-tree"), area("b-tree"));
    let bytes = [1, 2, 3, 4, 16, 32, 48, 64, 9, 9, 9, 9];
    let puts = [
        Put { area: &tree, cells: &[1, 2, 0], bytes: &bytes },
        Put { area: &other, cells: &[0], bytes: &[7; 4] },
    ];
    store.write(&puts, 0).unwrap();
    assert_eq!(store.read(&tree, &[0, 2]).unwrap(), [9, 9, 9, 9, 16, 32, 48, 64]);

    let nothing = Gather { area: &area("never-written"), slots: &[], groups: &[] };
    let gather = |slots, groups| {
        let rest = Gather { area: &other, slots: &[(0, 1)], groups: &[1] };
        store.gather(&[Gather { area: &tree, slots, groups }, nothing, rest]).unwrap()
    };
    assert_eq!(gather(&[(1, 1), (2, 0), (0, 0)], &[2, 1]), [&[19, 36, 9, 9][..], &[], &[7, 7]]);

    // Reads see cells that were replaced or added after the first read.
    store
        .write(&[Put { area: &tree, cells: &[0, 3], bytes: &[5, 5, 5, 5, 6, 6, 6, 6] }], 1)
        .unwrap();
    assert_eq!(gather(&[(0, 0), (3, 1), (1, 0), (1, 0)], &[1, 1, 2])[0], [5, 5, 6, 6, 0, 0]);
}

pub fn random_calls_agree_with_a_store_in_memory(Rig { store, .. }: &Rig) {
    let (mut dice, model) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), MemoryStore::default());
    let tree = Area { name: "tree".to_owned(), slot_bytes: 272, cell_slots: 91 };
    for version in 0..6 {
        let cells = Vec::from_iter((0..40).filter(|_| version == 0 || dice.random_ratio(1, 4)));
        let mut bytes = vec![0u8; cells.len() * tree.cell_bytes()];
        dice.fill(&mut bytes[..]);
        let groups = Vec::from_iter((0..30).map(|_| dice.random_range(1..=7)));
        let slots = (0..groups.iter().sum::<u8>())
            .map(|_| (dice.random_range(0..40), dice.random_range(0..91)));
        let slots = Vec::from_iter(slots);
        let replies = [&**store, &model].map(|store| {
            store.write(&[Put { area: &tree, cells: &cells, bytes: &bytes }], version).unwrap();
            let gathered = store.gather(&[Gather { area: &tree, slots: &slots, groups: &groups }]);
            (gathered.unwrap(), store.read(&tree, &[39, 0, 1, 20, 1]).unwrap())
        });
        assert!(replies[0] == replies[1], "version {version}");
    }
}

pub fn what_is_not_there_is_missing(Rig { store, .. }: &Rig) {
    fill(&**store, "tree", 1, 0).unwrap();
    let longer = Area { cell_slots: 4, ..area("tree") };
    for (area, slot) in [(area("tree"), (3, 0)), (area("other"), (0, 0)), (longer, (0, 3))] {
        let gathered = store.gather(&[Gather { area: &area, slots: &[slot], groups: &[1] }]);
        for error in [gathered.unwrap_err(), store.read(&area, &[slot.0]).unwrap_err()] {
            assert!(
                matches!(&error, Error::Missing { area: name } if *name == area.name),
                "{error}"
            );
        }
    }
}

pub fn areas_are_listed_sized_and_removed(Rig { store, .. }: &Rig) {
    // More cells than an object store lists on a page, or PostgreSQL deletes at once.
    let cells = Vec::from_iter(0..1100);
    store.write(&[Put { area: &area("a-1"), cells: &cells, bytes: &[1; 4400] }], 0).unwrap();
    ["b", "a-10", "a"].into_iter().for_each(|name| fill(&**store, name, 2, 0).unwrap());
    assert_eq!(store.list("a-").unwrap(), ["a-1", "a-10"]);
    assert_eq!(["a-1", "a", "c"].map(|name| store.size(name).unwrap()), [4400, 4, 0]);

    store.remove("a-1").unwrap();
    store.remove("a-1").unwrap();
    assert_eq!(store.list("").unwrap(), ["a", "a-10", "b"]);
    assert!(matches!(filling(&**store, "a-1"), Err(Error::Missing { .. })));
    assert_eq!(filling(&**store, "a-10").unwrap(), 2);
}

pub fn more_than_one_request_holds_can_be_written_and_read(Rig { store, .. }: &Rig) {
    let area = Area { name: "checkpoints".to_owned(), slot_bytes: (1 << 20) + 16, cell_slots: 1 };
    let (cells, mut bytes) = (Vec::from_iter(0..66), vec![0u8; 66 * area.cell_bytes()]);
    rand_chacha::ChaCha8Rng::seed_from_u64(2).fill(&mut bytes[..]);
    store.write(&[Put { area: &area, cells: &cells, bytes: &bytes }], 0).unwrap();
    assert!(store.read(&area, &cells).unwrap() == bytes);
    let slots = Vec::from_iter(cells.iter().map(|&cell| (cell, 0)));
    assert_eq!(
        store.gather(&[Gather { area: &area, slots: &slots, groups: &[1; 66] }]).unwrap(),
        [bytes]
    );
}

pub fn reads_go_on_beside_a_write(Rig { store, .. }: &Rig) {
    fill(&**store, "tree", 7, 0).unwrap();
    let write = |version| {
        let put = Put { area: &area("tree"), cells: &[1], bytes: &[version; 4] };
        store.write(&[put], version.into()).unwrap();
    };
    std::thread::scope(|scope| {
        scope.spawn(|| (1..=20).for_each(write));
        (0..20).for_each(|_| assert_eq!(filling(&**store, "tree").unwrap(), 7));
    });
    assert_eq!(store.read(&area("tree"), &[1]).unwrap(), [20; 4]);
}

/// A failure may leave some of a write's cells written, and hide that all were.
pub fn a_write_can_be_made_again_after_part_or_all_of_it(Rig { store, .. }: &Rig) {
    let tree = area("tree");
    store.write(&[Put { area: &tree, cells: &[0, 1, 2], bytes: &[1; 12] }], 0).unwrap();
    for cells in [&[0][..], &[0, 1], &[0, 1]] {
        store.write(&[Put { area: &tree, cells, bytes: &vec![2; 4 * cells.len()] }], 1).unwrap();
    }
    assert_eq!(store.read(&tree, &[0, 1, 2]).unwrap(), [[2; 4], [2; 4], [1; 4]].concat());
}
