//! LightRAG's API on this machine: for a vault here, or for one in a confidential service.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tokio::net::TcpListener;
use veilrag::parts::crypto::{Entropy, SystemEntropy};
use veilrag::readers::{self, ReadOptions};
use veilrag::{Error, Options, Vault, Zeroizing};
use veilrag_server::{
    Answering, Backend, Desk, Front, Gate, Keys, Parser, Quota, Router, vault_routes,
};
use veilrag_service::Pace;

use super::ingest::read_options;
use crate::arguments::ParserArguments;
use crate::failure::Failure;
use crate::secrets;
use crate::session::Session;

const API_KEY: &str = "VEILRAG_API_KEY";
const LEAST_PUBLIC_KEY_BYTES: usize = 16;

#[derive(Args)]
pub struct ServeArguments {
    #[command(flatten)]
    api: ApiArguments,
    /// Make a transaction every so many milliseconds, real or dummy, so that the store cannot tell
    /// when the vault is used
    #[arg(long, value_name = "MS", value_parser = pace)]
    pace: Option<Pace>,
}

#[derive(Args)]
pub struct ApiArguments {
    /// The address to answer on. The key goes in VEILRAG_API_KEY, or else one is made and printed
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9621", value_parser = address)]
    listen: SocketAddr,
    /// A name that clients may call the server by, beside localhost and its address (repeatable)
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// Serve this folder's files at /webui, such as LightRAG's web client
    #[arg(long, value_name = "DIR")]
    webui: Option<PathBuf>,
    /// Have a cross-encoder choose the chunks, unless a request has enable_rerank false
    #[arg(long)]
    rerank: bool,
    #[command(flatten)]
    parsers: ParserArguments,
}

/// An API that has its address and its key, and no vault yet.
pub struct Api {
    listener: TcpListener,
    gate: Gate,
    is_key_new: bool,
    reranks: bool,
    reading: ReadOptions,
}

pub fn run(session: &Session, arguments: ServeArguments) -> Result<(), Failure> {
    let runtime = tokio::runtime::Runtime::new()?;
    let api = runtime.block_on(arguments.api.bind(session))?;
    if api.reranks {
        session.options.reranker.load()?;
    }
    let (directory, pace) = (session.directory.clone(), arguments.pace.map(Pace::period));
    // A signal stops the server, which then lets its work finish.
    let (first, options) = session.open(|directory, options| {
        let vault = Vault::open_or_create(directory, options.clone())?;
        vault.check_query(&veilrag::Query::new("?")).or_else(|error| match error {
            Error::VectorsOnly => Ok(()),
            other => Err(other),
        })?;
        Ok((vault, Options { pace, interrupt: Arc::default(), ..options }))
    })?;
    first.close()?;
    let desk = Desk::new(move || Ok(Vault::open(&directory, options.clone())?), Quota::default());
    desk.open()?;
    if pace.is_some() {
        desk.keep_open();
    }
    runtime.block_on(api.serve(session, Arc::new(desk.clone()), vault_routes(desk.clone())))?;
    Ok(desk.retire()?)
}

impl ApiArguments {
    pub async fn bind(self, session: &Session) -> Result<Api, Failure> {
        let given =
            secrets::from_environment(API_KEY).map(|key| Zeroizing::new(key.trim().to_owned()));
        let given = given.filter(|key| !key.is_empty());
        if !self.listen.ip().is_loopback() {
            if given.as_ref().is_some_and(|key| key.len() < LEAST_PUBLIC_KEY_BYTES) {
                let fault =
                    format!("{API_KEY} is short enough to guess; use `openssl rand -hex 32`");
                return Err(Failure::Usage(fault));
            }
            session.warn(
                "Other machines can reach this, and it has no TLS; put a proxy with TLS before it.",
            );
        }
        if let Some(folder) = self.webui.as_ref().filter(|it| !it.join("index.html").is_file()) {
            return Err(Failure::Usage(format!(
                "{} has no index.html; check --webui",
                folder.display()
            )));
        }
        let is_key_new = given.is_none();
        let key = given.unwrap_or_else(|| SystemEntropy.secret().reveal());
        let reading = read_options(session, &self.parsers)?;
        Ok(Api {
            reading: ReadOptions { on_progress: None, interrupt: Arc::default(), ..reading },
            listener: veilrag_server::bind(self.listen).await?,
            gate: Gate {
                key,
                guests: Keys::of(&session.directory),
                hosts: self.hosts,
                webui: self.webui,
            },
            is_key_new,
            reranks: self.rerank,
        })
    }
}

impl Api {
    /// Answers until a signal.
    pub async fn serve(
        self,
        session: &Session,
        backend: Arc<dyn Backend>,
        vault: Router,
    ) -> Result<(), Failure> {
        let Self { listener, gate, is_key_new, reranks, reading } = self;
        let read =
            Box::new(move |name: &str, bytes: &[u8]| readers::read_upload(name, bytes, &reading));
        let parser = Some(Parser { extensions: readers::extensions().collect(), read });
        let front =
            Front { backend, answering: Answering::new(session.options.clone(), reranks), parser };
        let stop = veilrag_server::signalled()?;
        if is_key_new {
            session.print(&format!("{API_KEY}={}\n", *gate.key))?;
        }
        session.warn(&format!("Listening on http://{}", listener.local_addr()?));
        veilrag_server::serve(listener, gate.around(front.before(vault)), stop).await;
        session.warn("Finishing what is queued. Ctrl-C again drops it.");
        Ok(())
    }
}

pub fn pace(text: &str) -> Result<Pace, &'static str> {
    text.parse().unwrap_or(0).try_into()
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().or(Err("write it like 127.0.0.1:9621"))
}
