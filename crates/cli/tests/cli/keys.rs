//! The secret, the passphrase and `rotate`.

use std::os::unix::fs::PermissionsExt;

use crate::support::Site;

const WRONG_KEY: &str = "does not open this vault";

#[test]
fn keys_and_plaintext_are_for_their_owner_alone() {
    let site = Site::small();
    let assert_private = |names: &[&str]| {
        for name in names {
            let mode = site.path(name).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600, "{name}");
        }
    };
    assert_private(&["vault/secret", "vault/anchor", "vault/vault.json"]);
    site.ok(&["rotate"]);
    site.ok(&["backup", "backup", "--key-file", "key"]);
    site.ok(&["export", "bundle"]);
    assert_private(&["vault/secret", "vault/anchor", "key", "backup", "bundle/chunks.jsonl"]);
}

#[test]
fn after_a_rotation_the_old_keys_open_nothing() {
    let site = Site::clinic();
    let contents = site.exported();
    let keys = ["vault/secret", "vault/vault.json", "vault/anchor"];
    let old = keys.map(|name| site.read(name));
    site.ok(&["rotate"]);
    let new = keys.map(|name| site.read(name));

    let failures = [(3, WRONG_KEY), (3, "another vault or key"), (4, "lost or rolled back")];
    for ((name, old), (code, message)) in keys.iter().zip(old).zip(failures) {
        site.write(name, old);
        site.refuses(&["status"], code, message);
    }
    keys.iter().zip(new).for_each(|(name, new)| site.write(name, new));
    assert_eq!(site.exported(), contents);
}

#[test]
fn a_passphrase_is_set_changed_and_removed() {
    let mut site = Site::new();
    site.variables.insert("VEILRAG_PASSPHRASE", "first".into());
    site.ok(&["init", "--passphrase", "--capacity", "1"]);
    site.refuses(&["passphrase"], 2, "VEILRAG_NEW_PASSPHRASE");
    site.variables.insert("VEILRAG_NEW_PASSPHRASE", "zweite Losung ü".into());
    site.ok(&["passphrase"]);
    site.refuses(&["status"], 3, WRONG_KEY);
    site.variables.clear();
    site.refuses(&["status"], 3, "has a passphrase");

    let profile = String::from_utf8(site.read("vault/vault.json")).unwrap();
    site.write("vault/vault.json", profile.replace("true", "false"));
    site.refuses(&["status"], 3, WRONG_KEY);
    site.write("vault/vault.json", profile);

    site.variables.insert("VEILRAG_PASSPHRASE", "zweite Losung ü".into());
    site.ok(&["rotate"]);
    site.ok(&["passphrase", "--remove"]);
    site.variables.clear();
    site.ok(&["verify"]);
}

#[test]
fn a_rotation_clears_away_the_keys_that_a_crash_left() {
    let site = Site::small();
    site.write("vault/secret.partial", site.read("vault/secret"));
    site.ok(&["rotate"]);
    assert!(!site.path("vault/secret.partial").exists());
}
