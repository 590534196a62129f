//! `backup` and `restore`.

use crate::support::{BINARY, Ended, Site};

#[test]
fn the_file_and_its_key_are_enough_after_the_loss_of_all_else() {
    let (site, mut fresh) = (Site::clinic(), Site::new());
    site.ok(&["note", "call", "Edda fell.", "--source", "patient-0412", "--label", "p-1"]);
    let backup = fresh.path("clinic.backup");
    let report = site.json(&["backup", backup.to_str().unwrap()]);
    let (contents, documents) = (site.exported(), site.json(&["documents"]));
    drop(site);

    fresh.variables.insert("VEILRAG_RECOVERY_KEY", report["recovery_key"].as_str().unwrap().into());
    assert!(fresh.ok(&["restore", "clinic.backup"]).starts_with("Restored 9 documents"));
    fresh.ok(&["verify"]);
    assert_eq!((fresh.exported(), fresh.json(&["documents"])), (contents, documents));
    assert!(fresh.ok(&["query", "Who has asthma?"]).contains("Juno Maddern"));
    fresh.refuses(&["restore", "clinic.backup"], 1, "already holds a vault");
}

#[test]
fn a_key_file_may_be_kept_as_people_keep_it() {
    let site = Site::small();
    let printed = site.ok(&["backup", "backup"]);
    let key = printed.lines().last().unwrap();
    let notepad = format!("\u{feff}{key}\r\n");
    let forms = [
        printed.clone().into_bytes(),
        notepad.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        key.to_uppercase().replace('-', "\n").into_bytes(),
    ];
    for (index, form) in forms.iter().enumerate() {
        site.write("key", form);
        site.ok(&["--vault", &format!("copy-{index}"), "restore", "backup", "--key-file", "key"]);
    }
    site.ok(&["backup", "second", "--key-file", "key"]);
    site.write("key", key);
    site.ok(&["--vault", "copy", "restore", "second", "--key-file", "key"]);

    site.refuses(&["backup", "second"], 1, "second exists");
    site.refuses(&["backup", "nowhere/third"], 1, "nowhere/third: No such file");
    site.write("key", format!("{key}\n{}\n", "0".repeat(64)));
    site.refuses(&["backup", "third", "--key-file", "key"], 1, "several recovery keys");
}

#[test]
fn a_wrong_key_or_a_damaged_backup_makes_no_vault() {
    let (source, site) = (Site::new(), Site::new());
    source.ok(&["init"]);
    source.ok(&["backup", "backup", "--key-file", "key"]);
    let (whole, restore) = (source.read("backup"), ["restore", "backup", "--key-file", "key"]);
    site.write("backup", &whole);
    site.refuses(&["restore", "backup"], 2, "no recovery key was given");
    site.refuses(&["restore", "backup", "--key-file", "backup"], 1, "holds no recovery key");
    site.write("key", "0".repeat(64));
    site.refuses(&restore, 3, "the recovery key does not open backup");

    site.write("key", source.read("key"));
    let altered = |at: usize| [&whole[..at], &[whole[at] ^ 2], &whole[at + 1..]].concat();
    for (contents, message) in [
        (Vec::new(), "cut short"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (altered(whole.len() - 1), "part of it was altered"),
        (altered(0), "not a veilrag backup"),
        (altered(16), "format version 3"),
    ] {
        site.write("backup", contents);
        site.refuses(&restore, 1, message);
    }
    site.write("backup", whole);
    site.ok(&restore);
}

#[test]
fn a_recovery_key_that_nobody_could_read_is_an_error() {
    let site = Site::small();
    let closed = std::io::pipe().unwrap().1;
    let output = site.command(BINARY).args(["backup", "backup"]).stdout(closed).output();
    Ended::from(output.unwrap()).assert_failed(1, "cannot print the recovery key");
}
