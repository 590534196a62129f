//! Turns rows that name each other into a corpus of row numbers.
//!
//! A repeated row replaces the earlier one and keeps its place, as LightRAG's upsert does.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};
use veilrag_graph::{
    Chunk, ChunkId, Corpus, Document, DocumentId, Fragment, Origin, UNKNOWN_PATH, UNKNOWN_TYPE,
    Vector,
};

use super::Dangling;
use crate::error::{Fault, check_name};
use crate::graph::{Graph, Record};

/// The rows read so far. They may come in any order.
#[derive(Default)]
pub(super) struct Assembly {
    /// Every document that was named, whether or not it has a chunk.
    documents: IndexSet<String, FxBuildHasher>,
    chunks: IndexMap<String, Chunk, FxBuildHasher>,
    graph: Graph,
    stray_vectors: usize,
}

/// A chunk as its source gives it.
pub(super) struct Passage {
    pub id: String,
    pub document: String,
    pub path: Option<String>,
    pub headings: String,
    pub text: String,
}

/// Where a row went.
#[derive(Clone, Copy)]
pub(super) enum Item {
    Chunk(usize),
    Entity(usize),
    Relation(usize),
}

impl Assembly {
    pub fn add_document(&mut self, id: String) -> DocumentId {
        self.documents.insert_full(id).0 as DocumentId
    }

    pub fn add_chunk(&mut self, passage: Passage) -> Result<Item, Fault> {
        let Passage { id, document, path, headings, text } = passage;
        check_name("the chunk id", &id)?;
        check_name("the document id", &document)?;
        let document = Some(self.add_document(document));
        let path = path.unwrap_or_else(|| UNKNOWN_PATH.to_owned());
        let chunk = Chunk { document, path, headings, text, ..Chunk::default() };
        Ok(Item::Chunk(self.chunks.insert_full(id, chunk).0))
    }

    pub fn add_entity(&mut self, name: &str, fragment: Fragment) -> Result<Item, Fault> {
        check_name("the entity name", name)?;
        let row = self.graph.entity(name);
        self.graph.entities[row].fragments = vec![fragment];
        Ok(Item::Entity(row))
    }

    pub fn add_relation(&mut self, ends: [&str; 2], fragment: Fragment) -> Result<Item, Fault> {
        check_name("the relation's source", ends[0])?;
        check_name("the relation's target", ends[1])?;
        if !fragment.weight.is_finite() {
            return Err(Fault::new("the weight is not a finite number", "give it one, such as 1"));
        }
        let row = self.graph.relation(ends);
        self.graph.relations[row].fragments = vec![fragment];
        Ok(Item::Relation(row))
    }

    /// An imported fragment that cites `source_ids`, with no weight and no date.
    pub fn fragment<'a>(
        &mut self,
        label: String,
        description: String,
        source_ids: impl IntoIterator<Item = &'a str>,
    ) -> Result<Fragment, Fault> {
        Ok(Fragment {
            origin: Origin::Imported,
            sources: self.cite(source_ids, &[])?,
            further_sources: Vec::new(),
            label,
            description,
            weight: 0.0,
            salience: 0,
            created_at: None,
        })
    }

    /// Notes which of `source_ids` the graph left out of an entity's or a relation's sources.
    pub fn add_further_sources(&mut self, item: Item, source_ids: &[String]) -> Result<(), Fault> {
        let Some(mut fragment) = self.record(item).and_then(|record| record.fragments.pop()) else {
            return Ok(());
        };
        let source_ids = source_ids.iter().map(String::as_str);
        fragment.further_sources = self.cite(source_ids, &fragment.sources)?;
        self.record(item).expect("it was just read").fragments.push(fragment);
        Ok(())
    }

    /// Gives `item` its vector, or counts a vector that has no item.
    pub fn attach(&mut self, item: Option<Item>, vector: Vector) {
        match item {
            Some(Item::Chunk(row)) => self.chunks[row].vector = Some(vector),
            Some(Item::Entity(row)) => self.graph.entities[row].vector = Some(vector),
            Some(Item::Relation(row)) => self.graph.relations[row].vector = Some(vector),
            None => self.stray_vectors += 1,
        }
    }

    pub fn find_chunk(&self, id: &str) -> Option<Item> {
        let (row, _, chunk) = self.chunks.get_full(id)?;
        chunk.document.map(|_| Item::Chunk(row))
    }

    pub fn find_entity(&self, name: &str) -> Option<Item> {
        let (row, _, record) = self.graph.entities.get_full(name)?;
        record.fragments.first().map(|_| Item::Entity(row))
    }

    pub fn find_relation(&self, ends: [&str; 2]) -> Option<Item> {
        self.graph.find_relation(ends).map(Item::Relation)
    }

    pub fn finish(mut self) -> (Corpus, Dangling) {
        let relation_ends = self.describe_missing_ends();
        let mut kept = IndexSet::<DocumentId, FxBuildHasher>::default();
        let renumbered = |(id, chunk): (String, Chunk)| {
            let document = chunk.document.map(|row| kept.insert_full(row).0 as DocumentId);
            Chunk { id, document, ..chunk }
        };
        let chunks: Vec<Chunk> = self.chunks.into_iter().map(renumbered).collect();
        let dangling = Dangling {
            source_ids: chunks.iter().filter(|chunk| chunk.document.is_none()).count(),
            relation_ends,
            vector_rows: self.stray_vectors,
            empty_documents: self.documents.len() - kept.len(),
        };
        let ids = kept.into_iter().map(|row| self.documents[row as usize].clone());
        let documents = ids.map(|id| Document { id }).collect();
        (self.graph.into_corpus(documents, chunks), dangling)
    }

    /// The rows of `source_ids`, less repeats and those `cited` already. LightRAG trims each id
    /// and ignores empty ones.
    fn cite<'a>(
        &mut self,
        source_ids: impl IntoIterator<Item = &'a str>,
        cited: &[ChunkId],
    ) -> Result<Vec<ChunkId>, Fault> {
        let mut seen: FxHashSet<ChunkId> = cited.iter().copied().collect();
        let mut rows = Vec::new();
        for id in source_ids.into_iter().map(str::trim).filter(|id| !id.is_empty()) {
            check_name("a source id", id)?;
            let row = self.chunks.get_index_of(id).unwrap_or_else(|| {
                let absent = Chunk { path: UNKNOWN_PATH.to_owned(), ..Chunk::default() };
                self.chunks.insert_full(id.to_owned(), absent).0
            }) as ChunkId;
            rows.extend(seen.insert(row).then_some(row));
        }
        Ok(rows)
    }

    fn record(&mut self, item: Item) -> Option<&mut Record> {
        match item {
            Item::Chunk(_) => None,
            Item::Entity(row) => Some(&mut self.graph.entities[row]),
            Item::Relation(row) => Some(&mut self.graph.relations[row]),
        }
    }

    /// As in LightRAG, an end with no row of its own takes the text of its first relation.
    fn describe_missing_ends(&mut self) -> usize {
        let mut missing = 0;
        for (ends, relation) in &self.graph.relations {
            for &end in ends {
                let entity = &mut self.graph.entities[end as usize];
                if entity.fragments.is_empty() {
                    let label = UNKNOWN_TYPE.to_owned();
                    let borrowed = relation.fragments[0].clone();
                    entity.fragments = vec![Fragment { label, weight: 0.0, ..borrowed }];
                    missing += 1;
                }
            }
        }
        missing
    }
}
