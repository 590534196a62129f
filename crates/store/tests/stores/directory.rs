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
