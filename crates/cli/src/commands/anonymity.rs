//! Pseudonyms: making them, checking for misses, and reading them back.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use veilrag::parts::ingest::text;
use veilrag::readers::read_rows;
use veilrag::{Doubt, Error, IdentifierKind, Miss, Rules, Scrubber, Vault};

use super::{count, ingest};
use crate::arguments::{FileArguments, ParserArguments};
use crate::failure::Failure;
use crate::session::Session;

const MAX_LIST_BYTES: u64 = 16 << 20;
const ROWS_AT_ONCE: usize = 256;

#[derive(Args)]
pub struct OneFile {
    /// Any file that ingest reads. JSON Lines rows keep their other fields
    #[arg(value_name = "FILE")]
    path: PathBuf,
    #[command(flatten)]
    parsers: ParserArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Rules for anonymising")]
pub struct RulesArguments {
    /// Also replace these words, in any case (repeatable)
    #[arg(long, value_name = "TERM")]
    hide: Vec<String>,
    /// A file of such terms, one on each line
    #[arg(long, value_name = "FILE")]
    hide_list: Vec<PathBuf>,
    /// Also replace what this regular expression, or its first group, matches (repeatable)
    #[arg(long = "pattern", value_name = "REGEX")]
    patterns: Vec<String>,
    /// Leave these words (repeatable)
    #[arg(long, value_name = "TERM")]
    allow: Vec<String>,
    /// A file of such terms, one on each line
    #[arg(long, value_name = "FILE")]
    allow_list: Vec<PathBuf>,
    /// Leave all of these kinds, such as date,place,org
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    keep: Vec<IdentifierKind>,
}

impl RulesArguments {
    pub fn read(self) -> Result<Rules, Failure> {
        let with_lists = |mut terms: Vec<String>, lists: &[PathBuf]| -> Result<_, Error> {
            for list in lists {
                let list = text::read(list, MAX_LIST_BYTES)?;
                terms.extend(
                    list.lines().filter(|it| it.contains(char::is_alphanumeric)).map(str::to_owned),
                );
            }
            Ok(terms)
        };
        Ok(Rules {
            hide: with_lists(self.hide, &self.hide_list)?,
            allow: with_lists(self.allow, &self.allow_list)?,
            patterns: self.patterns,
            keep: self.keep,
        })
    }
}

/// The vault's, if there is one.
pub fn scrubber(session: &Session, rules: &Rules) -> Result<Scrubber, Failure> {
    match Vault::location(&session.directory) {
        Err(Error::NoVault(_)) => Ok(Scrubber::new(rules, &session.options)?),
        _ => session.with_vault(|vault| Ok(vault.scrubber(rules)?)),
    }
}

/// Prints `file` with pseudonyms, a part at a time.
pub fn anonymize(session: &Session, file: &OneFile, rules: &Rules) -> Result<(), Failure> {
    let rows = match read_rows(&file.path) {
        Ok(Some(rows)) => rows,
        Ok(None) => {
            let files =
                FileArguments { paths: vec![file.path.clone()], parsers: file.parsers.clone() };
            return ingest::preview(session, &files, Some(rules), file.path.is_dir());
        }
        Err(failure) => return ingest::conclude(session, &[failure]),
    };
    let (mut scrubber, mut failed) = (scrubber(session, rules)?, Vec::new());
    let mut good = rows.filter_map(|row| row.map_err(|failure| failed.push(failure)).ok());
    loop {
        let mut part = Vec::from_iter(good.by_ref().take(ROWS_AT_ONCE));
        if part.is_empty() {
            return ingest::conclude(session, &failed);
        }
        scrubber.scrub(part.iter_mut().map(|row| &mut row.texts[..]))?;
        session.print(&part.into_iter().map(|row| row.into_json() + "\n").collect::<String>())?;
    }
}

pub fn misses(session: &Session) -> Result<(), Failure> {
    let misses = session.with_vault(|vault| Ok(vault.misses()?))?;
    let line = |Miss { text, doubt, documents, context }: &Miss| {
        let why = match doubt {
            Doubt::ReplacedElsewhere => "replaced elsewhere",
            Doubt::PossibleName => "may be a name",
            Doubt::UnusualWord => "unusual word",
            Doubt::Number => "number",
        };
        format!("{text:24} {why:19} {:13} …{context}…", count(documents.len(), "document"))
    };
    let close = match misses.len() {
        0 => "Nothing looks missed.",
        _ => {
            "`scrub --hide TERM` hides one of these, and `scrub --misses --allow TERM` all but some."
        }
    };
    session.report(&misses, misses.iter().map(line).chain([close.to_owned()]))
}

pub fn scrub(session: &Session, mut rules: Rules, hides_misses: bool) -> Result<(), Failure> {
    let documents = session.with_vault(|vault| {
        if !vault.status()?.anonymized {
            return Err(Error::NotAnonymized.into());
        }
        if hides_misses {
            vault.anonymize(&Rules { allow: rules.allow.clone(), ..Rules::default() })?;
            rules.hide.extend(vault.misses()?.into_iter().map(|miss| miss.text));
        }
        Ok(vault.anonymize(&rules)?)
    })?;
    let line = match documents.len() {
        0 => "The vault has the rules, and none of its documents needed a change.".to_owned(),
        changed => {
            format!("Indexed {} again, and shredded the old form.", count(changed, "document"))
        }
    };
    session.report(&json!({ "status": "success", "documents": documents }), [line])
}

pub fn reveal(session: &Session, text: Option<String>) -> Result<(), Failure> {
    // The input comes first, since the command that writes it may have the vault open.
    let text = match text {
        Some(text) => text + "\n",
        None => text::read(Path::new("/dev/stdin"), MAX_LIST_BYTES).map_err(Error::from)?,
    };
    let text = session.with_vault(|vault| Ok(vault.reveal(&text)?))?;
    session.report(&json!({ "text": text }), text.lines().map(str::to_owned))
}
