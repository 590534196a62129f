//! The root key at rest: sealed under two secrets, neither of which opens it alone.

use argon2::{Algorithm, Argon2, Params, Version};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Cipher, Entropy, Label, Place, Secret, Stream, TAG_BYTES, WriteId, sha256};

/// The two secrets that together open a vault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credentials {
    /// The user's share.
    pub user: Secret,
    /// The engine's share.
    pub engine: Secret,
}

/// Whose credentials a wrap answers to. A vault keeps a list of wraps of one root key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// A user together with an engine.
    Engine,
    /// A recovery key alone.
    Recovery,
}

/// A root key sealed for one holder. It is safe to store in the open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyWrap {
    holder: Holder,
    #[serde(with = "hex")]
    id: WriteId,
    #[serde(with = "hex")]
    sealed: [u8; 32 + TAG_BYTES],
}

/// The credentials open none of the wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the secret does not open this vault")]
pub struct WrongKey;

impl Credentials {
    /// Draws both secrets.
    pub fn generate(entropy: &mut dyn Entropy) -> Self {
        Self { user: entropy.secret(), engine: entropy.secret() }
    }

    /// These credentials, with a user's share that also needs `passphrase`.
    ///
    /// It is stretched by Argon2id with RFC 9106's second choice: 64 MiB, 3 passes, 4 lanes.
    #[must_use]
    pub fn with_passphrase(&self, passphrase: &str, tenant: &str) -> Self {
        let cost = Params::new(64 << 10, 3, 4, None).expect("these costs are in range");
        let mut stretched = Zeroizing::new([0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, cost)
            .hash_password_into(passphrase.as_bytes(), &sha256(tenant.as_bytes()), &mut *stretched)
            .expect("the salt and the output have valid lengths");
        Self { user: self.user.derive(Label::Passphrase, &[&*stretched]), ..self.clone() }
    }

    /// Seals `root` for these credentials and this tenant.
    pub fn wrap(&self, tenant: &str, root: &Secret, entropy: &mut dyn Entropy) -> KeyWrap {
        KeyWrap::new(Holder::Engine, self.both().as_flattened(), tenant, root, entropy)
    }

    /// The root key, from whichever of `wraps` was made for these credentials.
    pub fn unwrap(&self, tenant: &str, wraps: &[KeyWrap]) -> Result<Secret, WrongKey> {
        KeyWrap::open_any(wraps, Holder::Engine, self.both().as_flattened(), tenant)
    }

    fn both(&self) -> Zeroizing<[[u8; 32]; 2]> {
        Zeroizing::new([*self.user.expose(), *self.engine.expose()])
    }
}

impl KeyWrap {
    /// Seals `root` for a recovery key, which then lets any engine in.
    pub fn for_recovery(
        key: &Secret,
        tenant: &str,
        root: &Secret,
        entropy: &mut dyn Entropy,
    ) -> Self {
        Self::new(Holder::Recovery, key.expose(), tenant, root, entropy)
    }

    /// The root key, from whichever of `wraps` was made for that recovery key.
    pub fn recover(wraps: &[Self], key: &Secret, tenant: &str) -> Result<Secret, WrongKey> {
        Self::open_any(wraps, Holder::Recovery, key.expose(), tenant)
    }

    fn new(
        holder: Holder,
        secrets: &[u8],
        tenant: &str,
        root: &Secret,
        entropy: &mut dyn Entropy,
    ) -> Self {
        let id = Stream::new(&entropy.secret()).write_id();
        let mut sealed = [0; 32 + TAG_BYTES];
        cipher(secrets, tenant, &id).seal(Place(0, 0), root.expose(), &mut sealed);
        Self { holder, id, sealed }
    }

    fn open_any(
        wraps: &[Self],
        holder: Holder,
        secrets: &[u8],
        tenant: &str,
    ) -> Result<Secret, WrongKey> {
        let open = |wrap: &Self| {
            let mut sealed = Zeroizing::new(wrap.sealed);
            let root = cipher(secrets, tenant, &wrap.id).open(Place(0, 0), &mut *sealed).ok()?;
            Some(Secret::from_bytes(*root.first_chunk()?))
        };
        wraps.iter().filter(|wrap| wrap.holder == holder).find_map(open).ok_or(WrongKey)
    }
}

fn cipher(secrets: &[u8], tenant: &str, id: &WriteId) -> Cipher {
    Cipher::new(&Secret::extract(tenant.as_bytes(), secrets, Label::Wrap, &[id]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SystemEntropy;

    #[test]
    fn opening_needs_both_secrets_and_the_tenant() {
        let entropy = &mut SystemEntropy;
        let (root, owner) = (entropy.secret(), Credentials::generate(entropy));
        let wraps = [owner.wrap("clinic", &root, entropy)];

        assert_eq!(owner.unwrap("clinic", &wraps), Ok(root));
        assert_eq!(owner.unwrap("bank", &wraps), Err(WrongKey));
        for stranger in [
            Credentials { user: entropy.secret(), ..owner.clone() },
            Credentials { engine: entropy.secret(), ..owner.clone() },
            owner.with_passphrase("a guess", "clinic"),
        ] {
            assert_eq!(stranger.unwrap("clinic", &wraps), Err(WrongKey));
        }
    }

    #[test]
    fn a_further_wrap_lets_a_new_engine_in() {
        let entropy = &mut SystemEntropy;
        let (root, old) = (entropy.secret(), Credentials::generate(entropy));
        let new = Credentials { engine: entropy.secret(), ..old.clone() };
        let wraps = [old.wrap("clinic", &root, entropy), new.wrap("clinic", &root, entropy)];
        let stored: Vec<KeyWrap> =
            serde_json::from_str(&serde_json::to_string(&wraps).unwrap()).unwrap();

        assert_eq!(old.unwrap("clinic", &stored).as_ref(), Ok(&root));
        assert_eq!(new.unwrap("clinic", &stored).as_ref(), Ok(&root));
    }
}
