//! AMD SEV-SNP for veilrag: checking reports, binding them to TLS, and sealing.
//!
//! - [`verify`] judges [`Evidence`] under a [`Policy`]. It opens no file and reads no clock.
//! - Nothing in a report is believed until a pinned root vouches for the key that signed it.
//! - Only a [`Verifier`] can make an [`Attested`] stream, and it writes nothing but the handshake
//!   until every check has passed.
//! - A [`Platform`] is the guest's side. An [`Acceptor`] serves its reports, and [`seal`] ties a
//!   secret to it.

#![forbid(unsafe_code)]

mod attestation;
mod bytes;
mod chain;
mod claims;
pub mod danger;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod guest;
mod policy;
mod product;
mod refusal;
mod report;
mod revocation;
#[cfg(test)]
mod tests;
mod tls;
mod verify;
mod x509;

pub use attestation::Attestation;
pub use bytes::{BadHex, HexBytes, Measurement, ModelHash, Nonce, ReportData};
pub use chain::{Chain, Link};
pub use claims::{BadClaims, Claims, Model};
pub use files::FileError;
pub use guest::{Platform, PlatformError, SnpGuest, UnsealError, seal, unseal};
pub use policy::{BadPolicy, DEFAULT_POLICY, Floor, Floors, Policy};
pub use product::{Component, Product, Tcb};
pub use refusal::{Refusal, Violation};
pub use report::{MalformedReport, Stage};
pub use revocation::RevocationList;
pub use tls::{
    AcceptError, Accepted, Acceptor, Attested, ClientStream, ConnectError, HANDSHAKE_TIMEOUT,
    ServerStream, Verifier,
};
pub use verify::{Evidence, Verified, verify};
