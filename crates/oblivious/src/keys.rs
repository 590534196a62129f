//! The keys of the writes that still have buckets in the store.

use std::sync::OnceLock;

use veilrag_crypto::{Cipher, Forged, Label, Place, Secret, WriteId};
use zeroize::Zeroizing;

/// Each refill draws a fresh id and seals all its buckets under the key of that id, with the
/// bucket and the slot as nonce. The engine remembers which write each bucket belongs to, so a
/// stale or a misplaced slot fails to open.
pub(crate) struct WriteKeys {
    tree_key: Secret,
    ids: Zeroizing<Vec<WriteId>>,
    ciphers: Vec<OnceLock<Cipher>>,
}

/// The key for one bucket's slots.
#[derive(Clone, Copy)]
pub(crate) struct BucketKey<'a> {
    cipher: &'a Cipher,
    bucket: u32,
}

impl WriteKeys {
    pub(crate) fn new(tree_key: Secret, ids: Vec<WriteId>) -> Self {
        let ciphers = ids.iter().map(|_| OnceLock::new()).collect();
        Self { tree_key, ids: Zeroizing::new(ids), ciphers }
    }

    pub(crate) fn ids(&self) -> &[WriteId] {
        &self.ids
    }

    /// Replaces a write that has no buckets left.
    pub(crate) fn renew(&mut self, write: u32, id: WriteId) {
        self.ids[write as usize] = id;
        self.ciphers[write as usize] = OnceLock::new();
    }

    pub(crate) fn of(&self, write: u32, bucket: u32) -> BucketKey<'_> {
        let cipher = self.ciphers[write as usize].get_or_init(|| {
            Cipher::new(&self.tree_key.derive(Label::Buckets, &[&self.ids[write as usize]]))
        });
        BucketKey { cipher, bucket }
    }
}

impl BucketKey<'_> {
    pub(crate) fn seal(self, slot: u8, block: &[u8], sealed: &mut [u8]) {
        self.cipher.seal(Place(self.bucket.into(), slot.into()), block, sealed);
    }

    pub(crate) fn open(self, slot: u8, sealed: &mut [u8]) -> Result<&mut [u8], Forged> {
        self.cipher.open(Place(self.bucket.into(), slot.into()), sealed)
    }
}
