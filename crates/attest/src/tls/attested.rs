//! The proof that a stream ends inside an accepted VM.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{Claims, Measurement, Product, Verified};

/// A stream whose other end passed every check. Only [`Verifier::connect`](crate::Verifier::connect)
/// makes one, so code that sends a secret should ask for this type.
#[derive(Debug)]
pub struct Attested<S> {
    stream: S,
    verified: Verified,
    claims: Claims,
}

impl<S> Attested<S> {
    pub(super) fn new(stream: S, verified: Verified, claims: Claims) -> Self {
        Self { stream, verified, claims }
    }

    /// What the other end was launched from.
    pub fn measurement(&self) -> Measurement {
        self.verified.measurement
    }

    /// The generation of its processor.
    pub fn product(&self) -> Product {
        self.verified.product
    }

    /// If so, the policy asked for the simulator and nothing is proven.
    pub fn is_simulated(&self) -> bool {
        self.verified.is_simulated
    }

    /// What it says of itself.
    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    /// All that its report says.
    pub fn report(&self) -> &Verified {
        &self.verified
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Attested<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Attested<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
