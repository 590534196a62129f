//! The `veilrag-store` command. It reads arguments and starts the server.

use std::error::Error;
use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use veilrag_store::server::{Allowance, Config, Server, issue_token};
use veilrag_store::{ConnectOptions, Location, MemoryStore, Store, TOKEN_VARIABLE, Token};

/// Clients do the waiting, so the server soon tells them of its own store's outage.
const PATIENCE: Duration = Duration::from_secs(2);

/// Holds veilrag vaults' ciphertext, which it cannot read. Clients show the token that is in
/// VEILRAG_STORE_TOKEN, or one from --tokens.
#[derive(Parser)]
#[command(name = "veilrag-store", version)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    data: Data,
    /// The address to listen on. Off loopback it needs TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7450", value_parser = address)]
    listen: SocketAddr,
    /// A PEM file with the server's certificate, and then any that vouch for it
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// A PEM file with that certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A file of named tokens, each with vaults of its own. It is read again when it changes
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
    /// Let other machines read /metrics, which shows each token's name and use
    #[arg(long)]
    public_metrics: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Data {
    /// The folder for the data
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Or a postgres://, s3://, gs:// or az:// URL
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Or nowhere but memory, for a trial: all is lost when the server stops
    #[arg(long)]
    volatile: bool,
}

#[derive(Args)]
struct Limits {
    /// The most that a token may store, such as 50GB [default: no limit]
    #[arg(long, value_name = "SIZE")]
    quota: Option<ByteSize>,
    /// The most requests a second from a token [default: 2000]
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
}

#[derive(Subcommand)]
enum Command {
    /// Print a new token for NAME, in place of any that it had
    Token {
        /// Whose it is, in a-z, 0-9 and hyphens
        name: String,
        /// The file of tokens, which is made if it is missing
        #[arg(long, value_name = "FILE")]
        tokens: PathBuf,
        /// Make the name's second token, which may only read: for the readers of a snapshot
        #[arg(long)]
        read_only: bool,
        #[command(flatten)]
        limits: Limits,
    },
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    if let Some(Command::Token { name, tokens, read_only, limits }) = arguments.command {
        let token = issue_token(&tokens, &name, Allowance { read_only, ..limits.into() })?;
        return Ok(writeln!(std::io::stdout(), "{}", token.expose())?);
    }
    let (store, place) = open(&arguments)?;
    let config = Config {
        store,
        listen: arguments.listen,
        tls: arguments.tls_cert.zip(arguments.tls_key),
        token: Token::from_environment(TOKEN_VARIABLE),
        tokens_file: arguments.tokens,
        allowance: arguments.limits.into(),
        public_metrics: arguments.public_metrics,
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        let (mut interrupt, mut end) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let server = Server::bind(config).await?;
        eprintln!("Serving {place} at {}", server.url());
        server
            .run(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = end.recv() => {} }
            })
            .await;
        Ok(())
    })
}

fn open(arguments: &Arguments) -> Result<(Arc<dyn Store>, String), Box<dyn Error>> {
    let location = match &arguments.data {
        Data { dir: Some(dir), .. } if dir.to_string_lossy().contains("://") => {
            return Err("--dir takes a folder; give a URL with --store".into());
        }
        Data { dir: Some(dir), .. } => Location::in_folder(dir),
        Data { store: Some(url), .. } => url.parse()?,
        _ => return Ok((Arc::new(MemoryStore::default()), "memory".to_owned())),
    };
    if location.is_server() {
        return Err("the data cannot lie in another server; point veilrag at that one".into());
    }
    let store = location.create(&ConnectOptions { patience: PATIENCE, ..Default::default() })?;
    let served = location.folder().and_then(|folder| folder.canonicalize().ok());
    let is_served = |file: &&PathBuf| {
        served.is_some()
            && file.canonicalize().ok().as_deref().and_then(Path::parent) == served.as_deref()
    };
    if let Some(file) = arguments.tokens.iter().chain(&arguments.tls_key).find(is_served) {
        return Err(
            format!("{} lies among the data that is served; move it", file.display()).into()
        );
    }
    Ok((store, location.to_string()))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().ok();
    let address = addresses.and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    address.ok_or("give a host and a port, such as 127.0.0.1:7450")
}

impl From<Limits> for Allowance {
    fn from(Limits { quota, rate }: Limits) -> Self {
        Self { quota, rate, read_only: false }
    }
}
