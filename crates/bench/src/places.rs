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

use crate::{Failure, ours};

pub const TOKEN: &str = "benchmark";
const FAR: Link =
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
    pub options: Options,
    pub server: Option<Child>,
    relay: Option<Relay>,
    folder: TempDir,
}

impl Place {
    pub fn new(kind: Kind, bundle: &Path) -> Result<Self, Failure> {
        let folder = tempfile::tempdir()?;
        let connect = ConnectOptions { token: Some(Token::new(TOKEN)), ..Default::default() };
        let (url, options) = (
            folder.path().join("data").display().to_string(),
            Options { connect, ..Default::default() },
        );
        let mut place = Self { url, options, server: None, relay: None, folder };
        let service = |name| std::env::var(name).map_err(|_| "run this by scripts/with-services");
        match kind {
            Kind::Memory => {
                let memory = Arc::new(MemoryStore::default());
                place.options.wrap_store = Some(Arc::new(move |_| memory.clone()));
            }
            Kind::Directory => {}
            Kind::Server | Kind::Far => place.serve()?,
            Kind::Postgres => place.url = service("VEILRAG_TEST_POSTGRES")?,
            Kind::S3 => place.url = service("VEILRAG_TEST_S3")?,
        }
        let settings = veilrag::Settings::default();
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

    /// The store stays the same, so the vault need not learn or verify a new address.
    pub fn open_at(&self, url: &str, options: Options) -> Result<Vault, Failure> {
        let store = url.parse::<veilrag::Location>()?.open(&options.connect)?;
        let wrap = options.wrap_store.clone();
        let there = move |_| wrap.as_ref().map_or(store.clone(), |wrap| wrap(store.clone()));
        Ok(Vault::open(&self.vault(), Options { wrap_store: Some(Arc::new(there)), ..options })?)
    }

    fn vault(&self) -> PathBuf {
        self.folder.path().join("vault")
    }

    fn serve(&mut self) -> Result<(), Failure> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("veilrag-store"));
        command
            .args(["--dir", &self.url, "--listen", "127.0.0.1:0"])
            .env("VEILRAG_STORE_TOKEN", TOKEN);
        let server =
            command.stderr(Stdio::piped()).spawn().map_err(|_| "build veilrag-store first")?;
        let log = self.server.insert(server).stderr.as_mut().ok_or("the server has no log")?;
        let line = BufReader::new(log).lines().next().ok_or("the server did not start")??;
        line.rsplit_once(" at ").ok_or(&*line)?.1.clone_into(&mut self.url);
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let _ = self.server.as_mut().map(|server| server.kill().and_then(|()| server.wait()));
    }
}
