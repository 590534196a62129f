//! One digest for everything that two parties must agree on to read the same bytes alike.

use std::fmt;

use aws_lc_rs::digest;

/// The version of everything that a vault stores.
pub const FORMAT_VERSION: u32 = 1;

/// The cipher suite, as the format names it.
const SUITE: &str = "aes-256-gcm/hkdf-sha-256";

/// A digest of the format version, the cipher suite and the public parameters. A vault's keys
/// depend on it, so code with other parameters fails to open the vault and cannot misread it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SchemeId([u8; 32]);

impl SchemeId {
    /// Digests the named `parameters`, in order.
    pub fn new(parameters: &[(&str, u32)]) -> Self {
        let lines = [(SUITE, FORMAT_VERSION)].into_iter().chain(parameters.iter().copied());
        let lines: Vec<_> = lines.map(|(name, value)| format!("{name}={value}")).collect();
        Self(sha256(lines.join("\n").as_bytes()))
    }

    /// The digest.
    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

/// The SHA-256 digest of `bytes`.
pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest::digest(&digest::SHA256, bytes).as_ref().try_into().expect("SHA-256 gives 32 bytes")
}

impl fmt::Display for SchemeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_parameter_changes_the_identity() {
        let identity = SchemeId::new(&[("z", 32), ("s", 59)]);
        assert_ne!(identity, SchemeId::new(&[("z", 32), ("s", 60)]));
        assert_ne!(identity, SchemeId::new(&[("z", 32), ("a", 59)]));
    }
}
