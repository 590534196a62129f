//! A store in S3, Google Cloud Storage or Azure, with an object for each cell.
//!
//! A cell is read by one ranged request, however many of its slots are wanted, and all the
//! requests of a round go out together.

mod bucket;
mod services;
mod transport;

use std::sync::Arc;

pub(super) use bucket::Bucket;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path;
use object_store::{ListResult, ObjectStore, ObjectStoreExt, PutMode, PutPayload, UpdateVersion};
use transport::Setback;

use super::retry::{Fault, Retries};
use super::spans::{self, Plan, Span};
use super::{ConnectOptions, block_on};
use crate::wire::MAX_AREAS;
use crate::{Area, Error, Gather, Put, Store};

/// Requests in flight. Each has a socket, and a process often has 1,024 of those.
const READS_AT_ONCE: usize = 128;
const WRITES_AT_ONCE: usize = 32;
/// Only copies of this same write compete with it, so a few turns are plenty.
const WRITE_TURNS: usize = 4;
/// A page has 1,000 keys, and an area of a terabyte has fewer pages than this.
const MAX_PAGES: usize = 1 << 16;
/// A service may send empty pages where it passes over deleted objects.
const MAX_EMPTY_PAGES: usize = 1000;

/// What this store needs of a service.
trait Objects: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Objects for T {}

pub(super) struct ObjectsStore {
    objects: Box<dyn Objects>,
    root: Path,
    retries: Arc<Retries>,
}

impl ObjectsStore {
    pub(super) fn new(
        bucket: &Bucket,
        name: String,
        options: &ConnectOptions,
    ) -> Result<Self, Error> {
        let retries = Arc::new(Retries::new(name, options));
        let objects = bucket.connect(&retries, options)?;
        Ok(Self { objects, root: bucket.root.clone(), retries })
    }

    /// The low digits come first, so that a service can split its load by prefix.
    fn key(&self, area: &Area, cell: u32) -> Path {
        self.root.clone().join(&*area.name).join(format!("{:08x}", cell.swap_bytes()))
    }

    fn fetch(&self, (spans, mut replies): Plan<'_>) -> Result<Vec<Vec<u8>>, Error> {
        let get = async |span: &Span<'_>| {
            let range = span.bytes.start as u64..span.bytes.end as u64;
            self.unless_absent(self.objects.get_range(&self.key(span.area, span.cell), range).await)
        };
        let fetched = stream::iter(&spans).map(async |span| (span, get(span).await));
        block_on(async {
            let mut fetched = fetched.buffer_unordered(READS_AT_ONCE);
            while let Some((span, bytes)) = fetched.next().await {
                span.absorb(bytes?.as_deref(), &mut replies)?;
            }
            Ok(replies)
        })
    }

    /// Each write names the object that it replaces. So one that timed out, and lands after the
    /// cell has been used again, is refused.
    async fn put(&self, key: Path, bytes: &[u8], version: u64) -> Result<(), Error> {
        let payload = PutPayload::from(bytes.to_vec());
        for turn in 0..WRITE_TURNS {
            let present = match (version, turn) {
                (0, 0) => None,
                _ => self.unless_absent(self.objects.head(&key).await)?,
            };
            let mode = present.map_or(PutMode::Create, |present| {
                PutMode::Update(UpdateVersion { e_tag: present.e_tag, version: present.version })
            });
            match self.objects.put_opts(&key, payload.clone(), mode.into()).await {
                Err(error) if matches!(Setback::behind(&error), Some(Setback::Changed)) => {}
                outcome => return outcome.map(drop).map_err(|error| self.error(&error)),
            }
        }
        let fault = "it keeps refusing conditional writes; use a service that has them";
        Err(self.retries.error(Fault::Lasting(fault.to_owned())))
    }

    /// Lists the keys below the root that start with `prefix`, and cuts off an endless listing.
    fn each_page(
        &self,
        prefix: &str,
        delimiter: Option<&'static str>,
        mut visit: impl FnMut(ListResult) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut options =
            PaginatedListOptions { delimiter: delimiter.map(Into::into), ..Default::default() };
        let mut empty_pages = 0;
        for _ in 0..MAX_PAGES {
            let PaginatedListResult { result, page_token } = self.page(prefix, options.clone())?;
            empty_pages += usize::from(result.objects.len() + result.common_prefixes.len() == 0);
            visit(result)?;
            match page_token {
                None => return Ok(()),
                _ if page_token == options.page_token || empty_pages > MAX_EMPTY_PAGES => break,
                _ => options.page_token = page_token,
            }
        }
        Err(self.retries.error(Fault::senseless()))
    }

    fn page(
        &self,
        prefix: &str,
        options: PaginatedListOptions,
    ) -> Result<PaginatedListResult, Error> {
        let prefix = format!("{}/{prefix}", self.root);
        let prefix = prefix.trim_start_matches('/');
        let page = block_on(self.objects.list_paginated(Some(prefix), options));
        let mut page = page.map_err(|error| self.error(&error))?;
        page.result.objects.retain(|object| object.location.as_ref().starts_with(prefix));
        Ok(page)
    }

    fn unless_absent<T>(&self, outcome: object_store::Result<T>) -> Result<Option<T>, Error> {
        match outcome {
            Err(error) if matches!(Setback::behind(&error), Some(Setback::Absent)) => Ok(None),
            other => other.map(Some).map_err(|error| self.error(&error)),
        }
    }

    /// The library's own messages may quote a reply, and a reply may quote credentials.
    fn error(&self, error: &object_store::Error) -> Error {
        match Setback::behind(error) {
            Some(Setback::Failed(error)) => error.clone(),
            Some(Setback::Absent) => {
                let fault = "it has no such bucket; create it, and leave it out of the endpoint";
                self.retries.error(Fault::Lasting(fault.to_owned()))
            }
            _ => self.retries.error(Fault::senseless()),
        }
    }
}

impl Store for ObjectsStore {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        self.fetch(spans::of_gathers(gathers, usize::MAX))
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        Ok(self.fetch(spans::of_cells(area, cells))?.remove(0))
    }

    fn write(&self, puts: &[Put<'_>], version: u64) -> Result<(), Error> {
        let writes = puts.iter().flat_map(|put| {
            put.each_cell().map(|(cell, bytes)| self.put(self.key(put.area, cell), bytes, version))
        });
        block_on(stream::iter(writes).buffer_unordered(WRITES_AT_ONCE).try_collect())
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        self.each_page(prefix, Some("/"), |page| {
            let found = page.common_prefixes.iter().filter_map(Path::filename);
            let is_area = |name: &&str| name.starts_with(prefix) && name.len() < 256;
            names.extend(found.filter(is_area).map(str::to_owned));
            (names.len() <= MAX_AREAS).then_some(()).ok_or(self.retries.error(Fault::senseless()))
        })?;
        // A service with real folders goes on listing one that has been emptied.
        let mut areas = Vec::new();
        for name in names {
            let first = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
            let page = self.page(&format!("{name}/"), first)?;
            areas.extend(
                (page.page_token.is_some() || !page.result.objects.is_empty()).then_some(name),
            );
        }
        areas.sort();
        Ok(areas)
    }

    fn size(&self, name: &str) -> Result<u64, Error> {
        let mut total = 0;
        self.each_page(&format!("{name}/"), None, |page| {
            total = page.objects.iter().map(|object| object.size).fold(total, u64::saturating_add);
            Ok(())
        })?;
        Ok(total)
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.each_page(&format!("{name}/"), None, |page| {
            let keys = stream::iter(page.objects).map(|object| Ok(object.location));
            let removed = self.objects.delete_stream(keys.boxed());
            block_on(removed.map(|key| self.unless_absent(key).map(drop)).try_collect())
        })
    }

    fn can_xor(&self) -> bool {
        false
    }

    fn bills_each_cell(&self) -> bool {
        true
    }
}
