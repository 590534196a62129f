//! Keys that may only ask, each within its own grant. They lie in the folder `keys`, a file to
//! each, named by the key's digest. So a change takes effect at the next request.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use veilrag::parts::crypto::{Entropy, Label, Secret, SystemEntropy, sha256};
use veilrag::parts::{read_json, write_json};
use veilrag::{Error, Retrieved, Zeroizing};

use crate::Problem;

const DIGEST_BYTES: usize = 8;
/// A keyed digest of a text, and then its characters as a `u32`.
type Entry = [u8; DIGEST_BYTES + 4];

/// What one key may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// What its owner is known by.
    pub name: String,
    /// It sees only the documents that have one of these labels.
    pub labels: Option<Vec<String>>,
    /// How many characters of the vault's text it may ever draw out. A repeat is free.
    pub budget: Option<u64>,
    /// Whether all that it is told is anonymised.
    pub anonymize: bool,
}

/// The keys of one vault.
#[derive(Clone)]
pub struct Keys(PathBuf);

/// Whoever has shown one of those keys. Only [`Keys`] can make one.
#[derive(Clone)]
pub(crate) struct Guest {
    pub(crate) grant: Grant,
    ledger: PathBuf,
    /// Only the key gives this, so the ledger alone shows nothing of what was drawn.
    ledger_key: Secret,
}

impl Keys {
    /// Those of the vault, or the tenant, in `directory`.
    pub fn of(directory: &Path) -> Self {
        Self(directory.join("keys"))
    }

    /// Makes a key. Any that had the same name stops working.
    pub fn add(&self, grant: &Grant) -> Result<Zeroizing<String>, Error> {
        fs::create_dir_all(&self.0).map_err(failed(&self.0))?;
        self.remove(&grant.name)?;
        let key = SystemEntropy.secret().reveal();
        write_json(&self.file(key.as_bytes()), grant).map(|()| key)
    }

    /// Says whether there was a key of that name.
    pub fn remove(&self, name: &str) -> Result<bool, Error> {
        let own = Vec::from_iter(self.all()?.into_iter().filter(|(_, grant)| grant.name == name));
        for (file, _) in &own {
            fs::remove_file(file).map_err(failed(file))?;
            // It has none until it has drawn something.
            let _ = fs::remove_file(ledger_of(file));
        }
        Ok(!own.is_empty())
    }

    /// Each grant by name, with the characters that it has drawn against its budget.
    pub fn list(&self) -> Result<Vec<(Grant, u64)>, Error> {
        let drawn = |file| spent(&fs::read(ledger_of(file)).unwrap_or_default());
        let mut all =
            Vec::from_iter(self.all()?.iter().map(|(file, grant)| (grant.clone(), drawn(file))));
        all.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        Ok(all)
    }

    pub(crate) fn admit(&self, key: &[u8]) -> Option<Guest> {
        let file = self.file(key);
        let grant = read_json(&file).ok()?;
        let ledger_key = Secret::from_bytes([0; 32]).derive(Label::Ledger, &[key]);
        Some(Guest { grant, ledger: ledger_of(&file), ledger_key })
    }

    fn file(&self, key: &[u8]) -> PathBuf {
        self.0.join(hex::encode(sha256(key)) + ".json")
    }

    fn all(&self) -> Result<Vec<(PathBuf, Grant)>, Error> {
        let entries = match fs::read_dir(&self.0) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(failed(&self.0))?,
        };
        let files = entries.flatten().map(|entry| entry.path());
        let files = files.filter(|file| file.extension().is_some_and(|it| it == "json"));
        files.map(|file| read_json(&file).map(|grant| (file, grant))).collect()
    }
}

impl Guest {
    /// Durably notes what is new in `found`, or refuses it if that would pass the budget. It blocks.
    pub(crate) fn charge(&self, found: &Retrieved) -> Result<(), Problem> {
        let Some(budget) = self.grant.budget else { return Ok(()) };
        let entities = found.entities.iter().map(|it| [&*it.name, &it.description].concat());
        let relations =
            found.relations.iter().map(|it| [&*it.source, &it.target, &it.description].concat());
        let chunks = found.chunks.iter().map(|it| [&*it.headings, &it.content].concat());
        let entries = entities.chain(relations).chain(chunks).map(|text| {
            let mut entry: Entry = *self
                .ledger_key
                .authenticate(text.as_bytes())
                .expose()
                .first_chunk()
                .expect("it is shorter");
            entry[DIGEST_BYTES..].copy_from_slice(&(text.chars().count() as u32).to_le_bytes());
            entry
        });
        if self.append_within(entries, budget).map_err(failed(&self.ledger))? {
            return Ok(());
        }
        let detail = format!(
            "that would pass this key's budget of {budget} characters; ask for fewer chunks, or \
             for another key"
        );
        Err(Problem::new(StatusCode::FORBIDDEN, detail))
    }

    fn append_within(&self, entries: impl Iterator<Item = Entry>, budget: u64) -> io::Result<bool> {
        let mut file = File::options().read(true).append(true).create(true).open(&self.ledger)?;
        file.lock()?;
        let mut old = Vec::new();
        file.read_to_end(&mut old)?;
        let mut known: HashSet<Entry> = old.as_chunks().0.iter().copied().collect();
        let new = Vec::from_iter(entries.filter(|&entry| known.insert(entry))).concat();
        let fits = spent(&old) + spent(&new) <= budget;
        if fits && !new.is_empty() {
            // A crash may have left part of an entry.
            file.set_len((old.len() - old.len() % size_of::<Entry>()) as u64)?;
            file.write_all(&new)?;
            file.sync_all()?;
        }
        Ok(fits)
    }
}

fn ledger_of(file: &Path) -> PathBuf {
    file.with_extension("drawn")
}

fn spent(ledger: &[u8]) -> u64 {
    let characters =
        |entry: &Entry| u32::from_le_bytes(*entry.last_chunk().expect("it is shorter"));
    ledger.as_chunks().0.iter().map(|entry| u64::from(characters(entry))).sum()
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}
