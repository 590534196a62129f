//! Reads a file through memory. A query reads thousands of scattered slots, and a system call
//! for each would take longer than all the rest of the query.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use memmap2::{MmapOptions, MmapRaw};

/// A view of a file that follows its length.
#[derive(Default)]
pub(crate) struct Mapping(Option<MmapRaw>);

impl Mapping {
    /// The present contents of `file`, which must be the same file at every call.
    pub(crate) fn contents(&mut self, file: &File) -> io::Result<&[u8]> {
        let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        let map = match self.0.take() {
            Some(map) if map.len() >= length => map,
            _ => {
                // Room to grow, since a new mapping faults every page in again.
                let map = MmapOptions::new().len(length + (64 << 20)).map_raw_read_only(file)?;
                #[cfg(unix)]
                map.advise(memmap2::Advice::Random)?;
                map
            }
        };
        let map = self.0.insert(map);
        // SAFETY: the mapping covers `length` bytes, the file had as many just now, and the
        // slice borrows the mapping. Another process can still change the file. Callers only
        // copy each byte out once, and the copy is authenticated, so a change yields a refused
        // reply. A truncation within one request yields SIGBUS: a crash, which a vault survives.
        Ok(unsafe { std::slice::from_raw_parts(map.as_ptr(), length) })
    }
}

/// Starts loading `bytes` into the cache.
#[inline]
pub(crate) fn prefetch(bytes: &[u8]) {
    for line in bytes.chunks(64) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64, and a prefetch never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
                line.as_ptr().cast(),
            );
        }
        #[cfg(not(target_arch = "x86_64"))]
        std::hint::black_box(line[0]);
    }
}
