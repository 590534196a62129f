//! Why a command failed, and the exit status that says so.

use std::io;
use std::path::PathBuf;

use veilrag::Error;
use veilrag::parts::vault::{AnchorError, Error as VaultError};
use veilrag_service::tenant::Error as TenantError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Library(#[from] Error),
    #[error("cannot print: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Usage(String),
    #[error(
        "cannot print the recovery key ({cause}), and nothing else opens {}; delete that file and \
         back up again, with --key-file",
        backup.display()
    )]
    KeyNotShown { backup: PathBuf, cause: io::Error },
    #[error("the store could tell these questions apart. {}", why_told_apart(*is_snapshot))]
    ToldApart { is_snapshot: bool },
    #[error("{0} could not be read in full; mend what is listed above, and run this again")]
    Unread(String),
    #[error(transparent)]
    AttestationFile(#[from] veilrag_attest::FileError),
    #[error("the report is not accepted")]
    NotAttested,
    #[error(transparent)]
    Server(#[from] veilrag_server::Problem),
    #[error(transparent)]
    Tenant(#[from] TenantError),
    #[error("query {id}: {cause}")]
    InBatch { id: serde_json::Value, cause: Error },
}

impl Failure {
    /// The reader has all that it wants, as with `| head`.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe)
    }

    pub fn exit_code(&self) -> u8 {
        let error = match self {
            Self::Library(error)
            | Self::InBatch { cause: error, .. }
            | Self::Tenant(TenantError::Local(error)) => error,
            Self::Server(problem) | Self::Tenant(TenantError::Service(problem)) => {
                return match problem.status.as_u16() {
                    403 | 428 => 3,
                    409 | 410 | 503 => 5,
                    _ => 1,
                };
            }
            Self::Tenant(TenantError::Unreachable(_)) => return 5,
            Self::Usage(_) => return 2,
            Self::ToldApart { .. } => return 6,
            Self::NotAttested | Self::Tenant(TenantError::Refused(_)) => return 7,
            Self::Output(_)
            | Self::KeyNotShown { .. }
            | Self::Unread(_)
            | Self::AttestationFile(_) => return 1,
        };
        match error {
            Error::WrongKey
            | Error::PassphraseNeeded
            | Error::WrongRecoveryKey(_)
            | Error::Vault(VaultError::ForeignAnchor) => 3,
            Error::NotInStore(_) | Error::Vault(VaultError::Tampered(_)) => 4,
            Error::NoStore(_)
            | Error::CannotRecover(_)
            | Error::Vault(
                VaultError::Store(_) | VaultError::Anchor(AnchorError::Unavailable(_)),
            ) => 5,
            Error::Interrupted => 130,
            _ => 1,
        }
    }
}

fn why_told_apart(is_snapshot: bool) -> &'static str {
    if is_snapshot {
        "A snapshot keeps each record at one address; to hide that, ask the vault itself"
    } else {
        "If only gaps differ, this machine is too busy or slow for the vault's pace; otherwise \
         report it as a fault"
    }
}
