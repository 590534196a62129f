//! The small private files of a vault's folder.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::{Error, Event, Options};

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let bytes = Zeroizing::new(fs::read(path).map_err(Error::file(path))?);
    // The parser's own message may quote the file, which may be the secret.
    serde_json::from_slice(&bytes).map_err(|cause| {
        Error::damaged(path)(format!("at line {}, column {}", cause.line(), cause.column()))
    })
}

/// Replaces a file durably and all at once, with one that only its owner can read.
pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let mut file = beside(path)?;
    let written = serde_json::to_writer_pretty(&mut file, value).map_err(Into::into);
    written.and_then(|()| file.write_all(b"\n")).map_err(Error::file(path))?;
    persist(file, path)
}

/// A temporary file in the folder of `path`, which only its owner can read.
pub(crate) fn beside(path: &Path) -> Result<NamedTempFile, Error> {
    NamedTempFile::new_in(folder_of(path)).map_err(Error::file(path))
}

/// Makes `file` durable under the name `path`.
pub(crate) fn persist(file: NamedTempFile, path: &Path) -> Result<(), Error> {
    file.as_file().sync_all().map_err(Error::file(path))?;
    file.persist(path).map_err(|failure| Error::file(path)(failure.error))?;
    sync_folder_of(path)
}

pub(super) fn sync_folder_of(path: &Path) -> Result<(), Error> {
    File::open(folder_of(path)).and_then(|folder| folder.sync_all()).map_err(Error::file(path))
}

/// Waits until this process alone holds `path`. The system lets go when the process ends.
pub(super) fn lock(path: &Path, options: &Options) -> Result<File, Error> {
    let opened = File::options().write(true).create(true).truncate(false).open(path);
    let mut file = opened.map_err(Error::file(path))?;
    for attempt in 0.. {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(cause)) => return Err(Error::file(path)(cause)),
            Err(TryLockError::WouldBlock) => options.carry_on()?,
        }
        if attempt == 1 {
            options.tell(Event::Waiting {
                holder: fs::read_to_string(path).unwrap_or_default().trim(),
            });
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    // The note is a courtesy, and a full disk must not keep the vault from opening.
    let _ = file.write_all(format!("process {:<12}\n", std::process::id()).as_bytes());
    Ok(file)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
