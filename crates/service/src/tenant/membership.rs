//! A tenant's folder: who it is to which service, its secret, and where its anchor is.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use axum::http::Uri;
use serde::{Deserialize, Serialize};
use veilrag::parts::crypto::{Entropy, FORMAT_VERSION, Secret, SystemEntropy};
use veilrag::parts::store::Register;
use veilrag::parts::vault::{Anchor, AnchorError, AnchorState, FileAnchor};
use veilrag::parts::{read_json, write_json};
use veilrag::{ConnectOptions, Error, Location, Zeroizing};

use crate::hello::TenantId;

const FILE: &str = "tenant.json";
const DEFAULT_PORT: u16 = 443;

/// A service's host and port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address(pub(super) String);

/// What a tenant must keep, and keep secret.
#[derive(Serialize, Deserialize)]
pub struct Membership {
    format: u32,
    /// Where the service is. Only its report says whether it is to be trusted.
    pub service: Address,
    pub(super) tenant: TenantId,
    pub(super) secret: Secret,
    /// A PostgreSQL URL. By default the anchor is a file beside this one.
    anchor: Option<String>,
    #[serde(skip)]
    folder: PathBuf,
}

impl Membership {
    /// The one in `folder`.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        if !path.exists() {
            let fault =
                format!("there is no tenant in {}; make one with `enrol`", folder.display());
            return Err(Error::BadRequest(fault));
        }
        match read_json(&path)? {
            Self { format: found, .. } if found > FORMAT_VERSION => {
                Err(Error::NewerFormat { path, found })
            }
            read => Ok(Self { folder: folder.to_owned(), ..read }),
        }
    }

    /// The one in `folder`, or else a new one there, which the service does not know yet.
    pub fn read_or_create(
        folder: &Path,
        service: Address,
        anchor: Option<&str>,
    ) -> Result<Self, Error> {
        let membership = if folder.join(FILE).exists() {
            Self { service, ..Self::read(folder)? }
        } else if ["vault.json", "anchor"].iter().any(|name| folder.join(name).exists()) {
            return Err(Error::VaultExists(folder.to_owned()));
        } else {
            let (tenant, secret) = (TenantId::random(), SystemEntropy.secret());
            let (anchor, folder) = (anchor.map(str::to_owned), folder.to_owned());
            Self { format: FORMAT_VERSION, service, tenant, secret, anchor, folder }
        };
        if anchor.is_some_and(|anchor| membership.anchor.as_deref() != Some(anchor)) {
            return Err(Error::BadRequest(
                "this tenant's anchor is elsewhere; leave out --anchor".into(),
            ));
        }
        membership.register()?.iter().try_for_each(Register::create_table)?;
        std::fs::create_dir_all(folder)
            .map_err(|cause| Error::File { path: folder.to_owned(), cause })?;
        if !folder.join(FILE).exists() {
            membership.save()?;
        }
        Ok(membership)
    }

    pub(super) fn save(&self) -> Result<(), Error> {
        write_json(&self.folder.join(FILE), self)
    }

    /// The id that the service knows it by.
    pub fn id(&self) -> String {
        self.tenant.to_string()
    }

    pub(super) fn anchor(&self) -> Result<Arc<dyn Anchor>, Error> {
        Ok(match self.register()? {
            Some(register) => Arc::new(RowAnchor(register)),
            None => Arc::new(FileAnchor::new(&self.folder.join("anchor"))),
        })
    }

    fn register(&self) -> Result<Option<Register>, Error> {
        let location = self.anchor.as_deref().map(Location::from_str).transpose()?;
        Ok(location.map(|it| it.register(&self.id(), &ConnectOptions::default())).transpose()?)
    }
}

struct RowAnchor(Register);

impl Anchor for RowAnchor {
    fn load(&self) -> Result<Option<AnchorState>, AnchorError> {
        let Some(bytes) = self.0.load().map_err(io::Error::other)? else { return Ok(None) };
        AnchorState::decode(&Zeroizing::new(bytes)).map(Some)
    }

    fn swap(&self, next: &AnchorState) -> Result<(), AnchorError> {
        let is_stored = self.0.swap(next.sequence(), &next.encode()).map_err(io::Error::other)?;
        is_stored.then_some(()).ok_or(AnchorError::Moved)
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri = text.trim().parse::<Uri>().ok().filter(|uri| {
            uri.scheme_str().is_none_or(|it| it == "https")
                && uri.path().len() <= 1
                && !text.contains('@')
        });
        let host = uri.as_ref().and_then(Uri::authority).ok_or("write it as https://HOST:PORT")?;
        Ok(Self(format!("{}:{}", host.host(), host.port_u16().unwrap_or(DEFAULT_PORT))))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "https://{}", self.0)
    }
}
