//! An HTTP server on loopback that answers as a test tells it to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

/// Serves until the process ends.
pub struct Mock {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Asked>>>,
}

/// One request.
#[derive(Clone, Debug)]
pub struct Asked {
    /// Its first line and its headers.
    pub head: String,
    /// Its body.
    pub body: String,
}

impl Mock {
    /// `answer` is given each request and how many came before it, and returns the reply's bytes.
    pub fn start(
        answer: impl Fn(&Asked, usize) -> String + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mock = Self { address: listener.local_addr()?, requests: Arc::default() };
        let requests = mock.requests.clone();
        let serve = Arc::new(move |mut stream: TcpStream| -> io::Result<()> {
            let asked = read(&stream)?;
            let mut requests = requests.lock().unwrap_or_else(PoisonError::into_inner);
            let earlier = requests.len();
            requests.push(asked.clone());
            drop(requests);
            stream.write_all(answer(&asked, earlier).as_bytes())
        });
        thread::spawn(move || {
            for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
                thread::spawn(move || serve(stream));
            }
        });
        Ok(mock)
    }

    /// A whole reply. `status` may go on with lines of headers.
    pub fn reply(status: &str, body: &str) -> String {
        let length = body.len();
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
    }

    /// Its URL, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// All that it has been asked.
    pub fn requests(&self) -> Vec<Asked> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn read(stream: &TcpStream) -> io::Result<Asked> {
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let lower = head.to_lowercase();
    let length = lower.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok(Asked { head, body })
}
