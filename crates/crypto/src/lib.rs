//! Key derivation and sealing for veilrag, on HKDF-SHA-256, HMAC-SHA-256 and AES-256-GCM.
//!
//! - Every key comes from a [`Secret`] through [`Secret::derive`], under a [`Label`] with one use.
//! - A [`Cipher`] seals one write, so its nonces are places within that write, never counters
//!   that a rollback could repeat.

#![forbid(unsafe_code)]

mod cipher;
mod random;
mod scheme;
mod secret;
mod wrap;

pub use cipher::{Cipher, Forged, Place, TAG_BYTES};
pub use random::{Entropy, Stream, SystemEntropy};
pub use scheme::{FORMAT_VERSION, SchemeId, sha256};
pub use secret::{Label, Secret, WriteId};
pub use wrap::{Credentials, Holder, KeyWrap, WrongKey};
