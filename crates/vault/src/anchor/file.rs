//! An anchor in a file on the engine's own disk.
//!
//! The file holds the state twice, in separate pages, and a swap syncs one before it writes the
//! other. So a torn write spares a copy, no swap needs free space, and no old key stays behind.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use veilrag_crypto::sha256;
use zeroize::Zeroizing;

use super::{Anchor, AnchorError, AnchorState};

const COPY_BYTES: usize = 4096;
const CHECKSUM_BYTES: usize = 32;

/// An anchor in a file that only its owner can read.
pub struct FileAnchor(PathBuf);

impl FileAnchor {
    /// The anchor at `path`, which the first swap creates.
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    fn named(&self, cause: &io::Error) -> AnchorError {
        io::Error::new(cause.kind(), format!("{}: {cause}", self.0.display())).into()
    }

    /// The file, locked until it is dropped, and its contents.
    fn read(&self, create: bool) -> io::Result<(File, Zeroizing<Vec<u8>>)> {
        let mut options = File::options();
        options.read(true).write(true).create(create).truncate(false);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.open(&self.0)?;
        file.lock()?;
        let mut bytes = Zeroizing::new(Vec::with_capacity(2 * COPY_BYTES + 1));
        (&file).take(2 * COPY_BYTES as u64).read_to_end(&mut bytes)?;
        Ok((file, bytes))
    }
}

impl Anchor for FileAnchor {
    fn load(&self) -> Result<Option<AnchorState>, AnchorError> {
        match self.read(false) {
            Ok((_, bytes)) => decode(&bytes),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.named(&cause)),
        }
    }

    fn swap(&self, next: &AnchorState) -> Result<(), AnchorError> {
        let (mut file, bytes) = self.read(next.follows(None)).map_err(|e| self.named(&e))?;
        if !next.follows(decode(&bytes)?.as_ref()) {
            return Err(AnchorError::Moved);
        }
        let mut copy = Zeroizing::new([0; COPY_BYTES]);
        let (checksum, body) = copy.split_at_mut(CHECKSUM_BYTES);
        let state = next.encode();
        body[..state.len()].copy_from_slice(&state);
        checksum.copy_from_slice(&sha256(body));

        // Readers prefer the first copy, so it must stay whole until the second is up to date.
        let second_is_current = bytes.get(COPY_BYTES..) == bytes.get(..COPY_BYTES);
        let first_is_whole = bytes.get(..COPY_BYTES).and_then(verified).is_some();
        let order = if first_is_whole && !second_is_current { [1, 0] } else { [0, 1] };
        let write = |index: u64| {
            file.seek(SeekFrom::Start(index * COPY_BYTES as u64))?;
            file.write_all(&*copy)?;
            file.sync_data()
        };
        order.into_iter().try_for_each(write).map_err(|cause| self.named(&cause))
    }
}

fn verified(copy: &[u8]) -> Option<&[u8]> {
    let (checksum, body) = copy.split_at(CHECKSUM_BYTES);
    (checksum == sha256(body)).then_some(body)
}

fn decode(bytes: &[u8]) -> Result<Option<AnchorState>, AnchorError> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let (copies, _) = bytes.as_chunks::<COPY_BYTES>();
    let body = copies.iter().find_map(|copy| verified(copy)).ok_or(AnchorError::Lost)?;
    AnchorState::decode(body).map(Some)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use veilrag_crypto::Secret;

    use super::*;

    fn state(sequence: u64) -> AnchorState {
        AnchorState {
            sequence,
            open: false,
            vault: 1,
            root_check: 2,
            state_key: Secret::from_bytes([sequence as u8; 32]),
            generation: 3,
            head: [4; 16],
        }
    }

    fn anchor_at(sequence: u64) -> (tempfile::TempDir, FileAnchor) {
        let folder = tempfile::tempdir().unwrap();
        let anchor = FileAnchor::new(&folder.path().join("anchor"));
        assert!(anchor.load().unwrap().is_none());
        (0..=sequence).for_each(|sequence| anchor.swap(&state(sequence)).unwrap());
        (folder, anchor)
    }

    #[test]
    fn only_the_next_state_is_taken() {
        let (_folder, anchor) = anchor_at(1);
        for stale in [0, 1, 3] {
            assert!(matches!(anchor.swap(&state(stale)), Err(AnchorError::Moved)));
        }
        assert!(anchor.load().unwrap() == Some(state(1)));
    }

    #[test]
    fn either_copy_alone_gives_the_present_state() {
        let (_folder, anchor) = anchor_at(1);
        let whole = fs::read(&anchor.0).unwrap();
        let torn = |offsets: &[usize]| {
            let mut bytes = whole.clone();
            offsets.iter().for_each(|&offset| bytes[offset] ^= 1);
            fs::write(&anchor.0, bytes).unwrap();
            anchor.load()
        };
        assert!(torn(&[40]).unwrap() == Some(state(1)));
        assert!(torn(&[COPY_BYTES + 40]).unwrap() == Some(state(1)));
        assert!(matches!(torn(&[40, COPY_BYTES + 40]), Err(AnchorError::Lost)));
    }

    #[test]
    fn a_newer_format_is_refused_by_its_number() {
        let (_folder, anchor) = anchor_at(0);
        let mut body = [0; COPY_BYTES - CHECKSUM_BYTES];
        body[0] = 9;
        fs::write(&anchor.0, [&sha256(&body)[..], &body].concat()).unwrap();
        assert!(matches!(anchor.load(), Err(AnchorError::NewerFormat(9))));
    }
}
