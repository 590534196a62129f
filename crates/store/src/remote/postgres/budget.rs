//! Caps what a server can make the driver read. The driver alone would buffer any message of up
//! to 2 GiB, and any number of rows.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// For a handshake, a row's description, notices and errors.
const SPARE_BYTES: usize = 256 << 10;

/// How much a connection may still read.
#[derive(Clone)]
pub(super) struct Budget(Arc<AtomicUsize>);

pub(super) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Socket for S {}

/// A socket that fails once its budget is spent.
pub(super) struct Budgeted(pub(super) Box<dyn Socket>, pub(super) Budget);

impl Budget {
    pub(super) fn new() -> Self {
        Self(Arc::new(SPARE_BYTES.into()))
    }

    /// Allows the next reply `bytes`, and what TLS adds to them.
    pub(super) fn allow(&self, bytes: usize) {
        self.0.store(bytes + bytes / 16 + SPARE_BYTES, Ordering::Relaxed);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }
}

impl AsyncRead for Budgeted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.1.is_spent() {
            return Poll::Ready(Err(io::ErrorKind::FileTooLarge.into()));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        let read = buffer.filled().len() - before;
        self.1.0.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(read));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Budgeted {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
