//! One client's connection, and the faults that strike it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::{Fault, Hold, Shared};

const PACKET_BYTES: usize = 64 << 10;

struct Connection<'a> {
    shared: &'a Shared,
    client: &'a TcpStream,
    server: TcpStream,
    has_replied: AtomicBool,
    is_holding: AtomicBool,
    /// How much more of the server's may pass.
    reply_room: AtomicUsize,
}

pub(crate) fn relay(client: &TcpStream, shared: &Shared) -> io::Result<()> {
    let server = TcpStream::connect(shared.server)?;
    let (has_replied, is_holding, reply_room) = (true.into(), false.into(), usize::MAX.into());
    let connection = Connection { shared, client, server, has_replied, is_holding, reply_room };
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = (connection.carry_replies(), client.shutdown(Shutdown::Both));
            if connection.is_holding.load(SeqCst) {
                shared.set_hold(Hold::Answered);
            }
        });
        if let Ok(Some(request)) = connection.carry_requests() {
            shared.await_hold(Hold::Released);
            connection.is_holding.store(true, SeqCst);
            return (&connection.server).write_all(&request);
        }
        connection.server.shutdown(Shutdown::Both)
    })
}

impl Connection<'_> {
    /// Returns a request that is to be held.
    fn carry_requests(&self) -> io::Result<Option<Vec<u8>>> {
        let (mut client, mut outlet) = (self.client, self.shared.lines[0].to(&self.server)?);
        let (mut buffer, mut request) = (vec![0; PACKET_BYTES], None);
        while let length @ 1.. = client.read(&mut buffer)? {
            let packet = &buffer[..length];
            let fault = {
                let (mut state, is_new) =
                    (self.shared.state(), self.has_replied.swap(false, SeqCst));
                request = Some(state.note_sent(request.filter(|_| !is_new), packet));
                if is_new { state.fault_for(packet) } else { None }
            };
            match fault {
                None => {}
                Some(Fault::CutReply(bytes)) => self.reply_room.store(bytes, SeqCst),
                Some(Fault::DropRequest) => break,
                Some(Fault::Hold) => {
                    let mut held = packet.to_vec();
                    self.reply_room.store(0, SeqCst);
                    let _ = client.read_to_end(&mut held);
                    return Ok(Some(held));
                }
                Some(Fault::Forge(start, again)) => {
                    client.write_all(&start)?;
                    while !again.is_empty() {
                        client.write_all(&again)?;
                        self.shared.state().traffic.received += again.len() as u64;
                    }
                    // Closing on unread bytes would reset the connection, and lose the reply.
                    client.shutdown(Shutdown::Write)?;
                    io::copy(&mut client, &mut io::sink())?;
                    break;
                }
            }
            outlet.send(packet)?;
        }
        Ok(None)
    }

    fn carry_replies(&self) -> io::Result<()> {
        let (mut server, mut outlet) = (&self.server, self.shared.lines[1].to(self.client)?);
        let mut buffer = vec![0; PACKET_BYTES];
        while let length @ 1.. = server.read(&mut buffer)? {
            let room = self.reply_room.update(SeqCst, SeqCst, |room| room.saturating_sub(length));
            self.has_replied.store(true, SeqCst);
            self.shared.state().traffic.received += length.min(room) as u64;
            outlet.send(&buffer[..length.min(room)])?;
            if length >= room {
                break;
            }
        }
        Ok(())
    }
}
