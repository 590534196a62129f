//! One token's part of the store: its names, its quota, and the order of its writes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::wire::{Call, Checked, MAX_AREAS, encode_names};
use crate::{Area, Error, Gather, Put, Store, lock};

pub(super) struct Namespace {
    store: Arc<dyn Store>,
    /// It ends in a letter that no name on the wire has, or is empty.
    prefix: String,
    /// Taken from the store before the first change.
    ledger: Mutex<Option<HashMap<String, Account>>>,
    stored_bytes: AtomicU64,
}

/// Why a call was not carried out.
#[derive(Debug)]
pub(super) enum Refusal {
    /// This area lacks a cell.
    Missing(String),
    OverQuota,
    /// An earlier copy of the request is still being written.
    Busy,
    /// The area has had a later write, or has cells of another size.
    Stale,
    Store(Error),
}

#[derive(Clone, Copy, Default)]
struct Account {
    bytes: u64,
    cell_bytes: Option<usize>,
    version: u64,
    is_busy: bool,
}

impl Namespace {
    pub(super) fn new(store: Arc<dyn Store>, prefix: String) -> Self {
        Self { store, prefix, ledger: Mutex::default(), stored_bytes: 0.into() }
    }

    /// Zero until its first change.
    pub(super) fn stored_bytes(&self) -> u64 {
        self.stored_bytes.load(Ordering::Relaxed)
    }

    /// The body of the reply.
    pub(super) fn serve(&self, request: &Checked<'_>, quota: u64) -> Result<Vec<u8>, Refusal> {
        let within = |area: &Area| Area { name: self.within(&area.name), ..*area };
        let areas: Vec<_> = request.call().areas().into_iter().map(within).collect();
        let reply = match request.call() {
            Call::Gather(parts) => {
                let gathers =
                    parts.iter().zip(&areas).map(|(it, area)| Gather { area, ..it.gather() });
                let replies = self.store.gather(&gathers.collect::<Vec<_>>());
                replies.map(|replies| replies.concat())
            }
            Call::Read(part) => self.store.read(&areas[0], &part.cells),
            Call::Write { version, .. } => {
                let puts = request.puts();
                let puts = puts.iter().zip(&areas).map(|(put, area)| Put { area, ..*put });
                return self.write(&puts.collect::<Vec<_>>(), *version, quota).map(|()| Vec::new());
            }
            Call::List(prefix) => self.list(prefix).map(|names| encode_names(&names)),
            Call::Size(name) => {
                self.store.size(&self.within(name)).map(|it| it.to_le_bytes().into())
            }
            Call::Remove(name) => return self.remove(&self.within(name)).map(|()| Vec::new()),
        };
        reply.map_err(|error| match error {
            Error::Missing { area } => Refusal::Missing(area[self.prefix.len()..].to_owned()),
            other => Refusal::Store(other),
        })
    }

    fn within(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let names = self.store.list(&self.within(prefix))?;
        let own = names.iter().filter_map(|name| name.strip_prefix(&self.prefix));
        Ok(own.filter(|name| Area::is_name(name)).map(str::to_owned).collect())
    }

    fn write(&self, puts: &[Put<'_>], version: u64, quota: u64) -> Result<(), Refusal> {
        let changed = self.with_ledger(|ledger| {
            let mut changed = HashMap::new();
            for Put { area, cells, .. } in puts {
                let before = ledger.get(&area.name).copied().unwrap_or_default();
                let account = changed.entry(area.name.clone()).or_insert(before);
                if before.is_busy {
                    return Err(Refusal::Busy);
                }
                let size = *account.cell_bytes.get_or_insert(area.cell_bytes());
                if version < before.version || size != area.cell_bytes() {
                    return Err(Refusal::Stale);
                }
                let end = cells.iter().max().map_or(0, |&last| (u64::from(last) + 1) * size as u64);
                *account =
                    Account { bytes: account.bytes.max(end), version, is_busy: true, ..*account };
            }
            let held = |name| ledger.get(name).map_or(0, |account: &Account| account.bytes);
            let growth: u64 = changed.iter().map(|(name, it)| it.bytes - held(name)).sum();
            let new_areas = changed.keys().filter(|&name| !ledger.contains_key(name)).count();
            let total = self.stored_bytes().saturating_add(growth);
            if growth > 0 && total > quota || ledger.len() + new_areas > MAX_AREAS {
                return Err(Refusal::OverQuota);
            }
            self.stored_bytes.store(total, Ordering::Relaxed);
            ledger.extend(changed.clone());
            Ok(changed)
        })?;
        let written = self.store.write(puts, version);
        self.with_ledger(|ledger| {
            ledger.extend(
                changed.into_iter().map(|(name, it)| (name, Account { is_busy: false, ..it })),
            );
            written.map_err(Refusal::Store)
        })
    }

    fn remove(&self, name: &str) -> Result<(), Refusal> {
        let before = self.with_ledger(|ledger| {
            let account = ledger.entry(name.to_owned()).or_default();
            let before = std::mem::replace(account, Account { is_busy: true, ..*account });
            if before.is_busy { Err(Refusal::Busy) } else { Ok(before) }
        })?;
        let removed = self.store.remove(name);
        self.with_ledger(|ledger| {
            ledger.insert(name.to_owned(), before);
            removed.map_err(Refusal::Store)?;
            ledger.remove(name);
            self.stored_bytes
                .store(self.stored_bytes().saturating_sub(before.bytes), Ordering::Relaxed);
            Ok(())
        })
    }

    fn with_ledger<T>(
        &self,
        work: impl FnOnce(&mut HashMap<String, Account>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        match &mut *lock(&self.ledger) {
            Some(ledger) => work(ledger),
            empty @ None => work(empty.insert(self.take_stock().map_err(Refusal::Store)?)),
        }
    }

    fn take_stock(&self) -> Result<HashMap<String, Account>, Error> {
        let (mut ledger, mut total) = (HashMap::new(), 0u64);
        for name in self.list("")?.iter().map(|name| self.within(name)) {
            let bytes = self.store.size(&name)?;
            total = total.saturating_add(bytes);
            ledger.insert(name, Account { bytes, ..Account::default() });
        }
        self.stored_bytes.store(total, Ordering::Relaxed);
        Ok(ledger)
    }
}
