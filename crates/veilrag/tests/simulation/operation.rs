//! What a user does: drawn at random, done to a vault, and done to the model.

use veilrag::{
    Erasure, Error, Index, Limits, Memory, Metadata, Mode, Query, Retrieved, Settings,
    SourceDocument, Vault,
};

use crate::dice::Dice;
use crate::model::{Model, Page};
use crate::support::document;

const PEOPLE: [&str; 5] = ["Ada Quill", "Ben Marsh", "Cora Vane", "Dev Okafor", "Eli Stone"];
const DOCUMENT_IDS: usize = 14;
/// A label this long makes a change that no single journal entry can carry.
const LONG_LABEL_BYTES: usize = 40_000;

pub enum Operation {
    /// One after another, each starting while the last still commits.
    Ask(Vec<Query>),
    AskTogether(Vec<Query>),
    Ingest {
        documents: Vec<SourceDocument>,
        label: String,
    },
    Erase(Erasure),
    Configure(Settings),
    Verify,
}

pub type Answers = Vec<(Query, Retrieved)>;

impl Operation {
    /// `serial` is new each time, so that no update leaves the vault as it was.
    pub fn draw(model: &Model, serial: usize, dice: &mut Dice) -> Self {
        match dice.below(20) {
            0..=15 if model.pages.is_empty() => Self::draw_ingest(serial, dice),
            0..=6 => {
                let count = dice.pick(&[1, 1, 1, 2, 3, 17]);
                let queries = (0..count).map(|_| draw_query(model, dice)).collect();
                if count > 1 && dice.one_in(2) {
                    Self::AskTogether(queries)
                } else {
                    Self::Ask(queries)
                }
            }
            7..=13 => Self::draw_ingest(serial, dice),
            14..=17 => Self::Erase(draw_erasure(model, dice)),
            18 => Self::Configure(draw_settings(serial, dice)),
            _ => Self::Verify,
        }
    }

    /// An ingest of an id that no other operation adds, so that their order does not matter.
    pub fn draw_rival(serial: usize, dice: &mut Dice) -> Self {
        let id = format!("rival{serial}");
        Self::Ingest { documents: vec![draw_document(&id, serial, dice)], label: id }
    }

    pub fn name(&self, model: &Model) -> &'static str {
        let is_known = |document: &SourceDocument| model.pages.contains_key(&document.id);
        match self {
            Self::Ask(_) => "ask",
            Self::AskTogether(_) => "ask together",
            Self::Ingest { .. } if self.has_long_change() => "ingest a long change",
            Self::Ingest { documents, .. } if documents.iter().any(is_known) => "replace",
            Self::Ingest { .. } => "add",
            Self::Erase(erasure) if erasure.shred => "shred",
            Self::Erase(_) => "erase",
            Self::Configure(_) => "configure",
            Self::Verify => "verify",
        }
    }

    pub fn has_long_change(&self) -> bool {
        matches!(self, Self::Ingest { label, .. } if label.len() >= LONG_LABEL_BYTES)
    }

    /// Keeps the answers that came before any failure.
    pub fn perform(&self, vault: &mut Vault, answers: &mut Answers) -> Result<(), Error> {
        match self {
            Self::Ask(queries) => {
                for query in queries {
                    answers.push((query.clone(), vault.query(query)?.found));
                }
                vault.settle().map(drop)
            }
            Self::AskTogether(queries) => {
                let found = vault.query_all(queries)?.into_iter().map(|answer| answer.found);
                answers.extend(queries.iter().cloned().zip(found));
                vault.settle().map(drop)
            }
            Self::Ingest { documents, label } => {
                let metadata =
                    Metadata { labels: vec![label.clone()], relabel: true, ..Metadata::default() };
                vault.ingest(documents, &metadata).map(drop)
            }
            Self::Erase(erasure) => vault.erase(erasure).map(drop),
            Self::Configure(settings) => vault.configure(*settings, false),
            Self::Verify => vault.verify().map(drop),
        }
    }

    pub fn apply(&self, model: &mut Model) {
        match self {
            Self::Ingest { documents, label } => {
                for SourceDocument { id, text, .. } in documents {
                    let labels = vec![label.clone()];
                    model.pages.insert(id.clone(), Page { text: text.clone(), labels });
                }
            }
            Self::Erase(Erasure { documents, labels, .. }) => {
                model.pages.retain(|id, page| {
                    !documents.contains(id)
                        && !page.labels.iter().any(|label| labels.contains(label))
                });
            }
            Self::Configure(settings) => model.settings = *settings,
            Self::Ask(_) | Self::AskTogether(_) | Self::Verify => {}
        }
    }

    fn draw_ingest(serial: usize, dice: &mut Dice) -> Self {
        let (first, count) = (dice.below(DOCUMENT_IDS), dice.pick(&[1, 1, 1, 2, 6]));
        let ids = (first..first + count).map(|number| format!("d{}", number % DOCUMENT_IDS));
        let documents = ids.map(|id| draw_document(&id, serial, dice)).collect();
        let padding = if count == 1 && dice.one_in(6) { LONG_LABEL_BYTES } else { 0 };
        Self::Ingest { documents, label: format!("batch{serial}{}", "-".repeat(padding)) }
    }
}

/// Small capacities make the vault grow, and the largest gives it subtrees to spill.
pub fn draw_settings(serial: usize, dice: &mut Dice) -> Settings {
    let limits = Limits {
        top_k: dice.pick(&[1, 3]),
        chunk_top_k: dice.pick(&[2, 3]),
        rerank_pool: 4,
        max_entity_tokens: dice.pick(&[100, 300]),
        max_relation_tokens: 150,
        max_total_tokens: 4000,
    };
    let memory = match dice.below(12) {
        0 => Memory::Low,
        1..=6 => Memory::Standard,
        7 | 8 => Memory::High,
        _ => Memory::All,
    };
    let index = if dice.one_in(5) { Index::Compass } else { Index::Auto };
    let capacity = dice.pick(&[8, 40, 150, 150, 300, 520]) + serial as u32;
    Settings { limits, memory, index, capacity }
}

pub fn draw_query(model: &Model, dice: &mut Dice) -> Query {
    let quoted = dice.pick_any(model.pages.values()).filter(|_| !dice.one_in(3));
    let text =
        quoted.map_or_else(|| format!("Who met {}?", dice.pick(&PEOPLE)), |page| page.text.clone());
    Query { mode: dice.pick(&Mode::ALL), ..Query::new(text) }
}

/// Sentences over a few names, so that records gather sources and lose them again.
fn draw_document(id: &str, serial: usize, dice: &mut Dice) -> SourceDocument {
    let sentences = (0..=dice.below(3)).map(|line| {
        let (one, other, ward) = (dice.pick(&PEOPLE), dice.pick(&PEOPLE), dice.below(12));
        format!("{one} met {other} at Ward K{ward} about case {serial}{id}x{line}.")
    });
    document(id, &Vec::from_iter(sentences).join(" "))
}

fn draw_erasure(model: &Model, dice: &mut Dice) -> Erasure {
    let mut erasure = Erasure { shred: dice.one_in(4), ..Erasure::default() };
    match dice.pick_any(model.pages.iter()) {
        Some((_, page)) if dice.one_in(3) => erasure.labels.push(page.labels[0].clone()),
        Some((id, _)) => erasure.documents.push(id.clone()),
        None => erasure.shred = true,
    }
    erasure
}
