//! Evidence, policies and revocation lists as files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer};

use crate::x509::Certificate;
use crate::{Chain, Evidence, Policy, RevocationList};

const MAX_FILE_BYTES: usize = 1 << 20;

/// A file is missing, or is not what it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot use {}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: String,
}

impl Evidence {
    /// Reads `report.bin` and a [chain](Chain::read) from `folder`.
    pub fn read(folder: &Path) -> Result<Self, FileError> {
        Ok(Self { report: read(&find(folder, &["report.bin"])?)?, chain: Chain::read(folder)? })
    }
}

impl Chain {
    /// Reads `vcek`, and either `cert_chain` or both `ask` and `ark`. Each ends in `.der` or `.pem`.
    pub fn read(folder: &Path) -> Result<Self, FileError> {
        // A VLEK is read so that the verifier can refuse it by name.
        let [vcek] =
            certificates(&find(folder, &["vcek.der", "vcek.pem", "vlek.der", "vlek.pem"])?)?;
        let path = find(folder, &["cert_chain.pem", "ask.der", "ask.pem"])?;
        let [mut ask, mut ark] = if path.ends_with("cert_chain.pem") {
            certificates(&path)?
        } else {
            let ([ask], [ark]) =
                (certificates(&path)?, certificates(&find(folder, &["ark.der", "ark.pem"])?)?);
            [ask, ark]
        };
        // AMD serves the root last, and people join the two either way round.
        if Certificate::parse(&ask).is_ok_and(|it| it.contents.subject() == it.contents.issuer()) {
            std::mem::swap(&mut ask, &mut ark);
        }
        Ok(Self { vcek, ask, ark })
    }
}

impl Policy {
    /// Reads a TOML file such as [`DEFAULT_POLICY`](crate::DEFAULT_POLICY).
    pub fn read(path: &Path) -> Result<Self, FileError> {
        text(&read(path)?).parse().map_err(|cause| FileError::new(path, &cause))
    }
}

impl RevocationList {
    /// Reads one list, in DER or PEM.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let [der] = objects::<CertificateRevocationListDer<'_>, 1>(path, "revocation list")?;
        Self::parse(&der).map_err(|cause| {
            FileError::new(path, &format!("it is not a revocation list ({cause})"))
        })
    }
}

impl FileError {
    fn new(path: &Path, cause: &impl ToString) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

fn certificates<const N: usize>(path: &Path) -> Result<[Vec<u8>; N], FileError> {
    objects::<CertificateDer<'_>, N>(path, "certificate")
}

fn objects<T: PemObject + AsRef<[u8]>, const N: usize>(
    path: &Path,
    noun: &str,
) -> Result<[Vec<u8>; N], FileError> {
    let bytes = read(path)?;
    // A long DER sequence starts so, and no text does.
    let found = if let [0x30, 0x81..=0x83, ..] = bytes[..] {
        vec![bytes]
    } else {
        let text = Vec::from_iter(text(&bytes).lines().map(str::trim)).join("\n");
        let objects = T::pem_slice_iter(text.as_bytes()).map(|it| Ok(it?.as_ref().to_vec()));
        objects.collect::<Result<_, rustls::pki_types::pem::Error>>().map_err(|_| {
            FileError::new(path, &"its PEM is cut short or damaged; get the file again")
        })?
    };
    found.try_into().map_err(|found: Vec<_>| {
        let plural = if N == 1 { "" } else { "s" };
        let cause = format!("it needs {N} {noun}{plural} in PEM or DER, and has {}", found.len());
        FileError::new(path, &cause)
    })
}

/// The first of `names` that `folder` has.
fn find(folder: &Path, names: &[&str]) -> Result<PathBuf, FileError> {
    names.iter().map(|name| folder.join(name)).find(|path| path.exists()).ok_or_else(|| {
        let fault = if folder.is_dir() { "it lacks" } else { "it must be a folder that has" };
        FileError::new(folder, &format!("{fault} {}", names.join(" or ")))
    })
}

fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| FileError::new(path, &cause))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(FileError::new(path, &"it has over 1 MiB, so it is the wrong file"));
    }
    Ok(bytes)
}

/// UTF-8, or what a byte order mark names.
fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
