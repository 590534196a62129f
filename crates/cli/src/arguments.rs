//! The command line.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand, ValueEnum};
use veilrag::{
    ChunkPick, Date, Filter, Index, Limits, Memory, Metadata, Mode, Query, RecordFields, Settings,
    Subject, Vault,
};

use crate::commands::anonymity::{OneFile, RulesArguments};
use crate::commands::ask::AskArguments;
use crate::commands::eval::EvalArguments;
use crate::commands::keys::KeyCommand;
use crate::commands::serve::ServeArguments;
use crate::commands::tenant::{ConnectArguments, EnrolArguments};
use crate::models::ModelArguments;

/// GraphRAG that its storage operator cannot read or watch.
#[derive(Parser)]
#[command(name = "veilrag", version, after_help = EXAMPLES)]
pub struct Arguments {
    /// The folder of the vault's secret, anchor and settings
    #[arg(long, global = true, value_name = "DIR", env = "VEILRAG_VAULT", default_value = "vault")]
    pub vault: PathBuf,
    #[command(flatten)]
    pub models: ModelArguments,
    /// How long to keep trying a store that has stopped answering
    #[arg(long, global = true, value_name = "SECONDS", env = "VEILRAG_STORE_PATIENCE")]
    #[arg(default_value_t = 60)]
    pub patience: u32,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

const EXAMPLES: &str = "\
Examples:
  veilrag --vault clinic ingest notes/
  veilrag --vault clinic import ./rag_storage
  veilrag --vault clinic ask \"Who runs the pharmacy?\"";

#[derive(Subcommand)]
pub enum Command {
    /// Make an empty vault
    Init {
        #[command(flatten)]
        place: NewVault,
        #[command(flatten)]
        settings: SettingsArguments,
    },
    /// Add a LightRAG working directory or a bundle, making the vault if it is missing
    Import {
        /// The directory or the bundle
        path: PathBuf,
        #[command(flatten)]
        metadata: MetadataArguments,
    },
    /// Add or update PDF, Office, HTML, mail, table and text files, making the vault if it is missing
    Ingest {
        #[command(flatten)]
        files: FileArguments,
        /// Print the text that would be indexed, and change no vault
        #[arg(long)]
        dry_run: bool,
        /// Also erase the documents that came from these paths and are no longer there
        #[arg(long, conflicts_with = "dry_run")]
        prune: bool,
        #[command(flatten)]
        metadata: MetadataArguments,
        /// Replace identifiers with pseudonyms, now and in every later ingest. Any rule implies it
        #[arg(long, alias = "anonymise")]
        anonymize: bool,
        #[command(flatten)]
        rules: RulesArguments,
    },
    /// Print a file's text with pseudonyms for its identifiers: the vault's, or throwaway ones
    #[command(alias = "anonymise")]
    Anonymize {
        #[command(flatten)]
        file: OneFile,
        #[command(flatten)]
        rules: RulesArguments,
    },
    /// List what anonymising may have missed in the vault
    Misses,
    /// Add rules to an anonymised vault, index again what they affect, and shred its old form
    #[command(arg_required_else_help = true)]
    Scrub {
        #[command(flatten)]
        rules: RulesArguments,
        /// Hide all that `misses` lists, except what is allowed
        #[arg(long)]
        misses: bool,
    },
    /// Print text with what the vault's pseudonyms stand for
    Reveal {
        /// The text [default: standard input]
        text: Option<String>,
    },
    /// Store a note that is erased together with any of its sources
    Note {
        /// The note's own id
        #[arg(value_parser = NonEmpty::new())]
        id: String,
        /// Its text
        text: String,
        /// The id of a document or chunk that it draws on (repeatable)
        #[arg(long = "source", value_name = "ID", required = true)]
        sources: Vec<String>,
        #[command(flatten)]
        metadata: MetadataArguments,
    },
    /// Print the context for a question
    Query(QueryArguments),
    /// Answer a question with citations, or with no LLM print the best passages
    Ask(AskArguments),
    /// Measure how well each mode finds what answers your own questions
    Eval(EvalArguments),
    /// Make, list or remove API keys that may only ask, within labels and a budget
    #[command(subcommand)]
    Key(KeyCommand),
    /// Offer LightRAG's REST API for the vault, making it if it is missing
    Serve(ServeArguments),
    /// Make a tenant and its vault in a confidential service, and keep its secret in --vault
    #[command(alias = "enroll")]
    Enrol(EnrolArguments),
    /// Verify a confidential service, and offer LightRAG's REST API for the tenant's vault there
    Connect(ConnectArguments),
    /// Say what the vault holds and how it is set up
    Status,
    /// List the documents, with their ids
    Documents,
    /// Remove documents and all that was derived from them, and print a receipt
    Erase {
        /// The documents' ids
        #[arg(value_name = "DOCUMENT_ID", required_unless_present_any = ["labels", "shred"])]
        documents: Vec<String>,
        /// Every document with this label (repeatable)
        #[arg(long = "label", value_name = "LABEL")]
        labels: Vec<String>,
        /// Also rebuild under a new key, so that ciphertext which the operator kept is useless
        #[arg(long)]
        shred: bool,
    },
    /// Create, edit, merge or delete entities
    #[command(subcommand)]
    Entity(EntityCommand),
    /// Create, edit or delete relations
    #[command(subcommand)]
    Relation(RelationCommand),
    /// Change the limits, the memory setting, the index or the embedder, by a rebuild
    #[command(arg_required_else_help = true)]
    Configure {
        #[command(flatten)]
        settings: SettingsArguments,
        /// Embed everything again, with --model or else with MiniLM
        #[arg(long)]
        embed: bool,
    },
    /// Read and authenticate everything in the store
    Verify,
    /// Show what the store sees of some questions, and test whether it could tell them apart
    Audit {
        /// Up to 16 questions. One alone is compared with a query that finds nothing
        #[arg(required = true, value_name = "QUESTION")]
        questions: Vec<String>,
        /// How often to try each, from 25 up. More find smaller differences
        #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u32).range(25..=10_000))]
        trials: u32,
    },
    /// Move the vault's ciphertext to another store
    Migrate {
        /// A folder or a URL, as for init. A server's token is in VEILRAG_NEW_STORE_TOKEN, or, if
        /// the vault is not on a server now, in VEILRAG_STORE_TOKEN
        #[arg(value_name = "URL", value_parser = NonEmpty::new())]
        store: String,
        /// Copy nothing, and verify that the data is already there, as after a change of address or password
        #[arg(long)]
        moved: bool,
        /// Move nothing: delete what an earlier move left there
        #[arg(long, conflicts_with = "moved")]
        clear: bool,
    },
    /// Check a confidential VM's SEV-SNP report
    #[command(subcommand)]
    Attest(crate::commands::attest::AttestCommand),
    /// Replace the secret and all keys, and write the vault again
    Rotate,
    /// Set or change the passphrase, from VEILRAG_NEW_PASSPHRASE or the terminal
    Passphrase {
        /// Need no passphrase from now on
        #[arg(long)]
        remove: bool,
    },
    /// Write the vault to one encrypted file, and print its recovery key
    Backup {
        /// The new file
        file: PathBuf,
        /// Use the recovery key in this file, which is made if it is missing, and print none
        #[arg(long, value_name = "FILE")]
        key_file: Option<PathBuf>,
    },
    /// Make a new vault from a backup
    Restore {
        /// The backup
        file: PathBuf,
        /// A file with the recovery key, in place of VEILRAG_RECOVERY_KEY or the terminal
        #[arg(long, value_name = "FILE")]
        key_file: Option<PathBuf>,
        #[command(flatten)]
        place: NewVault,
    },
    /// Make a read-only copy for many readers, whose store can see when queries touch the same record
    Snapshot {
        /// A new folder for its key, which readers then name with --vault
        folder: PathBuf,
        /// Where its ciphertext goes: a folder or a URL, as for init [default: FOLDER/store]
        #[arg(long, value_name = "URL", value_parser = NonEmpty::new())]
        store: Option<String>,
        /// Delete the snapshot that is in the folder, with its ciphertext
        #[arg(long, conflicts_with = "store")]
        delete: bool,
    },
    /// Write the vault as a plaintext bundle
    Export {
        /// A new or empty folder
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct FileArguments {
    /// Files and folders
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub parsers: ParserArguments,
}

#[derive(Args, Clone)]
pub struct ParserArguments {
    /// Passwords to try on protected PDFs, one a line, besides VEILRAG_DOCUMENT_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// The most time that parsing one file may take
    #[arg(long, value_name = "SECONDS", default_value_t = veilrag::readers::limits::PARSER_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub parser_time: u32,
    /// The most memory that parsing one file may take
    #[arg(long, value_name = "MIB", default_value_t = veilrag::readers::limits::PARSER_MEBIBYTES)]
    #[arg(value_parser = clap::value_parser!(u32).range(16..))]
    pub parser_memory: u32,
}

#[derive(Args)]
pub struct NewVault {
    /// Where the ciphertext goes: a folder, a veilrag-store server at https:// or http://,
    /// postgres://USER@HOST/DATABASE, or s3://, gs:// or az://BUCKET/FOLDER [default: DIR/store]
    #[arg(long, value_name = "URL", value_parser = NonEmpty::new())]
    pub store: Option<String>,
    /// Also need a passphrase to open the vault, from VEILRAG_PASSPHRASE or the terminal
    #[arg(long)]
    pub passphrase: bool,
}

#[derive(Args)]
pub struct QueryArguments {
    /// The question
    #[arg(required_unless_present = "batch", conflicts_with = "batch")]
    pub text: Option<String>,
    /// Run each query of a bundle, or of JSON Lines rows {id, query}, and print a line for each
    #[arg(long, value_name = "PATH")]
    pub batch: Option<PathBuf>,
    /// Keep this many of a batch's queries under way, so that they share rounds and commits
    #[arg(long, value_name = "N", default_value_t = 1, requires = "batch")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub clients: u16,
    /// naive, local, global, hybrid, mix or multihop
    #[arg(long, value_name = "M", default_value = "mix")]
    pub mode: Mode,
    /// How entities and relations choose among their source chunks
    #[arg(long, value_enum, ignore_case = true, default_value = "vector")]
    pub chunk_pick: Pick,
    #[command(flatten)]
    pub search: SearchArguments,
}

/// What all the commands that search have in common.
#[derive(Args)]
pub struct SearchArguments {
    /// Have a cross-encoder choose and order the chunks, from a pool of --rerank-pool
    #[arg(long)]
    rerank: bool,
    #[command(flatten)]
    limits: LimitsArguments,
    /// Only the document with this id (repeatable)
    #[arg(long = "document", value_name = "ID", help_heading = "Filters")]
    documents: Option<Vec<String>>,
    /// Only this file, or the files under this folder, as `documents` lists them (repeatable)
    #[arg(long = "path", value_name = "PATH", value_parser = NonEmpty::new(), help_heading = "Filters")]
    paths: Option<Vec<String>>,
    /// Only documents with this label, or any of several (repeatable)
    #[arg(long = "label", value_name = "LABEL", help_heading = "Filters")]
    labels: Option<Vec<String>>,
    /// Only documents of this date or later
    #[arg(long, value_name = "YYYY-MM-DD", help_heading = "Filters")]
    since: Option<Date>,
    /// Only documents of this date or earlier
    #[arg(long, value_name = "YYYY-MM-DD", help_heading = "Filters")]
    until: Option<Date>,
}

#[derive(Args)]
pub struct LimitsArguments {
    /// Entities, and relations, that a vector search returns [a new vault: 40]
    #[arg(long, value_name = "N")]
    top_k: Option<u32>,
    /// Chunks in a result [a new vault: 20]
    #[arg(long, value_name = "N")]
    chunk_top_k: Option<u32>,
    /// Tokens of entities in a result [a new vault: 6000]
    #[arg(long, value_name = "N")]
    max_entity_tokens: Option<u32>,
    /// Tokens of relations in a result [a new vault: 8000]
    #[arg(long, value_name = "N")]
    max_relation_tokens: Option<u32>,
    /// Tokens of the whole prompt [a new vault: 30000]
    #[arg(long, value_name = "N")]
    max_total_tokens: Option<u32>,
    /// Chunks that the reranker chooses among [a new vault: 20]
    #[arg(long, value_name = "N")]
    rerank_pool: Option<u32>,
}

#[derive(Args)]
pub struct SettingsArguments {
    #[command(flatten)]
    limits: LimitsArguments,
    /// How much of the ORAM stays in memory [a new vault: auto]
    #[arg(long, value_enum, ignore_case = true)]
    memory: Option<MemoryArgument>,
    /// How vectors are searched [a new vault: auto]
    #[arg(long, value_enum, ignore_case = true)]
    index: Option<IndexArgument>,
    /// Reserve room for this many records, so that growth up to it does not show [a new vault: 4096]
    #[arg(long, value_name = "N")]
    capacity: Option<u32>,
}

#[derive(Args)]
pub struct MetadataArguments {
    /// A label to filter or erase by, such as a patient's number (repeatable)
    #[arg(long = "label", value_name = "LABEL", value_parser = NonEmpty::new())]
    labels: Vec<String>,
    /// Drop the labels that the documents have, and keep only those given
    #[arg(long)]
    relabel: bool,
    /// The documents' date
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<Date>,
}

#[derive(Subcommand)]
pub enum EntityCommand {
    /// Add an entity
    Create {
        /// The new entity's name
        name: String,
        #[command(flatten)]
        fields: EntityFields,
        /// The id of a document or chunk that it cites and is erased with (repeatable)
        #[arg(long = "source", value_name = "ID")]
        sources: Vec<String>,
    },
    /// Change an entity's type or description
    Edit {
        /// Its name, exactly as a query shows it
        name: String,
        #[command(flatten)]
        fields: EntityFields,
    },
    /// Merge entities and their relations into one, or rename one
    Merge {
        /// Their names, exactly as a query shows them
        #[arg(required = true)]
        names: Vec<String>,
        /// The entity that remains, which may be new
        #[arg(long, value_name = "NAME")]
        into: String,
    },
    /// Delete an entity and its relations
    Delete {
        /// Its name, exactly as a query shows it
        name: String,
    },
}

#[derive(Subcommand)]
pub enum RelationCommand {
    /// Add a relation between two entities
    Create {
        #[command(flatten)]
        ends: Ends,
        #[command(flatten)]
        fields: RelationFields,
        /// The id of a document or chunk that it cites and is erased with (repeatable)
        #[arg(long = "source", value_name = "ID")]
        sources: Vec<String>,
    },
    /// Change a relation's keywords, description or weight
    Edit {
        #[command(flatten)]
        ends: Ends,
        #[command(flatten)]
        fields: RelationFields,
    },
    /// Delete a relation
    Delete(Ends),
}

#[derive(Args)]
pub struct Ends {
    /// The entity at one end
    one: String,
    /// The entity at the other
    other: String,
}

#[derive(Args)]
#[group(required = true)]
pub struct EntityFields {
    /// Such as person or organization
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// What is known of it
    #[arg(long)]
    description: Option<String>,
}

#[derive(Args)]
#[group(required = true)]
pub struct RelationFields {
    /// What kind of relation it is, separated by commas
    #[arg(long)]
    keywords: Option<String>,
    /// What is known of it
    #[arg(long)]
    description: Option<String>,
    /// Its strength
    #[arg(long)]
    weight: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Pick {
    /// Those nearest the question
    Vector,
    /// Those cited most
    Weight,
}

#[derive(Clone, Copy, ValueEnum)]
enum MemoryArgument {
    /// Standard; in an object store, all up to 64 MiB of blocks, and high above that
    Auto,
    /// Under 1/64 of the blocks
    Low,
    /// Under 1/16 of the blocks
    Standard,
    /// Under 1/4 of the blocks
    High,
    /// Every block
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum IndexArgument {
    /// A scan, until the vault is too large for one or for its memory setting
    Auto,
    /// Resident codes, and two round trips
    Scan,
    /// A graph in the ORAM: eight round trips, less memory, and little more time at any size
    Compass,
}

impl Arguments {
    /// The process's own. A complaint does not quote a stray URL, which may have a password.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            for kind in
                [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
            {
                if error.get(kind).is_some_and(|quoted| quoted.to_string().contains("://")) {
                    error.insert(kind, ContextValue::String("a URL".to_owned()));
                    error.remove(ContextKind::Suggested);
                }
            }
            error.exit()
        })
    }
}

impl SearchArguments {
    /// `query` with all that does not depend on the vault.
    pub fn shape(&self, query: Query) -> Query {
        let filter = Filter {
            documents: self.documents.clone().map(FromIterator::from_iter),
            paths: self.paths.clone(),
            labels: self.labels.clone(),
            since: self.since,
            until: self.until,
            clearance: None,
        };
        Query { filter, rerank: self.rerank, ..query }
    }

    /// The limits for `vault`, with at most so many `chunks` unless more are asked for.
    pub fn limits(&self, vault: &Vault, chunks: u32) -> Limits {
        let most = vault.settings().limits;
        self.limits.over(Limits { chunk_top_k: most.chunk_top_k.min(chunks), ..most })
    }
}

impl LimitsArguments {
    fn over(&self, base: Limits) -> Limits {
        Limits {
            top_k: self.top_k.unwrap_or(base.top_k),
            chunk_top_k: self.chunk_top_k.unwrap_or(base.chunk_top_k),
            max_entity_tokens: self.max_entity_tokens.unwrap_or(base.max_entity_tokens),
            max_relation_tokens: self.max_relation_tokens.unwrap_or(base.max_relation_tokens),
            max_total_tokens: self.max_total_tokens.unwrap_or(base.max_total_tokens),
            rerank_pool: self.rerank_pool.unwrap_or(base.rerank_pool),
        }
    }
}

impl SettingsArguments {
    pub fn over(&self, base: Settings) -> Settings {
        let memory = self.memory.map_or(base.memory, |memory| match memory {
            MemoryArgument::Low => Memory::Low,
            MemoryArgument::Standard => Memory::Standard,
            MemoryArgument::Auto => Memory::Auto,
            MemoryArgument::High => Memory::High,
            MemoryArgument::All => Memory::All,
        });
        let index = self.index.map_or(base.index, |index| match index {
            IndexArgument::Auto => Index::Auto,
            IndexArgument::Scan => Index::Scan,
            IndexArgument::Compass => Index::Compass,
        });
        Settings {
            limits: self.limits.over(base.limits),
            memory,
            index,
            capacity: self.capacity.unwrap_or(base.capacity),
        }
    }
}

impl From<MetadataArguments> for Metadata {
    fn from(MetadataArguments { labels, relabel, date }: MetadataArguments) -> Self {
        Self { labels, relabel, date, sources: Vec::new() }
    }
}

impl From<Ends> for Subject {
    fn from(Ends { one, other }: Ends) -> Self {
        Self::Relation(one, other)
    }
}

impl From<EntityFields> for RecordFields {
    fn from(EntityFields { kind, description }: EntityFields) -> Self {
        Self { label: kind, description, weight: None }
    }
}

impl From<RelationFields> for RecordFields {
    fn from(RelationFields { keywords, description, weight }: RelationFields) -> Self {
        Self { label: keywords, description, weight }
    }
}

impl From<Pick> for ChunkPick {
    fn from(pick: Pick) -> Self {
        match pick {
            Pick::Vector => Self::Vector,
            Pick::Weight => Self::Weight,
        }
    }
}
