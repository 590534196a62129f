//! What every back end must do.

use veilrag_store::{Area, DirectoryStore, Error, Gather, MemoryStore, Put, Store};

fn area(name: &str) -> Area {
    Area { name: name.to_owned(), slot_bytes: 2, cell_slots: 2 }
}

fn conforms(store: &dyn Store) {
    let (tree, other) = (area("a-tree"), area("b-tree"));
    let bytes = [1, 2, 3, 4, 16, 32, 48, 64, 9, 9, 9, 9];
    store
        .write(&[
            Put { area: &tree, cells: &[1, 2, 0], bytes: &bytes },
            Put { area: &other, cells: &[0], bytes: &[7; 4] },
        ])
        .unwrap();
    store.sync().unwrap();
    assert_eq!(store.read(&tree, &[0, 2]).unwrap(), [9, 9, 9, 9, 16, 32, 48, 64]);

    let gather = |slots, groups| store.gather(&[Gather { area: &tree, slots, groups }]);
    assert_eq!(gather(&[(1, 1), (2, 0), (0, 0)], &[2, 1]).unwrap(), [[19, 36, 9, 9]]);
    assert!(matches!(gather(&[(3, 0)], &[1]), Err(Error::Missing { .. })));
    assert!(matches!(store.read(&tree, &[3]), Err(Error::Missing { .. })));

    // Reads see cells that were replaced or added after the first read.
    store.write(&[Put { area: &tree, cells: &[0, 3], bytes: &[5, 5, 5, 5, 6, 6, 6, 6] }]).unwrap();
    assert_eq!(gather(&[(0, 0), (3, 1)], &[1, 1]).unwrap(), [[5, 5, 6, 6]]);

    assert_eq!(store.list("a-").unwrap(), ["a-tree"]);
    store.remove("a-tree").unwrap();
    store.remove("a-tree").unwrap();
    assert_eq!(store.list("").unwrap(), ["b-tree"]);
    assert!(matches!(store.read(&tree, &[0]), Err(Error::Missing { .. })));
}

#[test]
fn memory_conforms() {
    conforms(&MemoryStore::default());
}

#[test]
fn directory_conforms() {
    let folder = tempfile::tempdir().unwrap();
    conforms(&DirectoryStore::create(&folder.path().join("store")).unwrap());
}

#[test]
fn a_file_cut_short_under_an_open_store_is_missing_data() {
    let folder = tempfile::tempdir().unwrap();
    let (store, tree) = (DirectoryStore::open(folder.path()).unwrap(), area("tree"));
    store.write(&[Put { area: &tree, cells: &[0], bytes: &[1; 4] }]).unwrap();
    let gather = [Gather { area: &tree, slots: &[(0, 1)], groups: &[1] }];
    store.gather(&gather).unwrap();

    std::fs::write(folder.path().join("tree"), []).unwrap();
    assert!(matches!(store.gather(&gather), Err(Error::Missing { .. })));
}

#[test]
fn a_missing_folder_is_an_outage() {
    let folder = tempfile::tempdir().unwrap();
    let opened = DirectoryStore::open(&folder.path().join("unmounted"));
    assert!(matches!(opened, Err(Error::Unavailable { .. })));
}

#[cfg(unix)]
#[test]
fn a_link_in_the_store_is_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let precious = folder.path().join("precious");
    std::fs::write(&precious, "mine").unwrap();
    let store = DirectoryStore::create(&folder.path().join("store")).unwrap();
    std::os::unix::fs::symlink(&precious, folder.path().join("store/tree")).unwrap();

    assert!(store.write(&[Put { area: &area("tree"), cells: &[0], bytes: &[0; 4] }]).is_err());
    assert_eq!(std::fs::read_to_string(&precious).unwrap(), "mine");
}
