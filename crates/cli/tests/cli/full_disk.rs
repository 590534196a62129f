//! Writes that fail part of the way. A limit on file sizes does that with no privileges.

use crate::support::{BINARY, Ended, Site};

/// Runs a command that can write no further than `blocks` of 512 bytes into any file.
fn cramped(site: &Site, blocks: u32, arguments: &[&str]) -> Ended {
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
    site.command("sh").args(["-c", &script, "sh", BINARY]).args(arguments).output().unwrap().into()
}

#[test]
fn a_store_that_cannot_be_written_is_an_outage_and_loses_nothing() {
    let site = Site::clinic();
    let contents = site.exported();
    site.write("pier.txt", "The new pier opens in May.");
    let commands: [&[&str]; 6] = [
        &["query", "Who has asthma?"],
        &["ingest", "pier.txt"],
        &["erase", "patient-0412"],
        &["erase", "patient-0412", "--shred"],
        &["rotate"],
        &["configure", "--top-k", "30"],
    ];
    for command in commands {
        cramped(&site, 512, command).assert_failed(5, "File too large");
        // Recovery needs room too, and failing at it does no harm either.
        cramped(&site, 512, &["erase", "--shred"]).assert_failed(5, "File too large");
        assert_eq!(site.run(&["verify"]).code, Some(0), "{command:?}");
        assert_eq!(site.exported(), contents, "{command:?}");
    }
}

#[test]
fn the_keys_survive_a_folder_that_cannot_be_written() {
    let mut site = Site::small();
    site.variables.insert("VEILRAG_NEW_PASSPHRASE", "new".into());
    let before = site.files("vault");
    for command in ["rotate", "passphrase"] {
        cramped(&site, 0, &[command]).assert_failed(1, "make room for it");
        assert!(site.files("vault") == before, "{command}");
    }
}

#[test]
fn a_backup_that_does_not_fit_leaves_no_file() {
    let site = Site::new();
    // With every block in memory, the store takes only a small journal entry.
    site.ok(&["init", "--memory", "all", "--top-k", "1"]);
    site.write("backups/.keep", "");
    cramped(&site, 2048, &["backup", "backups/new"]).assert_failed(1, "make room for it");
    assert_eq!(site.files("backups").len(), 1);
    site.ok(&["backup", "backups/new"]);
}
