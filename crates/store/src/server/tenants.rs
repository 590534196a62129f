//! Whom each token stands for.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use super::limits::{Memory, Rate, TENANT_MEMORY_BYTES};
use super::namespace::Namespace;
use super::tokens::{self, Allowance, Digest, digest_of};
use super::{SetupError, log};
use crate::{Store, TOKEN_VARIABLE, Token, lock};

/// What the log and the metrics call the token from the environment. No file's name can be this.
const UNNAMED: &str = "_";

/// The holder of one token.
pub(super) struct Tenant {
    pub(super) name: String,
    pub(super) namespace: Namespace,
    pub(super) rate: Mutex<Rate>,
    pub(super) memory: Memory,
}

pub(super) struct Tenants {
    store: Arc<dyn Store>,
    unnamed: Option<Digest>,
    file: Option<PathBuf>,
    allowance: Allowance,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Found by digest, so the time of a lookup says nothing of any token.
    by_token: HashMap<Digest, (Arc<Tenant>, Allowance)>,
    /// A tenant outlives its token, since its writes may still be under way.
    by_name: BTreeMap<String, Arc<Tenant>>,
    file_changed: Option<SystemTime>,
}

impl Tenants {
    pub(super) fn new(
        store: Arc<dyn Store>,
        token: Option<&Token>,
        file: Option<PathBuf>,
        allowance: Allowance,
    ) -> Result<Self, SetupError> {
        if token.is_none() && file.is_none() {
            return Err(SetupError(format!(
                "there is no token; set {TOKEN_VARIABLE} to a long random word, here and for \
                 veilrag, or give --tokens"
            )));
        }
        let unnamed = token.map(|token| digest_of(token.expose().as_bytes()));
        let tenants = Self { store, unnamed, file, allowance, state: Mutex::default() };
        tenants.load()?;
        Ok(tenants)
    }

    pub(super) fn find(&self, token: &[u8]) -> Option<(Arc<Tenant>, Allowance)> {
        lock(&self.state).by_token.get(&digest_of(token)).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Tenant>> {
        lock(&self.state).by_name.values().cloned().collect()
    }

    pub(super) fn reload_if_changed(&self) {
        if lock(&self.state).file_changed == self.file_changed() {
            return;
        }
        match self.load() {
            Ok(()) => log(format_args!("Read the tokens again.")),
            Err(error) => log(format_args!("error: {error}. The earlier tokens still hold.")),
        }
    }

    fn file_changed(&self) -> Option<SystemTime> {
        self.file.as_ref()?.metadata().and_then(|metadata| metadata.modified()).ok()
    }

    fn load(&self) -> Result<(), SetupError> {
        lock(&self.state).file_changed = self.file_changed();
        let entries = self.file.as_deref().map(tokens::read).transpose()?.unwrap_or_default();
        let named = entries.iter().flat_map(|(name, entry)| {
            let own = entry.allowance(self.allowance);
            let reader =
                entry.reader.map(|it| (&**name, it.0, Allowance { read_only: true, ..own }));
            [(&**name, entry.sha256, own)].into_iter().chain(reader)
        });
        let unnamed = self.unnamed.map(|digest| (UNNAMED, digest, self.allowance));

        let (mut state, mut by_token) = (lock(&self.state), HashMap::new());
        for (name, digest, allowance) in named.chain(unnamed) {
            let tenant = state.by_name.entry(name.to_owned()).or_insert_with(|| self.tenant(name));
            if let Some((other, _)) = by_token.insert(digest, (tenant.clone(), allowance)) {
                let other = &other.name;
                return Err(SetupError(format!(
                    "the token of {other} is also another name's, or in {TOKEN_VARIABLE}; give \
                     each its own"
                )));
            }
        }
        state.by_token = by_token;
        Ok(())
    }

    fn tenant(&self, name: &str) -> Arc<Tenant> {
        let prefix = if name == UNNAMED { String::new() } else { format!("{name}.") };
        Arc::new(Tenant {
            name: name.to_owned(),
            namespace: Namespace::new(self.store.clone(), prefix),
            rate: Mutex::new(Rate::new(Instant::now())),
            memory: Memory::new(TENANT_MEMORY_BYTES),
        })
    }
}
