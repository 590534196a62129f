//! Secrets, and the keys derived from them.

use std::fmt;

use aws_lc_rs::{constant_time, hkdf, hmac};
use serde::{Deserialize, Serialize};
use zeroize::ZeroizeOnDrop;

/// 256 secret bits, wiped when dropped and never printed.
#[derive(Clone, ZeroizeOnDrop, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(#[serde(with = "hex")] [u8; 32]);

/// Names one write to the store. It is drawn at random and never shown to the store, and the
/// write's key is derived from it, so whoever remembers the id accepts no other write.
pub type WriteId = [u8; 16];

/// What a derived key is for. Each label has one use in the code.
#[derive(Clone, Copy, Debug)]
pub enum Label {
    /// Seals the root key.
    Wrap,
    /// Seals an engine's secret to its confidential VM.
    Platform,
    /// Names a vault's or an epoch's areas in the store.
    Name,
    /// Parents every key between two rebuilds.
    Epoch,
    /// Seals an epoch's shape.
    Manifest,
    /// Seals an epoch's resident state.
    Resident,
    /// Seals one checkpoint.
    Checkpoint,
    /// Seals one journal entry.
    Journal,
    /// Parents the keys of one ORAM tree.
    Tree,
    /// Seals the buckets of one eviction.
    Buckets,
    /// Seals the blocks that a rebuild parks in the store.
    Spill,
    /// Seals one backup.
    Backup,
    /// Parents the keys of a snapshot, and of each of its shelves.
    Snapshot,
    /// Parents the keys of one attempt to build a multi-map.
    MultiMap,
    /// Joins a passphrase to the user's secret.
    Passphrase,
    /// Stretches a seed.
    Stream,
    /// Keys one session's nudges of query vectors.
    Perturbation,
    /// Keys the pseudonyms of an anonymised vault.
    Pseudonyms,
    /// Signs the tokens that a login gives.
    Login,
    /// Keys the hashes of the words in chunks.
    Terms,
    /// Keys the record of what one API key has drawn out.
    Ledger,
}

impl Secret {
    /// Takes bytes that are already uniform and secret.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The bytes, for sealing or storing the secret itself.
    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    /// The bytes in hexadecimal, for a user to keep.
    pub fn reveal(&self) -> zeroize::Zeroizing<String> {
        hex::encode(self.0).into()
    }

    /// The key for `label` in `context`.
    #[must_use]
    pub fn derive(&self, label: Label, context: &[&[u8]]) -> Self {
        Self::extract(b"veilrag", &self.0, label, context)
    }

    /// HMAC-SHA-256 of `message` under this key.
    #[must_use]
    pub fn authenticate(&self, message: &[u8]) -> Self {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), message);
        Self(tag.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }

    pub(crate) fn extract(salt: &[u8], material: &[u8], label: Label, context: &[&[u8]]) -> Self {
        let mut info = zeroize::Zeroizing::new(Vec::with_capacity(128));
        for part in [label.text().as_bytes()].iter().chain(context) {
            info.extend_from_slice(&(part.len() as u32).to_le_bytes());
            info.extend_from_slice(part);
        }
        let mut key = Self([0; 32]);
        hkdf::Salt::new(hkdf::HKDF_SHA256, salt)
            .extract(material)
            .expand(&[&info], hkdf::HKDF_SHA256)
            .and_then(|output| output.fill(&mut key.0))
            .expect("HKDF can give one digest's length");
        key
    }
}

impl Label {
    fn text(self) -> &'static str {
        match self {
            Self::Wrap => "wrap",
            Self::Platform => "platform",
            Self::Name => "name",
            Self::Epoch => "epoch",
            Self::Manifest => "manifest",
            Self::Resident => "resident",
            Self::Checkpoint => "checkpoint",
            Self::Journal => "journal",
            Self::Tree => "tree",
            Self::Buckets => "buckets",
            Self::Spill => "spill",
            Self::Backup => "backup",
            Self::Snapshot => "snapshot",
            Self::MultiMap => "multi-map",
            Self::Passphrase => "passphrase",
            Self::Stream => "stream",
            Self::Perturbation => "perturbation",
            Self::Pseudonyms => "pseudonyms",
            Self::Login => "login",
            Self::Terms => "terms",
            Self::Ledger => "ledger",
        }
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        constant_time::verify_slices_are_equal(&self.0, &other.0).is_ok()
    }
}

impl Eq for Secret {}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivation_is_hkdf_over_length_prefixed_parts() {
        // Computed with Python's hmac module.
        let key = Secret([7; 32]).derive(Label::Journal, &[b"ab", b"c"]);
        assert_eq!(
            hex::encode(key.0),
            "c5cf3760f90b811cea5ba51b8875c8a6701549f5f19d3edd9c1b3398368b3822"
        );
    }

    #[test]
    fn labels_and_context_boundaries_separate_keys() {
        let root = Secret([7; 32]);
        let key = root.derive(Label::Journal, &[b"ab", b"c"]);
        assert_ne!(key, root.derive(Label::Checkpoint, &[b"ab", b"c"]));
        assert_ne!(key, root.derive(Label::Journal, &[b"a", b"bc"]));
    }

    #[test]
    fn a_secret_is_never_printed() {
        assert_eq!(format!("{:?}", Secret([7; 32])), "Secret(..)");
    }
}
