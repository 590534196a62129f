//! The small private files of a vault's folder.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempPath};
use zeroize::Zeroizing;

use crate::{Error, Event, Options};

/// Reads a file that [`write_json`] wrote. An error quotes none of it.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let bytes = Zeroizing::new(fs::read(path).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::damaged(path)("it is missing"),
        _ => Error::file(path)(cause),
    })?);
    // The parser's own message may quote the file, which may be the secret.
    serde_json::from_slice(&bytes).map_err(|cause| {
        Error::damaged(path)(format!("at line {}, column {}", cause.line(), cause.column()))
    })
}

/// Replaces a file durably and all at once, with one that only its owner can read.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let file = beside(path)?;
    let written = serde_json::to_writer_pretty(file.as_file(), value).map_err(Into::into);
    written.and_then(|()| writeln!(file.as_file())).map_err(Error::file(path))?;
    persist(file, path)
}

/// A temporary file that is to become `path`, and that only its owner can read. Its name is
/// fixed, so the next attempt replaces what a crash left, and copies of keys do not pile up.
pub(crate) fn beside(path: &Path) -> Result<NamedTempFile, Error> {
    let partial = std::path::absolute(path).map_err(Error::file(path))?;
    let partial = partial.with_added_extension("partial");
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Whatever keeps it from being removed is reported by the next line.
    let _ = fs::remove_file(&partial);
    let file = options.write(true).create_new(true).open(&partial).map_err(Error::file(path))?;
    Ok(NamedTempFile::from_parts(
        file,
        TempPath::try_from_path(partial).map_err(Error::file(path))?,
    ))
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
