//! What a query returns.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::multihop::Holders;
use crate::text::is_citable;
use crate::{Hop, Mode, RecordText, Request, Rows, Source, Sources, Step, Subject, Table, Texts};

/// LightRAG lists no more files than this for one record.
const LISTED_PATHS: usize = 75;

/// What a query found, best first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retrieved {
    /// The mode that it ran in.
    pub mode: Mode,
    /// Entities, within their token budget.
    pub entities: Vec<FoundEntity>,
    /// Relations, within their token budget.
    pub relations: Vec<FoundRelation>,
    /// Passages, within what the total budget has left.
    pub chunks: Vec<FoundChunk>,
    /// The passages' files. A [`FoundChunk::reference`] of 1 means the first.
    pub references: Vec<String>,
    /// How many of each there were before the budgets.
    pub counts: Counts,
}

/// An entity in a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundEntity {
    /// Its name.
    pub name: String,
    /// Its type.
    pub kind: String,
    /// What its sources say, joined by [`SEPARATOR`](crate::SEPARATOR).
    pub description: String,
    /// Where it came from.
    pub provenance: Provenance,
}

/// A relation in a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundRelation {
    /// The end with the smaller name.
    pub source: String,
    /// The other end.
    pub target: String,
    /// What kind of relation it is.
    pub keywords: String,
    /// What its sources say, joined by [`SEPARATOR`](crate::SEPARATOR).
    pub description: String,
    /// Its strength.
    pub weight: f64,
    /// Where it came from.
    pub provenance: Provenance,
}

/// Where an entity or a relation came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// The ids of the chunks that it cites.
    pub chunks: Vec<String>,
    /// Their files.
    pub paths: Vec<String>,
    /// Unix time, where an import gave one.
    pub created_at: Option<i64>,
}

/// A passage in a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FoundChunk {
    /// Its id.
    pub id: String,
    /// Its document's id.
    pub document: String,
    /// Its file.
    pub path: String,
    /// Its file's number among the references, unless the file is not known.
    pub reference: Option<usize>,
    /// The headings above it, or empty.
    pub headings: String,
    /// Its text.
    pub content: String,
    /// A reranker's log-odds, or else in multihop mode its weight as a share of the best chunk's.
    pub score: Option<f32>,
    /// In multihop mode, the way from the question to it.
    pub trail: Vec<Step>,
    /// In mix and multihop modes, a bit for each of the question's exact terms that it has.
    #[serde(skip)]
    pub exact_terms: u32,
}

/// How many rows of each table a query found, before the budgets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Counts {
    pub entities_found: usize,
    pub relations_found: usize,
    pub chunks_found: usize,
    /// What the total budget had left for chunks.
    pub chunk_tokens: u32,
}

impl Counts {
    /// The tokens that the fetched chunks may take.
    pub(crate) fn budget(&self, request: &Request) -> u32 {
        request.pool_tokens.unwrap_or(self.chunk_tokens)
    }
}

impl Retrieved {
    /// Whether there are no results.
    pub fn is_empty(&self) -> bool {
        self.entities.is_empty() && self.relations.is_empty() && self.chunks.is_empty()
    }

    /// Adds a fetched entity or relation.
    pub fn push(&mut self, text: RecordText, sources: &Sources, source: &impl Source) {
        let names = || sources.chunks.iter().map(|&chunk| source.name(chunk));
        let paths = names().map(|name| name.path).filter(|path| !path.is_empty());
        let provenance = Provenance {
            chunks: names().map(|name| name.id.to_owned()).collect(),
            paths: distinct(paths).take(LISTED_PATHS).collect(),
            created_at: text.created_at,
        };
        let RecordText { subject, label, description, imported_weight, .. } = text;
        match subject {
            Subject::Entity(name) => {
                self.entities.push(FoundEntity { name, kind: label, description, provenance });
            }
            Subject::Relation(source, target) => self.relations.push(FoundRelation {
                source,
                target,
                keywords: label,
                description,
                weight: imported_weight + f64::from(sources.extracted),
                provenance,
            }),
        }
    }

    /// Gives each chunk a reference of its own, so that an answer can cite a page.
    pub fn number_passages(&mut self) {
        self.references = self.chunks.iter().map(|chunk| chunk.path.clone()).collect();
        (1..).zip(&mut self.chunks).for_each(|(number, chunk)| chunk.reference = Some(number));
    }

    /// Numbers the files by how many chunks each gave, and then by first appearance.
    pub(crate) fn number_references(&mut self) {
        let paths = || self.chunks.iter().map(|chunk| chunk.path.as_str());
        let mut cited: Vec<_> = distinct(paths().filter(|path| is_citable(path))).collect();
        cited.sort_by_cached_key(|cited| Reverse(paths().filter(|path| path == cited).count()));
        for chunk in &mut self.chunks {
            chunk.reference = cited.iter().position(|path| *path == chunk.path).map(|at| at + 1);
        }
        self.references = cited;
    }
}

/// What retrieval decided, before any text.
pub struct Selection {
    pub(crate) rows: Rows,
    /// The entities', then the relations'.
    pub(crate) sources: Vec<Sources>,
    pub(crate) counts: Counts,
    /// In multihop mode, one for each chunk.
    pub(crate) hops: Vec<Hop>,
    pub(crate) exact: Vec<Holders>,
}

impl Selection {
    /// The rows whose text it needs.
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// Joins the selection to its text, cutting any first item that is over its budget.
    pub fn assemble(self, source: &impl Source, request: &Request, texts: Texts) -> Retrieved {
        let mut result =
            Retrieved { mode: request.mode, counts: self.counts, ..Retrieved::default() };
        let Self { rows, sources, counts, hops, exact } = self;
        let (chunk_budget, mut names) = (counts.budget(request), Vec::new());
        let (entity_budget, relation_budget) =
            (request.limits.max_entity_tokens, request.limits.max_relation_tokens);
        let entities = rows.entities.iter().map(|&row| (Table::Entities, row, entity_budget));
        let relations = rows.relations.iter().map(|&row| (Table::Relations, row, relation_budget));

        let records = entities.chain(relations).zip(texts.records).zip(sources);
        for (((table, row, budget), mut text), sources) in records {
            if source.cost(table, row).alone() <= budget || text.cut_to(budget) {
                names.extend((table == Table::Entities).then_some(row));
                result.push(text, &sources, source);
            }
        }
        // An entity that its budget left out is missing from its trails too.
        let named = |step: &Step<_, _>| match *step {
            Step::Meaning => Some(Step::Meaning),
            Step::Words => Some(Step::Words),
            Step::Title => Some(Step::Title),
            Step::Chunk(row) => Some(Step::Chunk(source.name(row).id.to_owned())),
            Step::Entity(row) => {
                let at = names.iter().position(|&named| named == row)?;
                Some(Step::Entity(result.entities[at].name.clone()))
            }
        };
        let mut hops = hops.iter();
        for (&row, mut text) in rows.chunks.iter().zip(texts.chunks) {
            let hop = hops.next();
            let (name, cost) = (source.name(row), source.cost(Table::Chunks, row));
            if cost.alone() <= chunk_budget || text.cut_to(name.path, chunk_budget) {
                result.chunks.push(FoundChunk {
                    id: name.id.to_owned(),
                    document: name.document.to_owned(),
                    path: name.path.to_owned(),
                    reference: None,
                    headings: text.headings,
                    content: text.content,
                    score: hop.map(|hop| hop.score),
                    trail: hop.iter().flat_map(|hop| &hop.trail).filter_map(named).collect(),
                    exact_terms: (0..)
                        .zip(&exact)
                        .filter(|it| it.1.has(row))
                        .map(|it| 1 << it.0)
                        .sum(),
                });
            }
        }
        result.number_references();
        result
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> impl Iterator<Item = String> {
    let mut seen = FxHashSet::default();
    texts.filter(move |&text| seen.insert(text)).map(str::to_owned)
}
