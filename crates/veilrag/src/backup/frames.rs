//! A byte stream, sealed in numbered frames of one size. What it carries says its own length.

use std::io::{self, ErrorKind, Read, Write};

use veilrag_crypto::{Cipher, Place, TAG_BYTES};

const FRAME_BYTES: usize = 1 << 20;

pub(super) struct FrameWriter<W> {
    inner: W,
    cipher: Cipher,
    frames: u64,
    pending: Vec<u8>,
}

pub(super) struct FrameReader<R> {
    inner: R,
    cipher: Cipher,
    frames: u64,
    frame: Vec<u8>,
    taken: usize,
}

impl<W: Write> FrameWriter<W> {
    pub(super) fn new(inner: W, cipher: Cipher) -> Self {
        Self { inner, cipher, frames: 0, pending: Vec::with_capacity(FRAME_BYTES) }
    }

    /// Pads the last frame and writes it.
    pub(super) fn finish(mut self) -> io::Result<()> {
        self.pending.resize(FRAME_BYTES, 0);
        self.seal()
    }

    fn seal(&mut self) -> io::Result<()> {
        let mut sealed = vec![0; FRAME_BYTES + TAG_BYTES];
        self.cipher.seal(Place(self.frames, 0), &self.pending, &mut sealed);
        self.frames += 1;
        self.pending.clear();
        self.inner.write_all(&sealed)
    }
}

impl<W: Write> Write for FrameWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == FRAME_BYTES {
            self.seal()?;
        }
        let count = bytes.len().min(FRAME_BYTES - self.pending.len());
        self.pending.extend(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<R: Read> FrameReader<R> {
    pub(super) fn new(inner: R, cipher: Cipher) -> Self {
        Self {
            inner,
            cipher,
            frames: 0,
            frame: vec![0; FRAME_BYTES + TAG_BYTES],
            taken: FRAME_BYTES,
        }
    }
}

/// A frame that is not authentic is [`ErrorKind::InvalidData`].
impl<R: Read> Read for FrameReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.taken == FRAME_BYTES {
            self.inner.read_exact(&mut self.frame)?;
            let opened = self.cipher.open(Place(self.frames, 0), &mut self.frame);
            opened.map_err(|forged| io::Error::new(ErrorKind::InvalidData, forged))?;
            (self.frames, self.taken) = (self.frames + 1, 0);
        }
        let count = (&self.frame[self.taken..FRAME_BYTES]).read(out)?;
        self.taken += count;
        Ok(count)
    }
}
