//! One direction of a slow link.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

const BUFFERED: Duration = Duration::from_millis(4);

/// A network path. The default adds nothing. It models neither handshakes, slow start nor loss.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    /// The time there and back.
    pub round_trip: Duration,
    /// In each direction, shared by all connections.
    pub bits_per_second: Option<u64>,
}

pub(crate) struct Line {
    link: Link,
    free_at: Mutex<Instant>,
}

/// One connection's packets on a line.
pub(crate) struct Outlet<'a> {
    line: &'a Line,
    socket: &'a TcpStream,
    queue: Option<Sender<(Instant, Vec<u8>)>>,
}

impl Line {
    pub(crate) fn new(link: Link) -> Self {
        Self { link, free_at: Mutex::new(Instant::now()) }
    }

    pub(crate) fn to<'a>(&'a self, socket: &'a TcpStream) -> io::Result<Outlet<'a>> {
        socket.set_nodelay(true)?;
        if self.link.round_trip.is_zero() && self.link.bits_per_second.is_none() {
            return Ok(Outlet { line: self, socket, queue: None });
        }
        let ((queue, packets), mut own) = (channel::<(Instant, Vec<u8>)>(), socket.try_clone()?);
        thread::spawn(move || {
            let _ = packets.iter().try_for_each(|(due, packet)| {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                own.write_all(&packet)
            });
            own.shutdown(Shutdown::Both)
        });
        Ok(Outlet { line: self, socket, queue: Some(queue) })
    }

    /// Takes a turn on the line. A sender may run only a little ahead, so connections share it.
    fn arrival(&self, bytes: usize) -> Instant {
        let seconds =
            self.link.bits_per_second.map_or(0.0, |rate| 8.0 * bytes as f64 / rate as f64);
        let mut free_at = self.free_at.lock().unwrap_or_else(PoisonError::into_inner);
        *free_at = free_at.max(Instant::now()) + Duration::from_secs_f64(seconds);
        let sent_at = *free_at;
        drop(free_at);
        thread::sleep(sent_at.saturating_duration_since(Instant::now() + BUFFERED));
        sent_at + self.link.round_trip / 2
    }
}

impl Outlet<'_> {
    pub(crate) fn send(&mut self, packet: &[u8]) -> io::Result<()> {
        match &self.queue {
            None => self.socket.write_all(packet),
            Some(queue) => queue
                .send((self.line.arrival(packet.len()), packet.to_vec()))
                .map_err(io::Error::other),
        }
    }
}
