//! A whole vault in one file, which needs only a recovery key to open.
//!
//! The file is a header in the clear, and then sealed frames that carry the shape, the resident
//! state and every block with its number. Its size follows from the shape.

mod frames;
mod key;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use frames::{FrameReader, FrameWriter};
use jiff::Timestamp;
pub use key::RecoveryKey;
use serde::{Deserialize, Serialize};
use veilrag_crypto::{Entropy, FORMAT_VERSION, Stream, SystemEntropy};
use veilrag_vault::{BlockId, BlockSink, Feed, Resident, Shape};

use crate::blocks::encode;
use crate::catalog::{Catalog, Change, Space, VECTORS};
use crate::commit::Contents;
use crate::embedder::LazyEmbedder;
use crate::home::{Home, beside, persist};
use crate::snapshot::recorded_path;
use crate::{Error, Options, Vault};

const MAGIC: &[u8; 16] = b"veilrag backup\r\n";

/// A backup that was begun.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupRecord {
    /// Where it was written.
    pub path: PathBuf,
    /// When.
    pub made_at: Timestamp,
    /// Whether it holds something that the vault has since erased, replaced or deleted.
    pub outdated: bool,
}

impl Vault {
    /// Writes the whole vault to the new file `path`, sealed under `key`.
    pub fn backup(&mut self, path: &Path, key: &RecoveryKey) -> Result<(), Error> {
        self.check_writable()?;
        if path.exists() {
            let fault = format!("{} exists; give the backup a new name", path.display());
            return Err(Error::BadRequest(fault));
        }
        let partial = beside(path)?;
        let mut file = partial.as_file();
        // It is recorded first, so that there is never a backup which a receipt would not name.
        let path_text = recorded_path(path)?;
        let mut backups = self.catalog.backups.clone();
        backups.retain(|earlier| earlier.path != path_text || earlier.outdated);
        backups.push(BackupRecord { path: path_text, made_at: Timestamp::now(), outdated: false });
        self.store_change(
            Change { backups: Some(backups), ..Change::default() },
            &Contents::default(),
        )?;

        let id = Stream::new(&SystemEntropy.secret()).write_id();
        file.write_all(&[MAGIC, &FORMAT_VERSION.to_le_bytes()[..], &id].concat())
            .map_err(Error::file(path))?;
        let mut writer = FrameWriter::new(file, key.cipher(&id));
        let (fresh, wiring) = self.reindex_copy()?;
        let in_use = std::mem::replace(&mut self.catalog.indexes, fresh);
        let resident = encode(&self.catalog);
        self.catalog.indexes = in_use;
        let shape =
            self.catalog.shape(resident.len(), Some(&self.blocks.shape()), &*self.blocks.store()?);
        let mut written = write_padded(&mut writer, &encode(&shape), 0)
            .and_then(|()| write_padded(&mut writer, &resident, shape.resident_bytes));
        for (tree, size) in shape.trees.iter().enumerate() {
            let (space, mut copy) =
                (Space::of(&self.catalog, tree), vec![0; size.block_bytes as usize]);
            let mut sink = |block: BlockId, contents: &[u8]| {
                if written.is_ok() && block < size.blocks {
                    copy.fill(0);
                    if space.is_used(block) {
                        copy.copy_from_slice(contents);
                    }
                    if tree == VECTORS {
                        wiring.wire(block, &mut copy);
                    }
                    written = writer
                        .write_all(&block.to_le_bytes())
                        .and_then(|()| writer.write_all(&copy));
                }
            };
            self.blocks.lock()?.sweep(tree, &mut sink, &self.options.progress("backing up"))?;
        }
        written.and_then(|()| writer.finish()).map_err(Error::file(path))?;
        persist(partial, path)
    }

    /// Makes a new vault, as [`Vault::create`] does, from the file `backup`.
    pub fn restore(
        backup: &Path,
        key: &RecoveryKey,
        directory: &Path,
        store: Option<&str>,
        options: Options,
    ) -> Result<Self, Error> {
        let (feed, resident) = BackupFeed::open(backup, key)?;
        let restored = Home::create(directory, store, options, |environment, root, options| {
            let embedder = LazyEmbedder::new(&options);
            let mut shape = feed.shape.clone();
            let memory = Catalog::decode(&resident).settings.memory;
            memory.set_levels(&mut shape, &*environment.store);
            Self::write_first(
                environment,
                root,
                (&shape, &resident, Some(&feed)),
                embedder,
                options,
            )
        });
        restored.map_err(|error| match error {
            Error::Vault(veilrag_vault::Error::Feed(cause)) => {
                unreadable(backup)(io::Error::new(cause.kind(), cause))
            }
            other => other,
        })
    }
}

struct BackupFeed {
    shape: Shape,
    reader: Mutex<FrameReader<File>>,
}

impl BackupFeed {
    fn open(path: &Path, key: &RecoveryKey) -> Result<(Self, Resident), Error> {
        let mut file = File::open(path).map_err(Error::file(path))?;
        if read_array(&mut file).map_err(unreadable(path))? != *MAGIC {
            return Err(Error::BadRequest(format!(
                "{} is not a veilrag backup; give the file that backup wrote",
                path.display()
            )));
        }
        match u32::from_le_bytes(read_array(&mut file).map_err(unreadable(path))?) {
            FORMAT_VERSION => {}
            found => return Err(Error::NewerFormat { path: path.to_owned(), found }),
        }
        let id = read_array(&mut file).map_err(unreadable(path))?;
        let mut reader = FrameReader::new(file, key.cipher(&id));
        let shape = read_padded(&mut reader, 0).map_err(|cause| match cause.kind() {
            ErrorKind::InvalidData => Error::WrongRecoveryKey(path.to_owned()),
            _ => unreadable(path)(cause),
        })?;
        let shape: Shape =
            postcard::from_bytes(&shape).map_err(|cause| damaged(path, &cause.to_string()))?;
        let base = read_padded(&mut reader, shape.resident_bytes).map_err(unreadable(path))?;
        Ok((Self { shape, reader: Mutex::new(reader) }, Resident { base, changes: Vec::new() }))
    }
}

impl Feed for BackupFeed {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn pour(
        &self,
        tree: usize,
        sink: BlockSink<'_>,
        advanced: &mut dyn FnMut(u32) -> Result<(), veilrag_vault::Error>,
    ) -> Result<(), veilrag_vault::Error> {
        const STEP_BLOCKS: u32 = 4096;
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let size = self.shape.trees[tree];
        let mut item = vec![0; size_of::<BlockId>() + size.block_bytes as usize];
        for done in 1..=size.blocks {
            reader
                .read_exact(&mut item)
                .map_err(|cause| veilrag_vault::Error::Feed(cause.into()))?;
            let (block, contents) = item.split_first_chunk().expect("an item starts with a number");
            sink(BlockId::from_le_bytes(*block), contents);
            if done % STEP_BLOCKS == 0 {
                advanced(STEP_BLOCKS)?;
            }
        }
        advanced(size.blocks % STEP_BLOCKS)
    }
}

/// Writes `bytes` with their length, and zeros up to `room`.
fn write_padded(writer: &mut impl Write, bytes: &[u8], room: u64) -> io::Result<()> {
    writer.write_all(&(bytes.len() as u64).to_le_bytes())?;
    io::copy(&mut bytes.chain(io::repeat(0)).take(room.max(bytes.len() as u64)), writer).map(drop)
}

fn read_padded(reader: &mut impl Read, room: u64) -> io::Result<Vec<u8>> {
    let length = u64::from_le_bytes(read_array(reader)?);
    let mut bytes = vec![0; room.max(length) as usize];
    reader.read_exact(&mut bytes)?;
    bytes.truncate(length as usize);
    Ok(bytes)
}

fn read_array<const BYTES: usize>(reader: &mut impl Read) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn damaged(path: &Path, cause: &str) -> Error {
    Error::DamagedBackup { path: path.to_owned(), cause: cause.to_owned() }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| match cause.kind() {
        ErrorKind::UnexpectedEof => damaged(path, "it is cut short"),
        ErrorKind::InvalidData => damaged(path, "part of it was altered"),
        _ => Error::file(path)(cause),
    }
}
