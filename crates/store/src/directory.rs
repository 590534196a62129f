//! A store in a folder, with one file for each area.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::mapping::{Mapping, start_writeback};
use crate::{Area, Error, Gather, Put, Store};

/// A store in a folder.
pub struct DirectoryStore {
    root: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    files: HashMap<String, OpenFile>,
    unsynced_names: bool,
}

struct OpenFile {
    file: File,
    mapping: Mapping,
    unsynced: bool,
}

impl DirectoryStore {
    /// Makes the folder if it is missing.
    pub fn create(root: &Path) -> Result<Self, Error> {
        fs::create_dir_all(root).map_err(unavailable(root))?;
        sync_directory(&root.join(".."))?;
        Self::open(root)
    }

    /// Fails if the folder is missing, as when a disk is not mounted.
    pub fn open(root: &Path) -> Result<Self, Error> {
        fs::read_dir(root).map_err(unavailable(root))?;
        Ok(Self { root: root.to_owned(), state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `action` on the area's file, which only a writer creates.
    fn with_file<T>(
        &self,
        area: &Area,
        writing: bool,
        action: impl FnOnce(&mut OpenFile) -> io::Result<T>,
    ) -> Result<T, Error> {
        let path = self.root.join(&area.name);
        let failed = |cause: io::Error| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::UnexpectedEof if !writing => area.missing(),
            _ => unavailable(&path)(cause),
        };
        let state = &mut *self.state();
        let open = match state.files.entry(area.name.clone()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(vacant) => {
                let file = open_file(&path, writing).map_err(failed)?;
                state.unsynced_names |= writing;
                vacant.insert(OpenFile { file, mapping: Mapping::default(), unsynced: false })
            }
        };
        open.unsynced |= writing;
        action(open).map_err(failed)
    }
}

impl Store for DirectoryStore {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        let answer = |gather: &Gather<'_>| {
            self.with_file(gather.area, false, |open| {
                let (offsets, size): (Vec<_>, _) =
                    (gather.offsets().collect(), gather.area.slot_bytes);
                Ok(gather.answer(open.mapping.contents(&open.file, &offsets, size)?))
            })?
        };
        gathers.iter().map(answer).collect()
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; cells.len() * area.cell_bytes()];
        self.with_file(area, false, |open| {
            area.runs(cells).try_for_each(|(offset, range)| {
                open.file.seek(SeekFrom::Start(offset as u64))?;
                open.file.read_exact(&mut bytes[range])
            })
        })?;
        Ok(bytes)
    }

    fn write(&self, puts: &[Put<'_>]) -> Result<(), Error> {
        puts.iter().try_for_each(|put| {
            self.with_file(put.area, true, |open| {
                put.area.runs(put.cells).try_for_each(|(offset, range)| {
                    open.file.seek(SeekFrom::Start(offset as u64))?;
                    open.file.write_all(&put.bytes[range])
                })?;
                start_writeback(&open.file);
                Ok(())
            })
        })
    }

    fn sync(&self) -> Result<(), Error> {
        let state = &mut *self.state();
        for (name, open) in state.files.iter_mut().filter(|(_, open)| open.unsynced) {
            open.file.sync_data().map_err(unavailable(&self.root.join(name)))?;
            open.unsynced = false;
        }
        if state.unsynced_names {
            sync_directory(&self.root)?;
            state.unsynced_names = false;
        }
        Ok(())
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.root).map_err(unavailable(&self.root))? {
            let name = entry.map_err(unavailable(&self.root))?.file_name();
            names.extend(name.into_string().ok().filter(|name| name.starts_with(prefix)));
        }
        names.sort();
        Ok(names)
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.state().files.remove(name);
        let path = self.root.join(name);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(unavailable(&path)(cause)),
            _ => Ok(()),
        }
    }
}

fn open_file(path: &Path, create: bool) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(create).truncate(false);
    // The operator could plant a link, and have the engine overwrite a file of its own.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW);
    options.open(path)
}

fn sync_directory(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|directory| directory.sync_all()).map_err(unavailable(path))
}

fn unavailable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Unavailable { location: path.display().to_string(), cause }
}
