//! `init` and `configure`.

use crate::support::{SAMPLES, Site};

#[test]
fn limits_and_memory_change_and_the_contents_do_not() {
    let site = Site::clinic();
    let contents = site.exported();
    site.refuses(&["configure", "--top-k", "1001"], 1, "from 1 to 1000");
    assert_eq!(site.run(&["configure"]).code, Some(2));
    for memory in ["all", "low"] {
        site.ok(&["configure", "--top-k", "30", "--memory", memory]);
        assert_eq!(site.json(&["status"])["settings"]["memory"], memory);
        assert!(site.ok(&["query", "Who has asthma?", "--top-k", "30"]).contains("Juno"));
        assert_eq!(site.exported(), contents);
    }
}

#[test]
fn lower_limits_make_every_query_cheaper() {
    let site = Site::clinic();
    let first_round = || site.json(&["status"])["shape"]["rounds"][0]["blocks"].clone();
    site.ok(&["configure", "--top-k", "40"]);
    assert_eq!(first_round(), 280);
    site.ok(&["configure", "--top-k", "10"]);
    assert_eq!(first_round(), 70);
}

#[test]
fn the_store_may_lie_elsewhere_and_its_absence_is_an_outage() {
    let site = Site::new();
    site.ok(&["init", "--store", "disk", "--capacity", "512"]);
    site.ok(&["ingest", SAMPLES]);
    assert!(!site.path("vault/store").exists());

    std::fs::rename(site.path("disk"), site.path("unmounted")).unwrap();
    site.refuses(&["ingest", SAMPLES], 5, "disk is missing; mount its disk");
    std::fs::rename(site.path("unmounted"), site.path("disk")).unwrap();
    assert_eq!(site.counts()[0], 8);
}
