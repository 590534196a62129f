//! AES-256-GCM, with the place of each message as its nonce.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

use crate::Secret;

/// What sealing adds to a message.
pub const TAG_BYTES: usize = 16;

/// The key of one write. It must never seal two different messages at one [`Place`].
pub struct Cipher(LessSafeKey);

/// Where a message lies within its write, such as a bucket and a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(pub u64, pub u32);

/// The bytes are not what this key sealed at this place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the ciphertext is not authentic")]
pub struct Forged;

impl Cipher {
    /// Sets up `key`.
    pub fn new(key: &Secret) -> Self {
        let key = UnboundKey::new(&AES_256_GCM, key.expose()).expect("a secret has 256 bits");
        Self(LessSafeKey::new(key))
    }

    /// Seals `message` into `sealed`, which is [`TAG_BYTES`] longer.
    pub fn seal(&self, place: Place, message: &[u8], sealed: &mut [u8]) {
        let (body, tag) = sealed.split_at_mut(message.len());
        self.0
            .seal_out_of_place_scatter(place.nonce(), Aad::empty(), message, body, &[], tag)
            .expect("the output has room for exactly the tag");
    }

    /// The GMAC of `message`, which it does not hide. Among messages of one length it is affine:
    /// the XOR of an odd number of tags depends only on their places and the messages' XOR.
    pub fn tag(&self, place: Place, message: &[u8]) -> [u8; TAG_BYTES] {
        let tag = self.0.seal_in_place_separate_tag(place.nonce(), Aad::from(message), &mut []);
        tag.expect("GCM takes this much").as_ref().try_into().expect("a tag has 16 bytes")
    }

    /// Opens `sealed` where it lies, and returns the message.
    pub fn open<'a>(&self, place: Place, sealed: &'a mut [u8]) -> Result<&'a mut [u8], Forged> {
        self.0.open_in_place(place.nonce(), Aad::empty(), sealed).map_err(|_| Forged)
    }
}

impl Place {
    fn nonce(self) -> Nonce {
        let mut nonce = [0; 12];
        nonce[..8].copy_from_slice(&self.0.to_le_bytes());
        nonce[8..].copy_from_slice(&self.1.to_le_bytes());
        Nonce::assume_unique_for_key(nonce)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_place_and_bytes_open() {
        let cipher = Cipher::new(&Secret::from_bytes([1; 32]));
        let mut sealed = [0; 5 + TAG_BYTES];
        cipher.seal(Place(3, 4), b"hello", &mut sealed);

        assert_eq!(cipher.open(Place(3, 4), &mut { sealed }).unwrap(), b"hello");
        assert_eq!(cipher.open(Place(3, 5), &mut { sealed }), Err(Forged));
        assert_eq!(cipher.open(Place(2, 4), &mut { sealed }), Err(Forged));
        let other = Cipher::new(&Secret::from_bytes([2; 32]));
        assert_eq!(other.open(Place(3, 4), &mut { sealed }), Err(Forged));
        for bit in 0..sealed.len() * 8 {
            let mut altered = sealed;
            altered[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(cipher.open(Place(3, 4), &mut altered), Err(Forged));
        }
    }
}
