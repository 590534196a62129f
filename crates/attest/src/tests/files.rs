//! Evidence and policies as people save them.

use std::fs;

use tempfile::TempDir;

use super::{revocation_list, simulator};
use crate::{Chain, DEFAULT_POLICY, Policy, Product, RevocationList};

pub(super) fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn pem(label: &str, der: &[u8]) -> String {
    pem::encode(&pem::Pem::new(label, der))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_chain_is_read_in_each_usual_layout() {
    let chain = simulator().sign(&[]).chain;
    let [vcek, ask, ark] = [&chain.vcek, &chain.ask, &chain.ark].map(|it| pem("CERTIFICATE", it));
    let (joined, reversed) = (format!("{ask}{ark}"), format!("\u{feff}{ark}a note\n{ask}"));
    let indented = vcek.replace("\r\n", " \n  ");
    for files in [
        &[("vcek.der", &chain.vcek[..]), ("cert_chain.pem", joined.as_bytes())][..],
        &[("vcek.pem", &utf16(&vcek)), ("cert_chain.pem", reversed.as_bytes())],
        &[("vcek.pem", indented.as_bytes()), ("ask.der", &chain.ask), ("ark.pem", ark.as_bytes())],
    ] {
        assert_eq!(Chain::read(folder(files).path()).as_ref(), Ok(&chain));
    }

    for (joined, cause) in [
        (ask.as_bytes(), "needs 2 certificates in PEM or DER, and has 1"),
        (&joined.as_bytes()[..100], "cut short"),
        (&vec![b' '; 2 << 20], "over 1 MiB"),
    ] {
        let folder = folder(&[("vcek.der", &chain.vcek), ("cert_chain.pem", joined)]);
        let message = Chain::read(folder.path()).unwrap_err().to_string();
        assert!(message.contains("cert_chain.pem") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_policy_and_a_revocation_list_are_read_in_each_usual_encoding() {
    let list = revocation_list(Product::Genoa, &[1], 2031);
    let marked = format!("\u{feff}{}", DEFAULT_POLICY.replace('\n', "\r\n"));
    let folder = folder(&[
        ("marked", marked.as_bytes()),
        ("wide", &utf16(DEFAULT_POLICY)),
        ("der", &list),
        ("pem", pem("X509 CRL", &list).as_bytes()),
        ("certificate", &simulator().sign(&[]).chain.ark),
    ]);
    let path = |name| folder.path().join(name);
    for name in ["marked", "wide"] {
        assert_eq!(Policy::read(&path(name)), Ok(Policy::default()));
    }
    for name in ["der", "pem"] {
        assert_eq!(
            RevocationList::read(&path(name)).unwrap(),
            RevocationList::parse(&list).unwrap()
        );
    }
    let message = RevocationList::read(&path("certificate")).unwrap_err().to_string();
    assert!(message.contains("not a revocation list"), "{message}");
}
