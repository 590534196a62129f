//! Why a call failed, and how to mend it.

use std::io;
use std::path::{Path, PathBuf};

use veilrag_crypto::FORMAT_VERSION;

/// Why a call failed. Each message names the cause and the mend.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("there is no vault in the folder {}; name one with --vault, or make one with init, import or ingest", .0.display())]
    NoVault(PathBuf),
    #[error("the folder {} already holds a vault, or part of one; choose another", .0.display())]
    VaultExists(PathBuf),
    #[error(
        "the secret or the passphrase does not open this vault; use the ones that it was made \
         with, or restore a backup"
    )]
    WrongKey,
    #[error("this vault has a passphrase; type it at a terminal, or set VEILRAG_PASSPHRASE")]
    PassphraseNeeded,
    #[error(
        "{} has format version {found}, and this veilrag reads up to {FORMAT_VERSION}; upgrade veilrag",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("{} is damaged ({cause}); put a good copy back, or restore a backup", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} is damaged ({cause}); use another copy of it, or another backup", path.display())]
    DamagedBackup { path: PathBuf, cause: String },
    #[error("{}: {cause}; {}", path.display(), mend_for_file(cause))]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    BadLocation(#[from] veilrag_store::BadLocation),
    #[error(
        "the store's folder {} is missing; mount its disk or put it back, or restore a backup",
        .0.display()
    )]
    NoStore(PathBuf),
    #[error(
        "{0} has nothing of this vault, so its data was lost or lies elsewhere; check the token, \
         give the right address with `migrate --moved`, or restore a backup"
    )]
    NotInStore(String),
    #[error(
        "the store failed while the vault was being recovered: {0}. Nothing is lost; mend that and \
         try again, or `migrate` to another store, which only reads this one"
    )]
    CannotRecover(veilrag_store::Error),

    /// The store, the anchor or the vault's own protocol failed.
    #[error(transparent)]
    Vault(veilrag_vault::Error),
    #[error("interrupted; the vault is whole, and keeps what was finished")]
    Interrupted,
    /// A file to ingest, import or query from is not usable.
    #[error(transparent)]
    Input(#[from] veilrag_ingest::Error),
    #[error("this is a snapshot, which only answers queries; use the vault that it was made from")]
    Snapshot,
    #[error("this vault is not anonymised; make one with `ingest --anonymize`")]
    NotAnonymized,
    #[error(transparent)]
    BadRule(#[from] veilrag_anonymize::BadRule),
    /// A model failed.
    #[error(transparent)]
    Model(#[from] veilrag_models::Error),

    #[error("{name} is {asked}; give a number from 1 to {most}")]
    OutOfRange { name: &'static str, asked: u32, most: u32 },
    #[error(
        "{name} is {asked}, and this vault's limit is {limit}; ask for 1 to {limit}, or raise the \
         limit with `configure --{name}`"
    )]
    PastLimit { name: &'static str, asked: u32, limit: u32 },
    #[error("{0}")]
    BadRequest(String),
    #[error("the vectors are not usable: {0}; embed them again")]
    BadVector(String),
    #[error(
        "this vault's vectors came with a bundle from another model, so it takes no text; query \
         it with vectors, or embed it again with `configure --embed`"
    )]
    VectorsOnly,
    #[error(
        "this vault's vectors are from {vault}, and these would be from {offered}; use the \
         vault's model, or embed the vault again with `configure --embed`"
    )]
    OtherEmbedder { vault: String, offered: String },
    #[error("the vault has no {kind} {name:?}, so nothing was changed; {}", mend_for_name(kind))]
    NotFound { kind: &'static str, name: String },
    #[error("the vault already has {kind} {name:?}; {mend}")]
    Conflict { kind: &'static str, name: String, mend: &'static str },
    #[error("the vault would be past its greatest size; split the corpus between vaults")]
    Full,
    #[error("the recovery key does not open {}, or its start is damaged; check both", .0.display())]
    WrongRecoveryKey(PathBuf),
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }

    pub(crate) fn damaged<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }
}

fn mend_for_file(cause: &io::Error) -> &'static str {
    use io::ErrorKind::{FileTooLarge, PermissionDenied, QuotaExceeded, StorageFull};
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "make room for it and try again",
        PermissionDenied => "check its owner and permissions",
        _ => "check the path",
    }
}

fn mend_for_name(kind: &str) -> &'static str {
    if kind.starts_with("document") {
        "`documents` lists the ids and labels"
    } else {
        "spell it exactly as a query shows it"
    }
}

impl From<veilrag_vault::Error> for Error {
    fn from(error: veilrag_vault::Error) -> Self {
        match error {
            veilrag_vault::Error::Interrupted => Self::Interrupted,
            other => Self::Vault(other),
        }
    }
}

impl From<veilrag_store::Error> for Error {
    fn from(error: veilrag_store::Error) -> Self {
        Self::Vault(error.into())
    }
}
