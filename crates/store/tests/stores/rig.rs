//! Each back end, empty and to itself, with a relay in front if it is remote.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use veilrag_relay::{Link, Relay};
use veilrag_store::{Area, ConnectOptions, Error, Location, MemoryStore, Put, Store, Token};

pub const TOKEN: &str = "correct-horse-battery-staple";

pub struct Rig {
    pub store: Arc<dyn Store>,
    pub remote: Option<Remote>,
    _server: Option<ServerProcess>,
    _folder: Option<TempDir>,
}

pub struct Remote {
    pub url: String,
    pub relay: Relay,
    pub protocol: Protocol,
    pub credential: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Server,
    Postgres,
    S3,
}

/// The real command. Dropping it kills it.
pub struct ServerProcess {
    pub url: String,
    child: Child,
    log: BufReader<ChildStderr>,
}

impl Rig {
    pub fn in_memory() -> Self {
        Self { store: Arc::new(MemoryStore::default()), remote: None, _server: None, _folder: None }
    }

    pub fn in_a_folder() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Location::in_folder(&folder.path().join("store")).create(&options()).unwrap();
        Self { store, _folder: Some(folder), ..Self::in_memory() }
    }

    pub fn on_a_server() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let rig = Self::served(&["--dir", folder.path().to_str().unwrap()]);
        Self { _folder: Some(folder), ..rig }
    }

    pub fn on_a_server_over_memory() -> Self {
        Self::served(&["--volatile"])
    }

    fn served(arguments: &[&str]) -> Self {
        let server = ServerProcess::start(arguments);
        let rig = Self::relayed(&server.url, Protocol::Server, TOKEN);
        Self { _server: Some(server), ..rig }
    }

    fn relayed(url: &str, protocol: Protocol, credential: &str) -> Self {
        let (relay, url) = Relay::in_front_of(url, Link::default()).unwrap();
        let store = url.parse::<Location>().unwrap().create(&options()).unwrap();
        let remote = Some(Remote { url, relay, protocol, credential: credential.to_owned() });
        Self { store, remote, ..Self::in_memory() }
    }

    pub fn remote(&self) -> &Remote {
        self.remote.as_ref().unwrap()
    }

    /// A second client, which has had an answer.
    pub fn connect(&self, options: &ConnectOptions) -> Arc<dyn Store> {
        self.remote().url.parse::<Location>().unwrap().create(options).unwrap()
    }
}

impl Rig {
    pub fn in_postgres() -> Self {
        let url = crate::postgres::new_schema();
        let password = url.split(['@', ':']).nth(2).unwrap();
        Self::relayed(&url, Protocol::Postgres, password)
    }

    pub fn in_s3() -> Self {
        let url = crate::objects::new_folder();
        Self::relayed(&url, Protocol::S3, url.rsplit('=').next().unwrap())
    }

    pub fn on_a_server_over_postgres() -> Self {
        Self::served(&["--store", &crate::postgres::new_schema()])
    }

    pub fn on_a_server_over_s3() -> Self {
        Self::served(&["--store", &crate::objects::new_folder()])
    }
}

impl ServerProcess {
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_at("127.0.0.1:0", arguments)
    }

    pub fn start_at(address: &str, arguments: &[&str]) -> Self {
        let mut command = command(arguments);
        let mut child = command.args(["--listen", address]).stderr(Stdio::piped()).spawn().unwrap();
        let (mut log, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        assert!(line.starts_with("Serving"), "{line}");
        Self { url: line.split_whitespace().last().unwrap().to_owned(), child, log }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn client(&self, options: &ConnectOptions) -> Arc<dyn Store> {
        self.url.parse::<Location>().unwrap().open(options).unwrap()
    }

    pub fn await_line(&mut self, words: &str) {
        assert!(self.log.by_ref().lines().any(|line| line.unwrap().contains(words)));
    }

    /// Kills it, and gives the rest of its log.
    pub fn kill(mut self) -> String {
        self.child.kill().unwrap();
        std::io::read_to_string(&mut self.log).unwrap()
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_veilrag-store"));
    command.args(arguments).env_clear().env("VEILRAG_STORE_TOKEN", TOKEN);
    command
}

pub fn options() -> ConnectOptions {
    ConnectOptions { token: Some(Token::new(TOKEN)), authorities: None, ..Default::default() }
}

/// It gives up at the first failure.
pub fn impatient() -> ConnectOptions {
    ConnectOptions { patience: Duration::ZERO, ..options() }
}

pub fn area(name: &str) -> Area {
    Area { name: name.to_owned(), slot_bytes: 2, cell_slots: 2 }
}

/// Fills cell 0 of `name` with one byte.
pub fn fill(store: &dyn Store, name: &str, byte: u8, version: u64) -> Result<(), Error> {
    store.write(&[Put { area: &area(name), cells: &[0], bytes: &[byte; 4] }], version)
}

/// The byte that [`fill`] wrote.
pub fn filling(store: &dyn Store, name: &str) -> Result<u8, Error> {
    Ok(store.read(&area(name), &[0])?[0])
}

#[track_caller]
pub fn assert_says<T>(outcome: Result<T, impl ToString>, words: &str) {
    let message = outcome.err().expect("it should have failed").to_string();
    assert!(message.contains(words), "{message}");
}

pub fn service(variable: &str) -> (String, String) {
    use std::hash::{BuildHasher, RandomState};
    let url = std::env::var(variable).expect("scripts/with-services sets this");
    (url, format!("t{:x}", RandomState::new().hash_one(())))
}
