//! Public values of a fixed length, which people and files write in hexadecimal.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

/// `N` bytes that are not secret.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct HexBytes<const N: usize>(pub [u8; N]);

/// The firmware's digest of all that a VM was launched with.
pub type Measurement = HexBytes<48>;
/// What a guest asks the firmware to put in its report.
pub type ReportData = HexBytes<64>;
/// A client's challenge, which makes a report fresh.
pub type Nonce = HexBytes<32>;
/// The digest of a model's files.
pub type ModelHash = HexBytes<32>;

/// The text is not the expected number of hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected} hexadecimal digits, and found {found}")]
pub struct BadHex {
    expected: usize,
    found: String,
}

impl<const N: usize> HexBytes<N> {
    /// Fresh bytes from the system's generator.
    pub fn random() -> Self {
        let mut bytes = [0; N];
        aws_lc_rs::rand::fill(&mut bytes).expect("the system has a random generator");
        Self(bytes)
    }
}

impl<const N: usize> FromStr for HexBytes<N> {
    type Err = BadHex;

    /// Takes either case, a leading `0x`, and the spaces that tools put between bytes.
    fn from_str(text: &str) -> Result<Self, BadHex> {
        let text = text.to_ascii_lowercase().replace(char::is_whitespace, "");
        let digits = text.strip_prefix("0x").unwrap_or(&text);
        let mut bytes = [0; N];
        hex::decode_to_slice(digits, &mut bytes).map_err(|_| {
            let stray = digits.chars().find(|digit| !digit.is_ascii_hexdigit());
            let found = stray.map_or_else(|| digits.len().to_string(), |it| format!("{it:?}"));
            BadHex { expected: 2 * N, found }
        })?;
        Ok(Self(bytes))
    }
}

impl<const N: usize> TryFrom<String> for HexBytes<N> {
    type Error = BadHex;

    fn try_from(text: String) -> Result<Self, BadHex> {
        text.parse()
    }
}

impl<const N: usize> Serialize for HexBytes<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<const N: usize> fmt::Display for HexBytes<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl<const N: usize> fmt::Debug for HexBytes<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
