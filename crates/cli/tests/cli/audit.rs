//! `audit`. Its gaps are real time, on a machine that is busy with other tests.

use serde_json::Value;

use crate::support::{Site, column};

#[test]
fn an_audit_finds_no_difference_of_size_or_place_where_encryption_alone_shows_many() {
    let site = Site::clinic();
    let ended = site.run(&["audit", "Who runs the pharmacy?", "--trials", "25", "--json"]);
    let audit = &serde_json::from_str::<Value>(&ended.out).unwrap()["audit"];
    let differences = column(&audit["differences"], "measure");
    assert!(differences.iter().all(|measure| measure.contains("gap")), "{differences:?}");
    assert_eq!(ended.code, Some(if differences.is_empty() { 0 } else { 6 }));
    assert!(column(&audit["control_differences"], "measure").len() > 4);
    for view in audit["views"].as_array().unwrap() {
        assert_eq!(view["requests"].as_array().unwrap().len(), 4);
    }
}

#[test]
fn an_audit_too_small_to_find_anything_is_refused() {
    Site::small().refuses(&["audit", "one", "two", "--trials", "5"], 2, "25..=10000");
}
