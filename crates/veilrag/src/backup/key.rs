//! The key that opens backups, and how a person keeps it.

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use veilrag_crypto::{Cipher, Entropy, FORMAT_VERSION, Label, Secret, SystemEntropy, WriteId};
use zeroize::Zeroizing;

use crate::Error;
use crate::home::{beside, persist};

const MAX_KEY_FILE_BYTES: u64 = 1 << 20;

/// Opens backups, with nothing else. Keep it apart from them.
#[derive(Clone, Debug)]
pub struct RecoveryKey(Secret);

impl RecoveryKey {
    /// A new key.
    pub fn generate() -> Self {
        Self(SystemEntropy.secret())
    }

    /// The key in a text file, which may have other lines too, such as a title or a date.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let is_short = path.metadata().map_err(Error::file(path))?.len() <= MAX_KEY_FILE_BYTES;
        let text = is_short.then(|| veilrag_ingest::read_text(path, MAX_KEY_FILE_BYTES));
        let text = Zeroizing::new(text.transpose()?.unwrap_or_default());
        let mut keys = text.lines().filter_map(|line| line.parse::<Self>().ok());
        let fault = match (keys.next().or_else(|| text.parse().ok()), keys.next()) {
            (Some(key), None) => return Ok(key),
            (Some(_), Some(_)) => "several recovery keys; give a file with only one",
            (None, _) => "no recovery key; put its 64 hexadecimal digits on a line of their own",
        };
        Err(Error::BadRequest(format!("{} holds {fault}", path.display())))
    }

    /// The key in `path`, or else a new one that is first made durable there for its owner alone.
    pub fn read_or_create(path: &Path) -> Result<Self, Error> {
        if path.exists() {
            return Self::read(path);
        }
        let (key, file) = (Self::generate(), beside(path)?);
        writeln!(file.as_file(), "{}", *key.reveal()).map_err(Error::file(path))?;
        persist(file, path).map(|()| key)
    }

    /// The key as 64 hexadecimal digits in groups, for the user to keep.
    pub fn reveal(&self) -> Zeroizing<String> {
        let groups = self.0.expose().chunks(4).map(hex::encode);
        Zeroizing::new(Zeroizing::new(groups.collect::<Vec<_>>()).join("-"))
    }

    /// The key itself, for sending to an attested service.
    pub fn secret(&self) -> &Secret {
        &self.0
    }

    pub(super) fn cipher(&self, id: &WriteId) -> Cipher {
        Cipher::new(&self.0.derive(Label::Backup, &[&FORMAT_VERSION.to_le_bytes(), id]))
    }
}

/// Takes either letter case, and any spaces or hyphens.
impl FromStr for RecoveryKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = Zeroizing::new(text.replace(|letter: char| !letter.is_alphanumeric(), ""));
        let mut bytes = Zeroizing::new([0; 32]);
        let fault = "a recovery key is 64 hexadecimal digits; give it as backup printed it";
        hex::decode_to_slice(&*digits, &mut *bytes)
            .map_err(|_| Error::BadRequest(fault.to_owned()))?;
        Ok(Self(Secret::from_bytes(*bytes)))
    }
}
