//! The request that opens a session.

use serde::{Deserialize, Serialize};
use veilrag::Settings;
use veilrag::parts::crypto::Secret;
use veilrag_attest::HexBytes;

use crate::Pace;

pub(crate) const ROUTE: &str = "/lightrag/session";
/// What the connection is upgraded to.
pub(crate) const PROTOCOL: &str = "veilrag-link/1";
/// The header that has a [`Hello`] as JSON.
pub(crate) const HEADER: &str = "veilrag-session";

pub(crate) type TenantId = HexBytes<16>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) tenant: TenantId,
    pub(crate) secret: Secret,
    pub(crate) pace: Option<Pace>,
    pub(crate) purpose: Purpose,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Open,
    /// Add a recovery key, and with `settings` make the tenant if it is missing. It needs the
    /// operator's token as a bearer.
    Enrol {
        recovery_key: Secret,
        settings: Option<Settings>,
    },
    /// Let this engine in.
    Recover {
        recovery_key: Secret,
    },
}
