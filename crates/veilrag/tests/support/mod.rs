//! A vault in memory, with a quick embedder, a virtual clock and seeded randomness.

#![allow(dead_code, reason = "each test file uses its own part")]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use veilrag::parts::crypto::{Secret, Stream, sha256};
use veilrag::parts::graph::{Chunk, Corpus, Document, Entity, Fragment, Origin, Relation};
use veilrag::parts::ingest::ImportKind;
use veilrag::parts::models;
use veilrag::parts::store::{MemoryStore, Observed, Request};
use veilrag::parts::vault::{Clock, Environment, MemoryAnchor, VirtualClock};
use veilrag::{
    Dangling, Embedder, EmbedderId, Erasure, Error, Format, Imported, Metadata, Model, Options,
    RecordFields, RerankModel, Reranker, Settings, SourceDocument, Subject, Vault,
};

/// Sums a random direction for each distinct word, so texts that share words are near.
pub struct WordEmbedder(EmbedderId);

impl WordEmbedder {
    pub fn named(name: &str, dimension: usize) -> Arc<Self> {
        Arc::new(Self(EmbedderId {
            name: name.to_owned(),
            fingerprint: name.to_owned(),
            dimension,
        }))
    }

    pub fn vector(&self, text: &str) -> Vec<f32> {
        let text = text.to_lowercase();
        let words = text.split(|letter: char| !letter.is_alphanumeric()).take(self.window());
        let mut vector = vec![1e-3; self.0.dimension];
        for word in words.filter(|word| !word.is_empty()).collect::<std::collections::BTreeSet<_>>()
        {
            let bits = sha256(format!("{} {word}", self.0.name).as_bytes());
            for (index, value) in vector.iter_mut().enumerate() {
                *value += if bits[index / 8 % 32] >> (index % 8) & 1 == 1 { 1.0 } else { -1.0 };
            }
        }
        vector
    }
}

impl Embedder for WordEmbedder {
    fn id(&self) -> &EmbedderId {
        &self.0
    }

    fn window(&self) -> usize {
        60
    }

    fn count_tokens(&self, text: &str) -> usize {
        text.split_whitespace().count()
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, models::Error> {
        Ok(texts.iter().map(|text| self.vector(text)).collect())
    }
}

/// Likes passages for their count of the word "best".
struct Flatterer;

impl Reranker for Flatterer {
    fn score(&self, _: &str, passages: &[&str]) -> Result<Vec<f32>, models::Error> {
        Ok(passages.iter().map(|it| it.matches("best").count() as f32).collect())
    }
}

pub fn embedder() -> Arc<WordEmbedder> {
    WordEmbedder::named("words", 128)
}

pub fn options() -> Options {
    Options {
        model: Model::Custom(embedder()),
        names: veilrag::Names::ByRule,
        reranker: RerankModel::custom(Arc::new(Flatterer)),
        ..Options::default()
    }
}

/// A store and an anchor, and all that the store has seen, with when.
#[derive(Default)]
pub struct World {
    pub store: Arc<MemoryStore>,
    pub anchor: Arc<MemoryAnchor>,
    pub seen: Arc<Mutex<Vec<(Duration, Request)>>>,
    pub clock: Arc<VirtualClock>,
    pub engines: AtomicU64,
}

impl World {
    pub fn root() -> Secret {
        Secret::from_bytes([1; 32])
    }

    pub fn environment(&self) -> Environment {
        let (seen, clock) = (self.seen.clone(), self.clock.clone());
        let observer = move |request| {
            seen.lock().unwrap().push((clock.now(), request));
            Ok(())
        };
        let engine_seed =
            Self::root().authenticate(&self.engines.fetch_add(1, Ordering::Relaxed).to_le_bytes());
        Environment {
            store: Arc::new(Observed::new(self.store.clone(), observer)),
            anchor: self.anchor.clone(),
            clock: self.clock.clone(),
            entropy: Box::new(Stream::new(&engine_seed)),
            rebuild_bytes: 256 << 10,
            interrupt: Arc::default(),
        }
    }

    pub fn create(&self, settings: Settings) -> Vault {
        Vault::create_in(self.environment(), Self::root(), settings, options()).unwrap()
    }

    pub fn open(&self) -> Vault {
        Vault::open_in(self.environment(), Self::root(), options()).unwrap()
    }

    pub fn take_seen(&self) -> Vec<(Duration, Request)> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

pub fn small() -> Settings {
    Settings { capacity: 512, ..Settings::default() }
}

pub fn document(id: &str, text: &str) -> SourceDocument {
    let path = format!("{id}.txt");
    SourceDocument {
        id: id.to_owned(),
        path,
        file: None,
        title: None,
        text: text.to_owned(),
        format: Format::Plain,
        is_partial: false,
    }
}

pub fn ingest(vault: &mut Vault, documents: &[(&str, &str)]) -> veilrag::IngestReport {
    let documents: Vec<_> = documents.iter().map(|(id, text)| document(id, text)).collect();
    vault.ingest(&documents, &Metadata::default()).unwrap()
}

pub fn erase(vault: &mut Vault, ids: &[&str]) -> Result<veilrag::Receipt, Error> {
    vault.erase(&Erasure {
        documents: ids.iter().map(|&id| id.to_owned()).collect(),
        ..Erasure::default()
    })
}

pub fn entity(name: &str) -> Subject {
    Subject::Entity(name.to_owned())
}

pub fn describing(description: &str) -> RecordFields {
    RecordFields { description: Some(description.to_owned()), ..RecordFields::default() }
}

/// A graph as another system might have extracted it, with no vectors.
#[derive(Clone, Default)]
pub struct Graph(pub Corpus);

impl Graph {
    /// A document of one chunk. Returns the chunk's row.
    pub fn passage(&mut self, id: &str, text: &str) -> u32 {
        self.0.chunks.push(Chunk {
            id: format!("{id}-0"),
            document: Some(self.0.documents.len() as u32),
            path: format!("{id}.txt"),
            text: text.to_owned(),
            ..Chunk::default()
        });
        self.0.documents.push(Document { id: id.to_owned() });
        self.0.chunks.len() as u32 - 1
    }

    pub fn entity(&mut self, name: &str, description: &str, sources: &[u32]) -> u32 {
        let fragments = vec![fragment("thing", description, 0.0, sources)];
        self.0.entities.push(Entity { name: name.to_owned(), fragments, vector: None });
        self.0.entities.len() as u32 - 1
    }

    pub fn relation(
        &mut self,
        mut ends: [u32; 2],
        description: &str,
        weight: f64,
        sources: &[u32],
    ) {
        ends.sort_by_key(|&end| &self.0.entities[end as usize].name);
        let fragments = vec![fragment("link", description, weight, sources)];
        self.0.relations.push(Relation { ends, fragments, vector: None });
    }

    pub fn import_into(&self, vault: &mut Vault) -> Result<veilrag::ImportReport, veilrag::Error> {
        let dimension = self.0.chunks[0].vector.as_ref().map(|vector| vector.halves().len());
        let (corpus, dangling) = (self.0.clone(), Dangling::default());
        vault.import(
            Imported { corpus, kind: ImportKind::Bundle, dimension, dangling, model: None },
            &Metadata::default(),
        )
    }
}

fn fragment(label: &str, description: &str, weight: f64, sources: &[u32]) -> Fragment {
    Fragment {
        origin: Origin::Imported,
        sources: sources.to_vec(),
        further_sources: Vec::new(),
        label: label.to_owned(),
        description: description.to_owned(),
        weight,
        salience: 0,
        created_at: None,
    }
}

/// All of a vault's graph, text and vectors, by name, so that row numbers do not matter.
pub fn contents(vault: &mut Vault) -> BTreeMap<String, String> {
    let corpus = vault.corpus().unwrap();
    let tell = |fragments: &[Fragment], vector| {
        let Fragment { sources, further_sources, label, description, weight, .. } = &fragments[0];
        let ids = sources.iter().chain(further_sources).map(|&row| &corpus.chunks[row as usize].id);
        format!(
            "{label} | {description} | {weight} | {:?} | {}",
            Vec::from_iter(ids),
            digest(vector)
        )
    };
    let name = |row: u32| &corpus.entities[row as usize].name;
    let mut all = BTreeMap::new();
    for chunk in &corpus.chunks {
        let owner = chunk.document.map(|row| &corpus.documents[row as usize].id);
        let Chunk { id, path, headings, text, vector, .. } = chunk;
        all.insert(
            format!("chunk {id}"),
            format!("{owner:?} | {path} | {headings} | {text} | {}", digest(vector)),
        );
    }
    for entity in &corpus.entities {
        all.insert(format!("entity {}", entity.name), tell(&entity.fragments, &entity.vector));
    }
    for Relation { ends, fragments, vector } in &corpus.relations {
        all.insert(
            format!("relation {} / {}", name(ends[0]), name(ends[1])),
            tell(fragments, vector),
        );
    }
    assert_eq!(all.len(), corpus.chunks.len() + corpus.entities.len() + corpus.relations.len());
    all
}

fn digest(vector: &impl std::fmt::Debug) -> String {
    hex::encode(&sha256(format!("{vector:?}").as_bytes())[..4])
}

/// A hundred passages, 1,500 entities in a hundred topics, and a hub with 600 of them as spokes.
pub fn hub_and_topics() -> Graph {
    let mut graph = Graph::default();
    for index in 0..100 {
        graph.passage(&format!("d{index}"), &format!("topic{index} ").repeat(1 + 9 * index));
    }
    for index in 0..ENTITIES {
        graph.entity(&format!("name{index}"), &format!("topic{}", index % 100), &[index % 100]);
    }
    let hub = graph.entity("hub", "centre", &Vec::from_iter(0..100));
    for index in 0..SPOKES {
        let (topic, next) = (format!("topic{}", index % 100), SPOKES + index);
        graph.relation([hub, index], "spoke", 1.0, &[index % 100]);
        graph.relation([next, next + 1], &topic, 1.0, &[index % 100]);
    }
    graph
}

pub const ENTITIES: u32 = 1500;
pub const SPOKES: u32 = 600;

/// Low limits, and room for that graph.
pub fn modest(index: veilrag::Index) -> Settings {
    let most = veilrag::Limits::default();
    let limits = veilrag::Limits {
        top_k: 10,
        chunk_top_k: 5,
        rerank_pool: 8,
        max_relation_tokens: 1000,
        ..most
    };
    Settings { limits, index, capacity: 6000, ..Settings::default() }
}

/// Questions about that graph, in each of LightRAG's modes.
pub fn questions() -> impl Iterator<Item = veilrag::Query> {
    let topics = (0..12).map(|index| format!("name{} topic{}", 101 * index, index));
    topics.chain(["hub centre".to_owned()]).flat_map(|text| {
        veilrag::Mode::LIGHTRAG.map(|mode| veilrag::Query { mode, ..veilrag::Query::new(&text) })
    })
}

pub fn answers(vault: &mut Vault) -> Vec<veilrag::Retrieved> {
    questions().map(|query| vault.query(&query).unwrap().found).collect()
}
