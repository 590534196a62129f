//! veilrag for many tenants in a confidential VM, and the tenant's side of it.
//!
//! A tenant opens one *session* over attested TLS. It has two lanes: HTTP/2 for the tenant's
//! requests, and the engine's calls to the anchor, which stays with the tenant.
//!
//! Invariants:
//! - A secret is sent only over an [`Attested`](veilrag_attest::Attested) stream, and taken only
//!   from a client that asked for a report.
//! - A session is bound to one vault when it opens. No request names a tenant.
//! - The service keeps a tenant's root key for the session, and its secret not at all.
//! - A paced session sends the same frames, and makes the same transactions, idle or busy.

#![forbid(unsafe_code)]

mod anchor_lane;
mod hello;
pub mod host;
mod link;
pub mod tenant;

pub use link::Pace;
