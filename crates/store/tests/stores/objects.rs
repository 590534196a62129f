//! What is particular to object stores.

use veilrag_relay::Fault;
use veilrag_store::{Area, Gather, Location, Put};

use crate::rig::{Rig, assert_says, command, options, service};

/// The URL of an empty folder.
pub fn new_folder() -> String {
    let (url, name) = service("VEILRAG_TEST_S3");
    url.replacen('?', &format!("/{name}?"), 1)
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_cell_costs_one_request_to_read_and_two_to_replace() {
    let rig = Rig::in_s3();
    let area = Area { name: "tree".to_owned(), slot_bytes: 100, cell_slots: 91 };
    let verbs = || {
        let requests = rig.remote().relay.take_traffic().requests;
        let mut verbs = Vec::from_iter(requests.iter().map(|it| it[0] as char));
        verbs.sort_unstable();
        String::from_iter(verbs)
    };
    verbs();
    for (version, expected) in [(0, "PP"), (1, "HHPP")] {
        rig.store
            .write(&[Put { area: &area, cells: &[0, 1], bytes: &vec![1; 18_200] }], version)
            .unwrap();
        assert_eq!(verbs(), expected);
    }
    let slots = &[(0, 3), (1, 0), (0, 90), (0, 40)];
    rig.store.gather(&[Gather { area: &area, slots, groups: &[2, 1, 1] }]).unwrap();
    assert_eq!(verbs(), "GG");
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_listing_that_never_ends_is_cut_off() {
    let rig = Rig::in_s3();
    let page =
        "<ListBucketResult><NextContinuationToken>a</NextContinuationToken></ListBucketResult>";
    let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", page.len());
    let fault = Fault::Forge(format!("{head}\r\n\r\n{page}").into(), Vec::new());
    (0..100).for_each(|_| rig.remote().relay.strike("GET /", fault.clone()));
    assert_says(rig.store.list(""), "malformed or too long");
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_missing_bucket_is_named() {
    let location: Location = new_folder().replace("s3://veilrag", "s3://absent").parse().unwrap();
    assert_says(location.create(&options()), "create");
}

/// The metadata address is the test's own server too, so that even a broken guard stays here.
#[test]
#[ignore = "it needs scripts/with-services"]
fn missing_credentials_are_named_before_any_request() {
    let rig = Rig::in_s3();
    let place = rig.remote().url.split('&').next().unwrap();
    let url = format!("{place}&metadata_endpoint={}", place.split_once('=').unwrap().1);
    rig.remote().relay.take_traffic();
    let output = command(&["--store", &url]).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("set AWS_ACCESS_KEY_ID"));
    assert_eq!(rig.remote().relay.take_traffic().sent, 0);
}
