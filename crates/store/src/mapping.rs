//! Reads a file through memory. A query reads thousands of scattered slots, and a system call
//! for each would take longer than all the rest of the query.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use memmap2::{Advice, MmapOptions, MmapRaw};

/// How many of a request's slots are looked up, to learn whether the file is in memory.
const SAMPLED_SLOTS: usize = 24;
/// After this many requests that had to wait for the disk, more are likely to follow.
const COLD_REQUESTS: u32 = 6;
/// The system reads ahead no more than about this much for one hint.
const HINT_BYTES: usize = 128 << 10;

/// A view of a file that follows its length.
#[derive(Default)]
pub(crate) struct Mapping {
    map: Option<Arc<MmapRaw>>,
    cold_requests: u32,
    warming: Option<JoinHandle<()>>,
}

impl Mapping {
    /// The present contents of `file`, which must be the same file at every call, for a reader
    /// that will want `size` bytes at each of `offsets`.
    pub(crate) fn contents(
        &mut self,
        file: &File,
        offsets: &[usize],
        size: usize,
    ) -> io::Result<&[u8]> {
        let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        let map = match self.map.take() {
            Some(map) if map.len() >= length => map,
            _ => {
                // Room to grow, since a new mapping faults every page in again.
                let map = MmapOptions::new().len(length + (64 << 20)).map_raw_read_only(file)?;
                map.advise(Advice::Random)?;
                Arc::new(map)
            }
        };
        let stride = offsets.len() / SAMPLED_SLOTS + 1;
        let mut offsets = offsets.iter().filter(|&&offset| offset + size <= length);
        if !offsets.clone().step_by(stride).all(|&offset| is_in_memory(&map, offset)) {
            // Asked for together, the disk fetches them together, and not one fault at a time.
            offsets.try_for_each(|&at| map.advise_range(Advice::WillNeed, at, size))?;
            self.note_cold(&map, length);
        }
        let map = self.map.insert(map);
        // SAFETY: the mapping covers `length` bytes, the file had as many just now, and the
        // slice borrows the mapping. Another process can still change the file. Callers only
        // copy each byte out once, and the copy is authenticated, so a change yields a refused
        // reply. A truncation within one request yields SIGBUS: a crash, which a vault survives.
        Ok(unsafe { std::slice::from_raw_parts(map.as_ptr(), length) })
    }

    /// Reading a file in order is many times faster than reading it slot by slot. So a session
    /// that keeps finding it on disk has all of it read in the background, if memory is free.
    fn note_cold(&mut self, map: &Arc<MmapRaw>, length: usize) {
        if self.warming.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return;
        }
        self.cold_requests += 1;
        if self.cold_requests >= COLD_REQUESTS && length <= free_memory() / 2 {
            let map = Arc::downgrade(map);
            (self.cold_requests, self.warming) =
                (0, Some(std::thread::spawn(move || warm(&map, length))));
        }
    }
}

/// Has the system start writing the file's changed pages, so that a later sync waits for less.
/// It promises nothing, and the sync reports any failure.
pub(crate) fn start_writeback(file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes no pointer, and the descriptor stays open throughout.
    unsafe {
        libc::sync_file_range(
            std::os::fd::AsRawFd::as_raw_fd(file),
            0,
            0,
            libc::SYNC_FILE_RANGE_WRITE,
        );
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

/// Stops early once the mapping is dropped.
fn warm(map: &Weak<MmapRaw>, length: usize) {
    for offset in (0..length).step_by(HINT_BYTES) {
        let size = HINT_BYTES.min(length - offset);
        if map.upgrade().is_none_or(|map| map.advise_range(Advice::WillNeed, offset, size).is_err())
        {
            return;
        }
    }
}

fn is_in_memory(map: &MmapRaw, offset: usize) -> bool {
    let page =
        map.as_mut_ptr().wrapping_add(offset - offset % system_value(libc::_SC_PAGESIZE).max(1));
    let mut state = 0u8;
    // SAFETY: one byte from the start of a page is one page, whose state takes the one byte given.
    let failed = unsafe { libc::mincore(page.cast(), 1, (&raw mut state).cast()) } != 0;
    failed || state & 1 == 1
}

fn free_memory() -> usize {
    #[cfg(target_os = "linux")]
    return system_value(libc::_SC_AVPHYS_PAGES).saturating_mul(system_value(libc::_SC_PAGESIZE));
    #[cfg(not(target_os = "linux"))]
    return 0;
}

fn system_value(name: libc::c_int) -> usize {
    // SAFETY: it takes no pointer, and answers -1 to a name that it does not know.
    usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0)
}

/// Starts loading `bytes` into the processor's cache.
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
