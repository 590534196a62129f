//! The resident state: all that decides a query, held in the engine's memory.
//!
//! It has the indexes, the graph as integers, token counts, where each row's blocks lie, and the
//! ids and paths of documents and chunks. It has no text, and entity names and
//! chunks' words only as keyed hashes. Rows keep their numbers for life, and a removed row's number is used again.

mod change;
mod indexes;
mod link;
mod needs;
mod space;
mod splice;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{self, Range};
use std::sync::OnceLock;

pub(crate) use change::{Change, Detail, RowChange};
pub(crate) use indexes::{Indexes, Scans};
pub(crate) use link::{Link, Tiers, chunks, sources};
pub(crate) use needs::budgets;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
pub(crate) use space::Space;
pub(crate) use splice::Splice;
use veilrag_anonymize::{Alias, Directory, Key, StoredRules};
use veilrag_crypto::{Label, Secret};
use veilrag_graph::{ChunkId, ChunkName, Cost, DocumentId, Edge, EntityId, Lists, Table, Term};
use veilrag_index::Centre;
use veilrag_vault::{BlockId, Resident};

use crate::reindex::Unfinished;
use crate::search::Scopes;
use crate::{BackupRecord, Date, Embedding, Error, Index, Options, Settings, SnapshotRecord};

/// The tree that holds one exact vector in each block.
pub(crate) const VECTORS: usize = 0;
/// The tree that holds text.
pub(crate) const TEXT: usize = 1;
pub(crate) const TEXT_BLOCK_BYTES: usize = 256;

pub(crate) const TABLES: [Table; 3] = [Table::Entities, Table::Relations, Table::Chunks];
/// The tables whose rows have sources.
pub(crate) const GRAPH_TABLES: [Table; 2] = [Table::Entities, Table::Relations];

/// A keyed hash of a name or of a document's content.
pub(crate) type Digest = [u8; 16];
/// An annex is text that no query reads, and that is erased with its document: an LLM's reply, or
/// what pseudonyms stand for.
pub(crate) type AnnexKey = (DocumentId, Digest);
/// How much of a name's digest it has in common with its other spellings.
pub(crate) const FOLDED_BYTES: usize = 8;

#[derive(Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub(crate) settings: Settings,
    pub(crate) embedding: Embedding,
    digest_key: Secret,
    pub(crate) documents: Vec<Option<DocumentRow>>,
    pub(crate) chunks: Vec<Option<ChunkRow>>,
    /// For each entity.
    pub(crate) names: Vec<Digest>,
    /// For each relation.
    ends: Vec<([EntityId; 2], f32)>,
    pub(crate) stored: ByTable<Vec<Stored>>,
    pub(crate) links: ByTable<Lists<Link>>,
    pub(crate) indexes: Indexes,
    pub(crate) backups: Vec<BackupRecord>,
    pub(crate) snapshots: Vec<SnapshotRecord>,
    pub(crate) annexes: BTreeMap<AnnexKey, Range<BlockId>>,
    /// If it has these, every document is anonymised.
    pub(crate) anonymity: Option<StoredRules>,
    /// Drawn afresh at each change to the contents.
    pub(crate) edition: Digest,
    #[serde(skip)]
    pub(crate) scopes: Scopes,
    #[serde(skip)]
    directory: OnceLock<Directory>,
    /// Each entity's relations, in row order. A loop is listed twice.
    #[serde(skip)]
    pub(crate) adjacency: Lists<u32>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DocumentRow {
    pub(crate) id: String,
    /// The full path that it was last read from.
    pub(crate) file: Option<String>,
    /// Of its text, to tell whether it has changed. Zeros while an LLM has not finished it.
    pub(crate) digest: Digest,
    pub(crate) characters: u32,
    /// When it first had a text, and when it got its present one, in seconds since 1970.
    pub(crate) stored_at: [i64; 2],
    pub(crate) labels: Vec<String>,
    pub(crate) date: Option<Date>,
    /// Erasing any of these erases this one too.
    pub(crate) derived_from: Vec<DocumentId>,
    /// The LLM that read it.
    pub(crate) reader: Option<String>,
    /// How a question may mean its pseudonyms.
    pub(crate) aliases: Vec<Alias>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ChunkRow {
    pub(crate) id: Box<str>,
    pub(crate) path: Box<str>,
    /// `None` for a dangling id, which has no blocks.
    pub(crate) document: Option<DocumentId>,
    /// Rises through its document.
    pub(crate) order: u32,
    pub(crate) terms: Box<[Term]>,
    /// In the order of their records, which is also their order in its body.
    pub(crate) mentions: Box<[MentionRow]>,
}

/// Where a chunk keeps what it says of one record. That has blocks of its own, so that a filtered
/// query can fetch it in place of the record's view.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MentionRow {
    pub(crate) table: Table,
    pub(crate) row: u32,
    /// From the start of the body.
    pub(crate) offset: u32,
    pub(crate) blocks: u16,
    pub(crate) cost: Cost,
}

/// Where a row's blocks lie. The default is a row that has none.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(crate) vector: BlockId,
    pub(crate) first: BlockId,
    /// What a query fetches.
    pub(crate) view_blocks: u16,
    /// Whether some of its text cites no chunk, and so passes no filter.
    pub(crate) is_unsourced: bool,
    /// What only an update needs. They follow the view.
    pub(crate) body_blocks: u32,
    pub(crate) cost: Cost,
}

/// One value for each table.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ByTable<T>(pub(crate) [T; 3]);

impl Catalog {
    pub(crate) fn new(
        settings: Settings,
        embedding: Embedding,
        kind: Index,
        digest_key: Secret,
    ) -> Self {
        let centres = ByTable::new(|_| Centre::new(embedding.dimension()));
        let empty = Unfinished::new(kind, &centres, ByTable::default(), settings.memory, [0; 32]);
        Self {
            indexes: empty.finish(0, &Options::default()).expect("nothing interrupts it").0,
            settings,
            embedding,
            digest_key,
            documents: Vec::new(),
            chunks: Vec::new(),
            names: Vec::new(),
            ends: Vec::new(),
            stored: ByTable::default(),
            links: ByTable::default(),
            backups: Vec::new(),
            snapshots: Vec::new(),
            annexes: BTreeMap::new(),
            anonymity: None,
            edition: Digest::default(),
            scopes: Scopes::default(),
            directory: OnceLock::new(),
            adjacency: Lists::default(),
        }
    }

    /// What a snapshot's reader holds, with `indexes` in place of this one's.
    pub(crate) fn without_graph(&self, indexes: Indexes) -> Self {
        let without_mentions = |chunk| ChunkRow { mentions: Box::default(), ..chunk };
        Self {
            indexes,
            documents: self.documents.clone(),
            chunks: self.chunks.iter().map(|it| it.clone().map(without_mentions)).collect(),
            stored: self.stored.clone(),
            anonymity: self.anonymity.clone(),
            edition: self.edition,
            ..Self::new(self.settings, self.embedding.clone(), Index::Scan, self.digest_key.clone())
        }
    }

    /// Reads a resident state that the vault has authenticated.
    pub(crate) fn decode(resident: &Resident) -> Self {
        let mut catalog: Self = postcard::from_bytes(&resident.base).expect("it was encoded here");
        let mut rest = &resident.changes[..];
        catalog.apply(std::iter::from_fn(|| {
            let next = (!rest.is_empty()).then(|| postcard::take_from_bytes(rest))?;
            let change;
            (change, rest) = next.expect("it was encoded here");
            Some(change)
        }));
        catalog
    }

    pub(crate) fn digest(&self, bytes: &[u8]) -> Digest {
        *self.digest_key.authenticate(bytes).expose().first_chunk().expect("a tag has 32 bytes")
    }

    pub(crate) fn name_digest(&self, name: &str) -> Digest {
        let mut digest = self.digest(name.as_bytes());
        digest[..FOLDED_BYTES].copy_from_slice(&self.folded_digest(name));
        digest
    }

    pub(crate) fn folded_digest(&self, name: &str) -> [u8; FOLDED_BYTES] {
        *self.digest(veilrag_ingest::fold(name).as_bytes()).first_chunk().expect("it is shorter")
    }

    /// Makes a term of a word, and of whether it is in a title.
    pub(crate) fn term_maker(&self) -> impl Fn(&str, bool) -> Term + Sync + use<> {
        let key = self.digest_key.derive(Label::Terms, &[]);
        let hasher = SipHasher13::new_with_key(key.expose().first_chunk().expect("it is shorter"));
        move |word, is_in_title| Term::new(hasher.hash(word.as_bytes()), is_in_title)
    }

    /// The blocks and the cost of what `chunk` says of a record that was extracted from it.
    pub(crate) fn mention(&self, chunk: ChunkId, record: (Table, u32)) -> (Range<BlockId>, Cost) {
        let mentions = &self.chunk(chunk).mentions;
        let at = mentions.binary_search_by_key(&record, |it| (it.table, it.row));
        let mention = mentions[at.expect("a chunk keeps a mention for each link to it")];
        let first = self.row(Table::Chunks, chunk).view().end + mention.offset;
        (first..first + u32::from(mention.blocks), mention.cost)
    }

    pub(crate) fn pseudonym_key(&self) -> Key {
        Key(self.digest_key.derive(Label::Pseudonyms, &[]))
    }

    pub(crate) fn directory(&self) -> &Directory {
        self.directory.get_or_init(|| self.directory_of(|_| true))
    }

    pub(crate) fn directory_of(&self, shows: impl Fn(DocumentId) -> bool) -> Directory {
        let (mut directory, documents) = (Directory::default(), self.live_documents());
        directory
            .extend(documents.filter(|it| shows(it.0)).flat_map(|it| it.1.aliases.iter().copied()));
        directory
    }

    /// How a document may have `label`: as it is, or in an anonymised vault as its pseudonym.
    pub(crate) fn spellings_of_label(&self, label: &str) -> [String; 2] {
        [label.trim().to_owned(), self.pseudonym_key().label(label.trim()).to_string()]
    }

    pub(crate) fn annexes_of(&self, document: DocumentId) -> impl Iterator<Item = AnnexKey> {
        self.annexes.range((document, [0; 16])..=(document, [u8::MAX; 16])).map(|(key, _)| *key)
    }

    /// The rows of `table` that have blocks.
    pub(crate) fn rows(&self, table: Table) -> impl Iterator<Item = (u32, &Stored)> + Clone {
        (0..).zip(&self.stored[table]).filter(|(_, stored)| stored.is_live())
    }

    pub(crate) fn row(&self, table: Table, row: u32) -> Stored {
        self.stored[table].get(row as usize).copied().unwrap_or_default()
    }

    pub(crate) fn is_empty(&self) -> bool {
        TABLES.iter().all(|&table| self.rows(table).next().is_none())
    }

    pub(crate) fn live_documents(&self) -> impl Iterator<Item = (DocumentId, &DocumentRow)> {
        present(&self.documents)
    }

    /// Dangling ones too.
    pub(crate) fn live_chunks(&self) -> impl Iterator<Item = (ChunkId, &ChunkRow)> {
        present(&self.chunks)
    }

    pub(crate) fn document(&self, row: DocumentId) -> &DocumentRow {
        self.documents[row as usize].as_ref().expect("rows name only live documents")
    }

    pub(crate) fn chunk(&self, row: ChunkId) -> &ChunkRow {
        self.chunks[row as usize].as_ref().expect("links name only live chunks")
    }

    pub(crate) fn chunks_of(
        &self,
        documents: &BTreeSet<DocumentId>,
    ) -> impl Iterator<Item = ChunkId> {
        let is_among =
            |chunk: &ChunkRow| chunk.document.is_some_and(|row| documents.contains(&row));
        self.live_chunks().filter(move |(_, chunk)| is_among(chunk)).map(|(row, _)| row)
    }

    /// `documents`, and all that draw on them at any remove.
    pub(crate) fn with_derived(&self, documents: &BTreeSet<DocumentId>) -> BTreeSet<DocumentId> {
        let mut derived = FxHashMap::<_, Vec<_>>::default();
        for (row, document) in self.live_documents() {
            document
                .derived_from
                .iter()
                .for_each(|&source| derived.entry(source).or_default().push(row));
        }
        let (mut all, mut unvisited) =
            (documents.clone(), Vec::from_iter(documents.iter().copied()));
        while let Some(source) = unvisited.pop() {
            unvisited.extend(
                derived.remove(&source).into_iter().flatten().filter(|&row| all.insert(row)),
            );
        }
        all
    }

    /// The chunks with these ids, and those of the documents with these ids.
    pub(crate) fn chunks_named(&self, ids: &[String]) -> Result<Vec<ChunkId>, Error> {
        let mut is_found: FxHashMap<_, _> = ids.iter().map(|id| (id.as_str(), false)).collect();
        let mut find = |id| is_found.get_mut(id).map(|is_found| *is_found = true).is_some();
        let mut rows = Vec::new();
        for (row, _) in self.rows(Table::Chunks).filter(|_| !ids.is_empty()) {
            let name = self.chunk_name(row);
            if find(name.id) | find(name.document) {
                rows.push(row);
            }
        }
        match ids.iter().find(|id| !is_found[id.as_str()]) {
            Some(id) => Err(Error::NotFound { kind: "document or chunk", name: id.clone() }),
            None => Ok(rows),
        }
    }

    pub(crate) fn chunk_name(&self, row: ChunkId) -> ChunkName<'_> {
        let ChunkRow { id, path, document, .. } = self.chunk(row);
        ChunkName { id, path, document: document.map_or("", |row| &self.document(row).id) }
    }

    pub(crate) fn edge(&self, relation: u32) -> Edge {
        let (ends, weight) = self.ends[relation as usize];
        Edge { relation, ends, weight }
    }

    /// An entity's relations in row order, each once.
    pub(crate) fn edges_of(&self, entity: EntityId) -> impl Iterator<Item = Edge> {
        self.adjacency.get(entity).chunk_by(u32::eq).map(|rows| self.edge(rows[0]))
    }
}

fn present<T>(rows: &[Option<T>]) -> impl Iterator<Item = (u32, &T)> {
    (0..).zip(rows).filter_map(|(row, slot)| Some((row, slot.as_ref()?)))
}

impl DocumentRow {
    pub(crate) fn new(id: &str, digest: Digest, characters: usize) -> Self {
        Self {
            characters: characters.try_into().unwrap_or(u32::MAX),
            stored_at: [jiff::Timestamp::now().as_second(); 2],
            id: id.to_owned(),
            file: None,
            digest,
            labels: Vec::new(),
            date: None,
            derived_from: Vec::new(),
            reader: None,
            aliases: Vec::new(),
        }
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.digest != Digest::default()
    }
}

impl Stored {
    pub(crate) fn is_live(&self) -> bool {
        self.view_blocks > 0
    }

    pub(crate) fn view(&self) -> Range<BlockId> {
        self.first..self.first + u32::from(self.view_blocks)
    }

    /// The view and the body.
    pub(crate) fn text(&self) -> Range<BlockId> {
        self.first..self.view().end + self.body_blocks
    }
}

impl<T> ByTable<T> {
    pub(crate) fn new(value: impl FnMut(Table) -> T) -> Self {
        Self(TABLES.map(value))
    }

    pub(crate) fn try_map<U, E>(
        self,
        mut map: impl FnMut(T) -> Result<U, E>,
    ) -> Result<ByTable<U>, E> {
        let [entities, relations, chunks] = self.0;
        Ok(ByTable([map(entities)?, map(relations)?, map(chunks)?]))
    }
}

impl<T> ops::Index<Table> for ByTable<T> {
    type Output = T;

    fn index(&self, table: Table) -> &T {
        &self.0[table as usize]
    }
}

impl<T> ops::IndexMut<Table> for ByTable<T> {
    fn index_mut(&mut self, table: Table) -> &mut T {
        &mut self.0[table as usize]
    }
}
