//! What is particular to a folder.

use veilrag_store::{DirectoryStore, Error, Gather, Put, Store};

use crate::rig::area;

#[test]
fn a_file_cut_short_under_an_open_store_is_missing_data() {
    let folder = tempfile::tempdir().unwrap();
    let (store, tree) = (DirectoryStore::open(folder.path()).unwrap(), area("tree"));
    store.write(&[Put { area: &tree, cells: &[0], bytes: &[1; 4] }], 0).unwrap();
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

    assert!(store.write(&[Put { area: &area("tree"), cells: &[0], bytes: &[0; 4] }], 0).is_err());
    assert_eq!(std::fs::read_to_string(&precious).unwrap(), "mine");
}

#[test]
fn a_write_that_fails_half_way_spares_other_cells_and_can_be_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let (store, [tree, journal]) =
        (DirectoryStore::open(folder.path()).unwrap(), ["tree", "journal"].map(area));
    store.write(&[Put { area: &tree, cells: &[0, 1], bytes: &[1; 8] }], 0).unwrap();
    std::fs::create_dir(folder.path().join("journal")).unwrap();
    let commit = [&tree, &journal].map(|area| Put { area, cells: &[1], bytes: &[2; 4] });
    assert!(matches!(store.write(&commit, 1), Err(Error::Unavailable { .. })));
    assert_eq!(store.read(&tree, &[0]).unwrap(), [1; 4]);

    std::fs::remove_dir(folder.path().join("journal")).unwrap();
    store.write(&commit, 1).unwrap();
    assert_eq!([&tree, &journal].map(|area| store.read(area, &[1]).unwrap()), [[2; 4]; 2]);
}
