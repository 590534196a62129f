//! Signals, pipes and a second process. After each, `Site::ok` would notice a recovery.

use serde_json::json;

use crate::running::Running;
use crate::support::{BINARY, Ended, Site, rows};

const INTERRUPTED: &str = "interrupted; the vault is whole";

#[test]
fn a_second_process_says_who_holds_the_vault_and_waits() {
    let site = Site::clinic();
    let holder = Running::long_batch(&site);
    let notice = format!("Waiting for process {}, which has the vault open.\n", holder.id());
    let [patient, impatient] = [(); 2].map(|()| {
        let mut waiter = Running::start(&site, &["status"]);
        assert!(waiter.runs_until(|waiter| waiter.err() == notice), "{}", waiter.err());
        waiter
    });
    impatient.signal("INT").assert_failed(130, INTERRUPTED);
    assert_eq!(patient.out(), "");

    holder.signal("TERM").assert_failed(130, INTERRUPTED);
    let ended = patient.finish();
    assert_eq!((ended.code, ended.err), (Some(0), notice));
    assert!(ended.out.contains("8 documents"));
}

#[test]
fn two_first_ingests_at_once_share_one_vault() {
    let site = Site::new();
    let both = ["north.txt", "south.txt"].map(|file| {
        site.write(file, "A lighthouse.");
        Running::start(&site, &["ingest", file])
    });
    for ended in both.map(Running::finish) {
        assert_eq!(ended.code, Some(0), "{}", ended.err);
    }
    assert_eq!(site.counts()[0], 2);
}

#[test]
fn a_signal_ends_a_batch_between_two_queries() {
    let site = Site::clinic();
    for signal in ["INT", "TERM"] {
        let ended = Running::long_batch(&site).signal(signal);
        ended.assert_failed(130, INTERRUPTED);
        assert!(rows(&ended.out).iter().all(|line| line["chunks"][0].is_string()));
        site.ok(&["verify"]);
    }
}

#[test]
fn an_ingest_that_a_signal_ended_resumes() {
    const DOCUMENTS: u64 = 24;
    // The blanks make each document a commit of its own, with next to nothing to embed.
    let row =
        |id| json!({ "id": id, "text": format!("Buoy {id} is red.{}", " ".repeat(130 << 10)) });
    for signal in ["INT", "TERM"] {
        let site = Site::small();
        site.write_rows("buoys.jsonl", (0..DOCUMENTS).map(row));
        // A vault's first commit is a rebuild, which ends by removing the old files.
        let old_file = site.files("vault/store").into_keys().next().unwrap();
        let mut ingest = Running::start(&site, &["ingest", "buoys.jsonl"]);
        assert!(ingest.runs_until(|_| !old_file.exists()));
        ingest.signal(signal).assert_failed(130, INTERRUPTED);

        let done = site.counts()[0];
        assert!((1..DOCUMENTS).contains(&done), "{done}");
        assert_eq!(
            site.json(&["ingest", "buoys.jsonl"]),
            json!({ "added": DOCUMENTS - done, "replaced": 0, "unchanged": done })
        );
        assert_eq!(site.counts()[..2], [DOCUMENTS; 2]);
    }
}

#[test]
fn a_reader_that_has_had_enough_is_no_error() {
    let site = Site::clinic();
    site.write_rows("two.jsonl", vec![json!({ "query": "ferry" }); 2]);
    let commands: [&[&str]; 3] =
        [&["documents"], &["query", "ferry"], &["query", "--batch", "two.jsonl"]];
    for command in commands {
        let closed = std::io::pipe().unwrap().1;
        let ended =
            Ended::from(site.command(BINARY).args(command).stdout(closed).output().unwrap());
        assert_eq!((ended.code, &*ended.err), (Some(0), ""), "{command:?}");
    }
    site.ok(&["verify"]);
}
