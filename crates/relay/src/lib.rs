//! A TCP relay on loopback that counts, delays and breaks what passes, for tests and benchmarks.
//!
//! It knows no protocol. A *request* is all that a client sends between two replies. A [`Mock`]
//! stands in for a server that tests cannot have.

#![forbid(unsafe_code)]

mod connection;
mod line;
mod mock;

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use line::Line;
pub use line::Link;
pub use mock::{Asked, Mock};

/// How much of each request is kept, unless the relay is recording.
const HEAD_BYTES: usize = 16;

/// Stands in front of one server until it is dropped.
pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
}

/// What becomes of one request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The connection closes, and the server sees nothing.
    DropRequest,
    /// The server carries it out, and the connection closes after so many bytes of the reply.
    CutReply(usize),
    /// Nothing comes back. The request is kept until [`Relay::deliver_held`].
    Hold,
    /// The relay answers with these bytes, and then with the second ones for ever.
    Forge(Vec<u8>, Vec<u8>),
}

/// What has passed.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// From clients, in bytes.
    pub sent: u64,
    /// To clients, in bytes.
    pub received: u64,
    /// The start of each request, or with [`Relay::record`] all of it.
    pub requests: Vec<Vec<u8>>,
}

struct Shared {
    server: SocketAddr,
    /// Towards the server, and back.
    lines: [Line; 2],
    state: Mutex<State>,
    hold_changed: Condvar,
}

#[derive(Default)]
struct State {
    traffic: Traffic,
    is_recording: bool,
    is_closed: bool,
    faults: VecDeque<(&'static str, Fault)>,
    hold: Hold,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Hold {
    #[default]
    Kept,
    Released,
    Answered,
}

impl Relay {
    /// Relays to `server`, which must be on loopback, over `link`.
    pub fn start(server: SocketAddr, link: Link) -> io::Result<Self> {
        if !server.ip().is_loopback() {
            return Err(io::Error::other("the relay is for servers on this machine"));
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, lines) = (listener.local_addr()?, [Line::new(link), Line::new(link)]);
        let shared = Arc::new(Shared {
            server,
            lines,
            state: Mutex::default(),
            hold_changed: Condvar::new(),
        });
        let own = shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !own.state().is_closed) {
                let own = own.clone();
                thread::spawn(move || connection::relay(&client, &own));
            }
        });
        Ok(Self { address, shared })
    }

    /// A relay to the first `127.0.0.1:PORT` in `url`, and `url` with the relay's port there.
    pub fn in_front_of(url: &str, link: Link) -> io::Result<(Self, String)> {
        let absent = || io::Error::other("the URL must have 127.0.0.1 and a port");
        let (before, rest) = url.split_once("127.0.0.1:").ok_or_else(absent)?;
        let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let port = rest[..rest.len() - after.len()].parse().map_err(|_| absent())?;
        let relay = Self::start((Ipv4Addr::LOCALHOST, port).into(), link)?;
        let url = format!("{before}{}{after}", relay.address);
        Ok((relay, url))
    }

    /// Queues `fault` for the next request whose first packet has `words`.
    pub fn strike(&self, words: &'static str, fault: Fault) {
        self.shared.state().faults.push_back((words, fault));
    }

    /// How many faults have not struck yet. It forgets them.
    pub fn take_unstruck(&self) -> usize {
        std::mem::take(&mut self.shared.state().faults).len()
    }

    /// Keeps whole requests from now on.
    pub fn record(&self) {
        self.shared.state().is_recording = true;
    }

    /// All that has passed since the last call.
    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.shared.state().traffic)
    }

    /// Sends a held request on, once its client has given up, and waits for the server's reply.
    pub fn deliver_held(&self) {
        self.shared.set_hold(Hold::Released);
        self.shared.await_hold(Hold::Answered);
        self.shared.set_hold(Hold::Kept);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.state().is_closed = true;
        // This wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_hold(&self, hold: Hold) {
        self.state().hold = hold;
        self.hold_changed.notify_all();
    }

    fn await_hold(&self, hold: Hold) {
        drop(self.hold_changed.wait_while(self.state(), |state| state.hold != hold));
    }
}

impl State {
    /// Counts a packet from a client. `request` is its place, unless it starts one.
    fn note_sent(&mut self, request: Option<usize>, packet: &[u8]) -> usize {
        let requests = &mut self.traffic.requests;
        let index = request.filter(|&index| index < requests.len()).unwrap_or_else(|| {
            requests.push(Vec::new());
            requests.len() - 1
        });
        let room = if self.is_recording { usize::MAX } else { HEAD_BYTES };
        let room = room.saturating_sub(requests[index].len());
        requests[index].extend(&packet[..packet.len().min(room)]);
        self.traffic.sent += packet.len() as u64;
        index
    }

    fn fault_for(&mut self, packet: &[u8]) -> Option<Fault> {
        let is_due = |(words, _): &mut (&str, _)| {
            packet.windows(words.len()).any(|window| window == words.as_bytes())
        };
        self.faults.pop_front_if(is_due).map(|(_, fault)| fault)
    }
}
