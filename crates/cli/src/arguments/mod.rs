//! The command line.

mod files;
mod records;
mod search;
mod settings;

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};
pub use files::{FileArguments, MetadataArguments, ParserArguments};
pub use records::{EntityCommand, RelationCommand};
pub use search::{QueryArguments, SearchArguments};
pub use settings::{NewVault, SettingsArguments};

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
