//! Looks around the graph with no question. The choosing is resident, and only the text is fetched,
//! by ordinary transactions. The store sees more of them for more text.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use veilrag_graph::{ChunkText, EntityId, RecordText, Retrieved, Subject, Table};

use crate::blocks::take;
use crate::catalog::{Catalog, sources};
use crate::search::source::CatalogSource;
use crate::{Error, FoundEntity, FoundRelation, Vault};

/// Some entities, and all the relations among them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Neighbourhood {
    /// Nearest first, and then by their count of relations.
    pub entities: Vec<FoundEntity>,
    /// In the vault's order.
    pub relations: Vec<FoundRelation>,
    /// Whether the limit on entities left some out.
    pub is_truncated: bool,
}

impl Vault {
    /// The names of up to `most` entities, those with the most relations first.
    pub fn entity_names(&mut self, most: usize) -> Result<Vec<String>, Error> {
        self.check_writable()?;
        let mut rows = by_degree(&self.catalog, self.catalog.rows(Table::Entities).map(|it| it.0));
        rows.truncate(most);
        let digest = |vault: &Self, row: EntityId| vault.catalog.names[row as usize];
        let unknown =
            rows.iter().filter(|&&row| !self.known_names.contains_key(&digest(self, row)));
        let unknown = Vec::from_iter(unknown.map(|&row| (Table::Entities, row)));
        for part in unknown.chunks(1 << 14) {
            for (&(_, row), text) in part.iter().zip(self.views::<RecordText>(part)?) {
                if let Subject::Entity(name) = text.subject {
                    self.known_names.insert(digest(self, row), name);
                }
            }
        }
        Ok(rows.into_iter().map(|row| self.known_names[&digest(self, row)].clone()).collect())
    }

    /// Whether the vault has an entity of exactly this name. The store sees nothing of this.
    pub fn has_entity(&mut self, name: &str) -> Result<bool, Error> {
        Ok(self.entity_row(name)?.is_some())
    }

    /// One entity or one relation, as the only member of its list.
    pub fn record(&mut self, subject: &Subject) -> Result<Neighbourhood, Error> {
        let subject = self.as_stored(subject);
        let row = self.edit()?.require(&subject)?;
        self.fetch(&[row], false)
    }

    /// Up to `most` entities within `depth` relations of `centre`, or with none, those that have
    /// the most relations. An unknown centre has nothing around it.
    pub fn neighbourhood(
        &mut self,
        centre: Option<&str>,
        depth: usize,
        most: usize,
    ) -> Result<Neighbourhood, Error> {
        self.check_writable()?;
        let mut entities = match centre {
            Some(name) => self.entity_row(name)?.map(|row| around(&self.catalog, row, depth, most)),
            None => {
                Some(by_degree(&self.catalog, self.catalog.rows(Table::Entities).map(|it| it.0)))
            }
        }
        .unwrap_or_default();
        let (catalog, is_truncated) = (&self.catalog, entities.len() > most);
        entities.truncate(most);
        let chosen = FxHashSet::from_iter(&entities);
        let relations = entities.iter().flat_map(|&row| catalog.adjacency.get(row));
        let is_among = |row: &&u32| catalog.edge(**row).ends.iter().all(|end| chosen.contains(end));
        let relations = BTreeSet::from_iter(relations.filter(is_among));
        let rows = entities.iter().map(|&row| (Table::Entities, row));
        let rows =
            Vec::from_iter(rows.chain(relations.iter().map(|&&row| (Table::Relations, row))));
        self.fetch(&rows, is_truncated)
    }

    /// The first chunk of each document with one of `ids`, by its id.
    pub fn openings(&mut self, ids: &[&str]) -> Result<FxHashMap<String, String>, Error> {
        self.check_usable()?;
        let (catalog, mut firsts) =
            (&self.catalog, FxHashMap::from_iter(ids.iter().map(|&id| (id, None))));
        for (row, chunk) in catalog.live_chunks() {
            if let Some(first) = firsts.get_mut(catalog.chunk_name(row).document) {
                *first = first.iter().copied().chain([(chunk.order, row)]).min();
            }
        }
        let (ids, rows): (Vec<_>, Vec<_>) = firsts
            .into_iter()
            .filter_map(|(id, it)| Some((id.to_owned(), (Table::Chunks, it?.1))))
            .unzip();
        Ok(ids
            .into_iter()
            .zip(self.views::<ChunkText>(&rows)?.into_iter().map(|it| it.content))
            .collect())
    }

    fn entity_row(&mut self, name: &str) -> Result<Option<EntityId>, Error> {
        let name = self.as_documents_say(name);
        Ok(self.edit()?.find_entities([(&*name, false)].into_iter())[0])
    }

    fn fetch(&self, rows: &[(Table, u32)], is_truncated: bool) -> Result<Neighbourhood, Error> {
        let (mut found, catalog) = (Retrieved::default(), &self.catalog);
        for (&(table, row), text) in rows.iter().zip(self.views(rows)?) {
            found.push(
                text,
                &sources(catalog.links[table].get(row)),
                &CatalogSource::whole(catalog),
            );
        }
        Ok(Neighbourhood { entities: found.entities, relations: found.relations, is_truncated })
    }

    fn views<T: DeserializeOwned>(&self, rows: &[(Table, u32)]) -> Result<Vec<T>, Error> {
        let views = rows.iter().map(|&(table, row)| self.catalog.row(table, row).view());
        let wanted = [Vec::new(), views.clone().flatten().collect()];
        let text = self.blocks.lock()?.read(&wanted, &self.options.progress("reading"))?.concat();
        let mut text = &text[..];
        Ok(views.map(|view| take(&mut text, &view)).collect())
    }
}

fn by_degree(catalog: &Catalog, rows: impl Iterator<Item = EntityId>) -> Vec<EntityId> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_unstable_by_key(|&row| (Reverse(catalog.adjacency.get(row).len()), row));
    rows
}

/// Level by level, until there are more than `most`.
fn around(catalog: &Catalog, centre: EntityId, depth: usize, most: usize) -> Vec<EntityId> {
    let (mut all, mut seen, mut level) = (vec![centre], FxHashSet::from_iter([centre]), 0..1);
    for _ in 0..depth {
        if level.is_empty() || all.len() > most {
            break;
        }
        let edges = all[level.clone()].iter().flat_map(|&row| catalog.adjacency.get(row));
        let ends = edges.flat_map(|&row| catalog.edge(row).ends).filter(|&end| seen.insert(end));
        all.extend(by_degree(catalog, ends));
        level = level.end..all.len();
    }
    all
}
