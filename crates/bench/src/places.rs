//! The stores that the benchmark can put a vault in.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use tempfile::TempDir;
use veilrag::parts::store::MemoryStore;
use veilrag::{ConnectOptions, Options, Token, Vault};
use veilrag_relay::{Link, Relay};

use crate::{Arguments, Failure, ours};

pub const TOKEN: &str = "benchmark";
pub const FAR: Link =
    Link { round_trip: Duration::from_millis(80), bits_per_second: Some(400_000_000) };

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    Memory,
    Directory,
    /// veilrag-store on a folder, over loopback
    Server,
    /// The same, at a round trip of 80 ms and 400 Mbit/s
    Far,
    /// The one in VEILRAG_TEST_POSTGRES
    Postgres,
    /// The one in VEILRAG_TEST_S3
    S3,
}

/// A new vault of a bundle, in one kind of store.
pub struct Place {
    pub url: String,
    /// The same store, with no distance added.
    pub direct_url: String,
    pub options: Options,
    pub server: Option<Server>,
    relay: Option<Relay>,
    folder: TempDir,
}

/// veilrag-store, on loopback.
pub struct Server {
    pub process: Child,
    pub url: String,
}

pub fn connect_options() -> ConnectOptions {
    ConnectOptions { token: Some(Token::new(TOKEN)), ..Default::default() }
}

impl Place {
    pub fn new(kind: Kind, arguments: &Arguments) -> Result<Self, Failure> {
        let (folder, bundle) = (tempfile::tempdir()?, &arguments.bundle);
        let url = folder.path().join("data").display().to_string();
        let options = Options { connect: connect_options(), ..Default::default() };
        let mut place =
            Self { url, direct_url: String::new(), options, server: None, relay: None, folder };
        let service = |name| std::env::var(name).map_err(|_| "run this by scripts/with-services");
        match kind {
            Kind::Memory => {
                let memory = Arc::new(MemoryStore::default());
                place.options.wrap_store = Some(Arc::new(move |_| memory.clone()));
            }
            Kind::Directory => {}
            Kind::Server | Kind::Far => {
                place.url = place.server.insert(Server::start(place.url.as_ref())?).url.clone();
            }
            Kind::Postgres => place.url = service("VEILRAG_TEST_POSTGRES")?,
            Kind::S3 => place.url = service("VEILRAG_TEST_S3")?,
        }
        place.direct_url.clone_from(&place.url);
        let settings = arguments.settings();
        Vault::create(&place.vault(), Some(&place.url), settings, place.options.clone())?
            .close()?;
        if kind == Kind::Memory {
            ours::import(bundle, &place.vault(), place.options.clone())?;
        } else {
            ours::import_apart(bundle, &place.vault())?;
        }
        if kind == Kind::Far {
            let (relay, url) = Relay::in_front_of(&place.url, FAR)?;
            (place.relay, place.url) = (Some(relay), url);
        }
        Ok(place)
    }

    pub fn open(&self) -> Result<Vault, Failure> {
        self.open_at(&self.url, self.options.clone())
    }

    pub fn open_at(&self, url: &str, options: Options) -> Result<Vault, Failure> {
        open_at(&self.vault(), url, options)
    }

    fn vault(&self) -> PathBuf {
        self.folder.path().join("vault")
    }
}

/// The store stays the same, so the vault in `folder` need not learn or verify a new address.
pub fn open_at(folder: &Path, url: &str, options: Options) -> Result<Vault, Failure> {
    let store = url.parse::<veilrag::Location>()?.open(&options.connect)?;
    let wrap = options.wrap_store.clone();
    let there = move |_| wrap.as_ref().map_or(store.clone(), |wrap| wrap(store.clone()));
    Ok(Vault::open(folder, Options { wrap_store: Some(Arc::new(there)), ..options })?)
}

impl Server {
    pub fn start(folder: &Path) -> Result<Self, Failure> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("veilrag-store"));
        command.arg("--dir").arg(folder).args(["--listen", "127.0.0.1:0"]);
        command.env("VEILRAG_STORE_TOKEN", TOKEN).stderr(Stdio::piped());
        let process = command.spawn().map_err(|_| "build veilrag-store first")?;
        let mut server = Self { process, url: String::new() };
        let log = server.process.stderr.as_mut().ok_or("the server has no log")?;
        let line = BufReader::new(log).lines().next().ok_or("the server did not start")??;
        line.rsplit_once(" at ").ok_or(&*line)?.1.clone_into(&mut server.url);
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
