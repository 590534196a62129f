//! Where a store is: a folder's path, or a URL.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use url::Url;
use zeroize::Zeroizing;

use super::ConnectOptions;
use super::client::ServerStore;
use super::objects::{Bucket, ObjectsStore};
use super::postgres::{Database, PostgresStore, Register};
use crate::{DirectoryStore, Error, Store};

const KINDS: &str = "give a folder, or a URL that starts with https://, http://, postgres://, \
                     s3://, gs:// or az://";

/// Where a store is. It is shown without the credentials that its URL may hold.
#[derive(Clone)]
pub struct Location {
    text: Zeroizing<String>,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Folder(PathBuf),
    Server(Url),
    Postgres(Box<Database>),
    Objects(Bucket),
}

/// Why some text is not a [`Location`]. It never quotes what could be a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the store's address is not usable: {0}")]
pub struct BadLocation(pub(super) String);

impl Location {
    /// A folder, whatever its name looks like.
    pub fn in_folder(path: &Path) -> Self {
        Self { text: path.display().to_string().into(), kind: Kind::Folder(path.to_owned()) }
    }

    /// The same place from any shell: with an S3 endpoint and region from the environment in it.
    #[must_use]
    pub fn pinned(self) -> Self {
        let Kind::Objects(bucket) = &self.kind else { return self };
        Zeroizing::new(String::from(bucket.pinned())).parse().unwrap_or(self)
    }

    /// The text that parses to this location, with any credentials.
    pub fn expose(&self) -> &str {
        &self.text
    }

    /// Its path, if it is a folder.
    pub fn folder(&self) -> Option<&Path> {
        if let Kind::Folder(path) = &self.kind { Some(path) } else { None }
    }

    /// Whether it is a `veilrag-store` server, which takes a token.
    pub fn is_server(&self) -> bool {
        matches!(self.kind, Kind::Server(_))
    }

    /// The store that is there. A remote one is first reached by its first call.
    pub fn open(&self, options: &ConnectOptions) -> Result<Arc<dyn Store>, Error> {
        let name = self.to_string();
        Ok(match &self.kind {
            Kind::Folder(path) => Arc::new(DirectoryStore::open(path)?),
            Kind::Server(url) => Arc::new(ServerStore::new(url, name, options)?),
            Kind::Postgres(database) => Arc::new(PostgresStore::new(database, name, options)?),
            Kind::Objects(bucket) => Arc::new(ObjectsStore::new(bucket, name, options)?),
        })
    }

    /// The register `name` there, which must be in PostgreSQL.
    pub fn register(&self, name: &str, options: &ConnectOptions) -> Result<Register, Error> {
        let Kind::Postgres(database) = &self.kind else {
            let cause =
                "an anchor can be kept only in PostgreSQL; give a postgres:// URL".to_owned();
            return Err(Error::Refused { location: self.to_string(), cause });
        };
        let database = PostgresStore::new(database, self.to_string(), options)?;
        Ok(Register { database, name: name.to_owned() })
    }

    /// As [`Location::open`], but makes a missing folder or table, and checks that it answers.
    pub fn create(&self, options: &ConnectOptions) -> Result<Arc<dyn Store>, Error> {
        match &self.kind {
            Kind::Folder(path) => drop(DirectoryStore::create(path)?),
            Kind::Postgres(database) => {
                PostgresStore::new(database, self.to_string(), options)?.create_table()?;
            }
            Kind::Server(_) | Kind::Objects(_) => {}
        }
        let store = self.open(options)?;
        store.size("probe")?;
        Ok(store)
    }
}

impl FromStr for Location {
    type Err = BadLocation;

    fn from_str(text: &str) -> Result<Self, BadLocation> {
        let is_scheme =
            |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        let Some((scheme, rest)) = text.trim().split_once("://").filter(|_| !text.starts_with('/'))
        else {
            return folder(text);
        };
        let scheme = scheme.to_ascii_lowercase();
        let text = Zeroizing::new(format!("{scheme}://{rest}"));
        let kind = match &*scheme {
            "http" | "https" => Kind::Server(server(&text)?),
            "postgres" | "postgresql" => Kind::Postgres(Box::new(text.parse()?)),
            "s3" | "gs" | "az" => Kind::Objects(Bucket::new(url(&text)?)?),
            other if is_scheme(other) => {
                return Err(BadLocation(format!("{other}:// is no kind of store; {KINDS}")));
            }
            _ => return Err(BadLocation(KINDS.to_owned())),
        };
        Ok(Self { text, kind })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Folder(path) => path.display().fmt(formatter),
            Kind::Server(url) => url.as_str().trim_end_matches('/').fmt(formatter),
            Kind::Postgres(database) => database.fmt(formatter),
            Kind::Objects(bucket) => bucket.fmt(formatter),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Location({self})")
    }
}

/// Whether traffic to `host` stays on this machine.
pub(super) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// A mistyped URL must not become a local folder, perhaps with a password in its name.
fn folder(text: &str) -> Result<Location, BadLocation> {
    let first = text.split('/').next().unwrap_or_default();
    let is_url = first.contains(':') || text.contains("//") && !text.starts_with(['/', '.']);
    let is_host = !first.starts_with('.')
        && (first.matches('.').count() > 1
            || [".com", ".net", ".org"].iter().any(|it| first.ends_with(it)));
    if text.is_empty() || is_url || is_host || first.contains('=') {
        return Err(BadLocation(format!("{KINDS}. For a folder with such a name, start with ./")));
    }
    Ok(Location::in_folder(Path::new(text)))
}

fn url(text: &str) -> Result<Url, BadLocation> {
    let url = Url::parse(text).map_err(|cause| BadLocation(format!("{cause}; correct it")))?;
    // A password with a slash in it would be taken for a host and a path.
    if text.split('?').next().is_some_and(|place| place.contains('@')) || url.fragment().is_some() {
        let fault = "it has @ or #; credentials go in the environment, not before the host";
        return Err(BadLocation(fault.to_owned()));
    }
    Ok(url)
}

fn server(text: &str) -> Result<Url, BadLocation> {
    let url = url(text)?;
    if url.query().is_some() {
        let fault = "a server's takes no options; its token goes in VEILRAG_STORE_TOKEN";
        return Err(BadLocation(fault.to_owned()));
    }
    if url.scheme() == "http" && !url.host_str().is_some_and(is_loopback) {
        let fault = "http:// would send the token in the clear; off this machine, use https://";
        return Err(BadLocation(fault.to_owned()));
    }
    Ok(url)
}
