//! `veilrag-service`: the engine for many tenants, to run in an SEV-SNP confidential VM.

#![forbid(unsafe_code)]

use std::alloc::System;
use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use bytesize::ByteSize;
use clap::Parser;
use veilrag::parts::models::{LocalEmbedder, LocalReranker, LocalTagger, ModelSource, Precision};
use veilrag::{ConnectOptions, Embedder, Location, Model, Names, Options, RerankModel};
use veilrag_attest::danger::Simulator;
use veilrag_attest::{Claims, HexBytes, Measurement, Platform, SnpGuest};
use veilrag_service::host::{Config, Service};
use zeroizing_alloc::ZeroAlloc;

/// Secrets and plaintext pass through the buffers of TLS, HTTP and JSON libraries. This wipes them
/// all as they are freed.
#[global_allocator]
static ALLOCATOR: ZeroAlloc<System> = ZeroAlloc(System);

/// veilrag for many tenants, in an SEV-SNP confidential VM.
#[derive(Parser)]
#[command(name = "veilrag-service", version)]
struct Arguments {
    /// The folder of the sealed secret and the tenants' wrapped keys
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// Where the ciphertext goes: a folder or a URL, as for `veilrag init` [default: DIR/store]
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// The address to answer on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7460")]
    listen: SocketAddr,
    /// The SHA-256 of the token that may make tenants. With none, nobody can
    #[arg(long, value_name = "HEX")]
    enrol_token_sha256: Option<HexBytes<32>>,
    /// The most chunks, entities and relations that a new tenant may have
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    quota: usize,
    /// About the most that open vaults may take together
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    memory: ByteSize,
    /// A folder with the embedding model, in place of MiniLM
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// A folder with the model that finds names, in place of distilbert-NER
    #[arg(long, value_name = "DIR")]
    ner: Option<PathBuf>,
    /// A folder with the cross-encoder, in place of ms-marco-MiniLM
    #[arg(long, value_name = "DIR")]
    reranker: Option<PathBuf>,
    /// A folder with the VCEK and AMD's chain, if the host does not supply them
    #[arg(long, value_name = "DIR")]
    certificates: Option<PathBuf>,
    /// Forge reports with this measurement, and protect nothing. For tests only
    #[arg(long, value_name = "HEX", conflicts_with = "certificates")]
    danger_simulate: Option<Measurement>,
    /// Which chip to simulate
    #[arg(long, value_name = "NAME", default_value = "chip", requires = "danger_simulate")]
    simulated_chip: String,
}

fn main() -> ExitCode {
    run(Arguments::parse()).map_or_else(
        |cause| {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let platform: Arc<dyn Platform> = match arguments.danger_simulate {
        Some(measurement) => {
            Arc::new(Simulator::new(measurement, arguments.simulated_chip.as_bytes()))
        }
        None => Arc::new(SnpGuest::open(arguments.certificates.as_deref())?),
    };
    // The host has the console, and a panic's message could quote a tenant's text.
    std::panic::set_hook(Box::new(|panic| eprintln!("a fault at {:?}", panic.location())));
    let source = |folder: Option<PathBuf>| folder.map_or(ModelSource::Hub, ModelSource::Folder);
    let embedder = LocalEmbedder::load(&source(arguments.model), Precision::Int8)?;
    let tagger = LocalTagger::load(&source(arguments.ner), Precision::Int8)?;
    let reranker = LocalReranker::load(&source(arguments.reranker), Precision::Int8)?;
    let model = |role: &str, name: &str, hash: &str| -> Result<_, Box<dyn Error>> {
        Ok(veilrag_attest::Model {
            role: role.to_owned(),
            name: name.to_owned(),
            hash: hash.parse()?,
        })
    };
    let models = vec![
        model("embedder", &embedder.id().name, &embedder.id().fingerprint)?,
        model("ner", "", &tagger.fingerprint())?,
        model("reranker", "", &reranker.fingerprint())?,
    ];
    let default_store = || Ok(Location::in_folder(&arguments.dir.join("store")));
    let store: Location = arguments.store.as_deref().map_or_else(default_store, str::parse)?;
    let (model, names) = (Model::Custom(Arc::new(embedder)), Names::Custom(Arc::new(tagger)));
    let reranker = RerankModel::custom(Arc::new(reranker));
    let service = Service::new(Config {
        platform,
        claims: Claims::new(veilrag::parts::vault::scheme(), models)?,
        store: store.create(&ConnectOptions::default())?,
        folder: arguments.dir,
        options: Options { model, names, reranker, ..Options::default() },
        creators: arguments.enrol_token_sha256,
        quota_records: arguments.quota,
        memory_bytes: arguments.memory.0,
    })?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let (listener, stop) =
            (veilrag_server::bind(arguments.listen).await?, veilrag_server::signalled()?);
        let kind =
            if arguments.danger_simulate.is_some() { ", simulated and unprotected" } else { "" };
        eprintln!("Listening on https://{}{kind}", listener.local_addr()?);
        service.run(listener, stop).await;
        Ok(())
    })
}
