//! What a service says of itself. The measured code makes the claims, and its report binds them.

use serde::{Deserialize, Serialize};
use veilrag_crypto::{SchemeId, sha256};

use crate::attestation::length_prefixed;
use crate::{HexBytes, ModelHash, Policy, Violation};

const MAX_MODELS: usize = 16;
const MAX_TEXT_BYTES: usize = 256;

/// A scheme identity, and at most one model for each role.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedClaims")]
pub struct Claims {
    scheme: HexBytes<32>,
    models: Vec<Model>,
}

/// A model that a service runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    /// What it is used for, such as `embedder`.
    pub role: String,
    /// For people. Only roles and hashes are compared.
    pub name: String,
    /// The digest of its files.
    pub hash: ModelHash,
}

/// The models are too many, too long in name, or ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "claims take up to {MAX_MODELS} models, each with a role of its own, and with a role and a \
     name of up to {MAX_TEXT_BYTES} printable bytes"
)]
pub struct BadClaims;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UncheckedClaims {
    scheme: HexBytes<32>,
    models: Vec<Model>,
}

impl Claims {
    /// What a service claims, or the least that a client expects of one.
    pub fn new(scheme: SchemeId, models: Vec<Model>) -> Result<Self, BadClaims> {
        UncheckedClaims { scheme: HexBytes(*scheme.bytes()), models }.try_into()
    }

    /// The bytes of the scheme identity.
    pub fn scheme(&self) -> &HexBytes<32> {
        &self.scheme
    }

    /// The models, in order of role.
    pub fn models(&self) -> &[Model] {
        &self.models
    }

    pub(crate) fn digest(&self) -> [u8; 32] {
        let models = self.models.iter();
        let parts = models.flat_map(|it| [it.role.as_bytes(), it.name.as_bytes(), &it.hash.0[..]]);
        sha256(&length_prefixed([&self.scheme.0[..]].into_iter().chain(parts)))
    }

    /// Where these fall short of `expected` and of the policy's pins. Further models are allowed.
    pub(crate) fn violations(&self, expected: &Self, policy: &Policy) -> Vec<Violation> {
        let scheme = (self.scheme != expected.scheme)
            .then_some(Violation::Scheme { found: self.scheme, expected: expected.scheme });
        let wanted = expected.models.iter().map(|it| (&it.role, &it.hash)).chain(&policy.models);
        let models = wanted.filter_map(|(role, &expected)| {
            let found = self.models.iter().find(|it| it.role == *role).map(|it| it.hash);
            (found != Some(expected)).then(|| Violation::Model {
                role: role.clone(),
                found,
                expected,
            })
        });
        scheme.into_iter().chain(models).collect()
    }
}

impl TryFrom<UncheckedClaims> for Claims {
    type Error = BadClaims;

    fn try_from(
        UncheckedClaims { scheme, mut models }: UncheckedClaims,
    ) -> Result<Self, BadClaims> {
        models.sort_by(|first, second| first.role.cmp(&second.role));
        let is_fit = |text: &str| text.len() <= MAX_TEXT_BYTES && !text.contains(char::is_control);
        let is_valid = models.len() <= MAX_MODELS
            && models.iter().all(|model| is_fit(&model.role) && is_fit(&model.name))
            && models.is_sorted_by(|first, second| first.role < second.role);
        if is_valid { Ok(Self { scheme, models }) } else { Err(BadClaims) }
    }
}
