//! A store in a folder, with one file for each area.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::mapping::{Mapping, start_writeback};
use crate::{Area, Error, Gather, Put, Store, lock};

/// Half of the usual limit on a process's open files.
const MAX_OPEN_FILES: usize = 512;

/// A store in a folder. A write that waits for the disk holds up no other call.
pub struct DirectoryStore {
    root: PathBuf,
    /// By name, and by whether it is open for writing. Reading needs no permission to write.
    files: Mutex<HashMap<(String, bool), Arc<OpenFile>>>,
}

struct OpenFile {
    file: File,
    mapping: Mutex<Mapping>,
    /// Whether its entry in the folder is known to be durable.
    is_named: AtomicBool,
}

impl DirectoryStore {
    /// Makes the folder if it is missing.
    pub fn create(root: &Path) -> Result<Self, Error> {
        fs::create_dir_all(root).map_err(failed(root))?;
        sync_directory(&root.join(".."))?;
        Self::open(root)
    }

    /// Fails if the folder is missing, as when a disk is not mounted.
    pub fn open(root: &Path) -> Result<Self, Error> {
        fs::read_dir(root).map_err(failed(root))?;
        Ok(Self { root: root.to_owned(), files: Mutex::default() })
    }

    fn file(&self, name: &str, writing: bool) -> io::Result<Arc<OpenFile>> {
        let (mut files, key) = (lock(&self.files), (name.to_owned(), writing));
        if let Some(open) = files.get(&key) {
            return Ok(open.clone());
        }
        if files.len() >= MAX_OPEN_FILES {
            files.extract_if(|_, _| true).next();
        }
        let mut options = File::options();
        // The operator could plant a link, and have the engine overwrite a file of its own.
        options.read(true).write(writing).create(writing).custom_flags(libc::O_NOFOLLOW);
        let file = options.open(self.root.join(name))?;
        let open = Arc::new(OpenFile { file, mapping: Mutex::default(), is_named: false.into() });
        files.insert(key, open.clone());
        Ok(open)
    }

    fn reading<T>(
        &self,
        area: &Area,
        action: impl FnOnce(&OpenFile) -> io::Result<T>,
    ) -> Result<T, Error> {
        let outcome = self.file(&area.name, false).and_then(|open| action(&open));
        outcome.map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::UnexpectedEof => area.missing(),
            _ => failed(&self.root.join(&area.name))(cause),
        })
    }

    fn start_writing(&self, put: &Put<'_>) -> io::Result<Arc<OpenFile>> {
        let open = self.file(&put.area.name, true)?;
        for (offset, range) in put.area.runs(put.cells) {
            open.file.write_all_at(&put.bytes[range], offset as u64)?;
        }
        start_writeback(&open.file);
        Ok(open)
    }
}

impl Store for DirectoryStore {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        let answer = |gather: &Gather<'_>| {
            if gather.slots.is_empty() {
                return Ok(Vec::new());
            }
            self.reading(gather.area, |open| {
                let (offsets, size): (Vec<_>, _) =
                    (gather.offsets().collect(), gather.area.slot_bytes);
                Ok(gather.answer(lock(&open.mapping).contents(&open.file, &offsets, size)?))
            })?
        };
        gathers.iter().map(answer).collect()
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; cells.len() * area.cell_bytes()];
        self.reading(area, |open| {
            let read = |(offset, range)| open.file.read_exact_at(&mut bytes[range], offset as u64);
            area.runs(cells).try_for_each(read)
        })?;
        Ok(bytes)
    }

    fn write(&self, puts: &[Put<'_>], _: u64) -> Result<(), Error> {
        let path = |put: &Put<'_>| self.root.join(&put.area.name);
        let files = puts.iter().map(|put| self.start_writing(put).map_err(failed(&path(put))));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        for (open, put) in files.iter().zip(puts) {
            open.file.sync_data().map_err(failed(&path(put)))?;
        }
        if !files.iter().all(|open| open.is_named.load(Ordering::Acquire)) {
            sync_directory(&self.root)?;
            files.iter().for_each(|open| open.is_named.store(true, Ordering::Release));
        }
        Ok(())
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.root).map_err(failed(&self.root))? {
            let name = entry.map_err(failed(&self.root))?.file_name();
            names.extend(name.into_string().ok().filter(|name| name.starts_with(prefix)));
        }
        names.sort();
        Ok(names)
    }

    fn size(&self, name: &str) -> Result<u64, Error> {
        let path = self.root.join(name);
        unless_absent(&path, fs::symlink_metadata(&path).map(|metadata| metadata.len()))
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        lock(&self.files).retain(|(open, _), _| open != name);
        let path = self.root.join(name);
        unless_absent(&path, fs::remove_file(&path))
    }
}

fn unless_absent<T: Default>(path: &Path, outcome: io::Result<T>) -> Result<T, Error> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(T::default()),
        other => other.map_err(failed(path)),
    }
}

fn sync_directory(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|directory| directory.sync_all()).map_err(failed(path))
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let (location, cause) = (path.display().to_string(), error.to_string());
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Error::Full { location, cause }
            }
            _ => Error::Unavailable { location, cause },
        }
    }
}
