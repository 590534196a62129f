//! API keys that may only ask.

use clap::Subcommand;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use serde_json::json;
use veilrag::Error;
use veilrag_server::{Grant, Keys};

use crate::failure::Failure;
use crate::session::Session;

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key and print it, once. Any that had its name stops working
    Add {
        /// Whose it is
        #[arg(value_parser = NonEmpty::new())]
        name: String,
        /// It sees only documents with this label, or any of several (repeatable)
        #[arg(long = "label", value_name = "LABEL", value_parser = NonEmpty::new())]
        labels: Option<Vec<String>>,
        /// How many characters of the vault's text it may ever draw out. A repeat is free
        #[arg(long, value_name = "CHARACTERS")]
        budget: Option<u64>,
        /// Anonymise all that it is told
        #[arg(long, alias = "anonymise")]
        anonymize: bool,
    },
    /// List the keys, and what each has drawn out
    List,
    /// Stop a key from working
    Remove {
        /// Whose it is
        name: String,
    },
}

pub fn run(session: &Session, command: KeyCommand) -> Result<(), Failure> {
    // A running server has the vault, so this does not open it.
    if !["vault.json", "tenant.json"].iter().any(|file| session.directory.join(file).exists()) {
        return Err(Error::NoVault(session.directory.clone()).into());
    }
    let keys = Keys::of(&session.directory);
    match command {
        KeyCommand::Add { name, labels, budget, anonymize } => {
            let key = keys.add(&Grant { name, labels, budget, anonymize })?;
            session.report(&json!({ "status": "success", "key": *key }), [key.to_string()])
        }
        KeyCommand::List => {
            let all = keys.list()?;
            let rows = all.iter().map(|(grant, drawn)| json!({ "grant": grant, "drawn": drawn }));
            session.report(&Vec::from_iter(rows), all.iter().map(line))
        }
        KeyCommand::Remove { name } if keys.remove(&name)? => {
            session.done("The key no longer works.")
        }
        KeyCommand::Remove { name } => {
            Err(Error::BadRequest(format!("there is no key {name:?}; `key list` names them"))
                .into())
        }
    }
}

fn line((Grant { name, labels, budget, anonymize }, drawn): &(Grant, u64)) -> String {
    let sees = labels
        .as_ref()
        .map_or("all documents".to_owned(), |it| format!("labels {}", it.join(", ")));
    let budget = budget.map(|budget| format!("; {drawn} of {budget} characters drawn"));
    format!(
        "{name}: {sees}{}{}",
        budget.unwrap_or_default(),
        if *anonymize { "; anonymised" } else { "" }
    )
}
