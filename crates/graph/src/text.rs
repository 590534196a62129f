//! The text of a record, as a query shows it and as it is embedded.

use serde::{Deserialize, Serialize};

use crate::tokens::cut;
use crate::{Cost, Counter, UNKNOWN_PATH};

/// What a record is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// An entity's name.
    Entity(String),
    /// The names of a relation's ends, the smaller first.
    Relation(String, String),
}

/// An entity or a relation, merged from its fragments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordText {
    /// What it is about.
    pub subject: Subject,
    /// An entity's type, or a relation's keywords.
    pub label: String,
    /// Its fragments' descriptions, joined by [`SEPARATOR`](crate::SEPARATOR).
    pub description: String,
    /// The weight of its imported fragments. Each extracted source adds one to that.
    pub imported_weight: f64,
    /// Unix time, where a source gives one.
    pub created_at: Option<i64>,
}

/// A chunk's text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkText {
    /// The headings above it, or empty.
    pub headings: String,
    /// The passage.
    pub content: String,
}

impl Subject {
    /// The relation between two names, in either order.
    pub fn relation(one: &str, other: &str) -> Self {
        Self::Relation(one.min(other).to_owned(), one.max(other).to_owned())
    }
}

impl RecordText {
    /// What the embedder reads, laid out as LightRAG lays it out.
    pub fn embedded(&self) -> String {
        let Self { label, description, .. } = self;
        match &self.subject {
            Subject::Entity(name) => format!("{name}\n{description}"),
            Subject::Relation(source, target) => {
                format!("{label}\t{source}\n{target}\n{description}")
            }
        }
    }

    /// For a record that was extracted here: texts whose vectors, in these shares, add up to its
    /// own. Records have their names and sentences in common, so each of those is embedded once.
    pub fn blended(&self) -> Vec<(String, f32)> {
        let sentence = self.description.split(crate::SEPARATOR).next().unwrap_or_default();
        let parts = match &self.subject {
            Subject::Entity(name) => vec![(&**name, 0.75), (sentence, 0.5)],
            Subject::Relation(source, target) => {
                vec![(&*self.label, 0.4), (source, 0.25), (target, 0.25), (sentence, 0.7)]
            }
        };
        parts.into_iter().map(|(text, share)| (text.to_owned(), share)).collect()
    }

    /// What its line in a context costs.
    pub fn cost(&self, counter: &mut Counter) -> Cost {
        counter.cost(&self.line(&self.description))
    }

    /// Shortens the description until the line fits `budget`. False if no length would do.
    pub fn cut_to(&mut self, budget: u32) -> bool {
        let end = cut(&self.description, budget, |description| self.line(description));
        self.description.truncate(end.unwrap_or(0));
        end.is_some()
    }

    fn line(&self, description: &str) -> String {
        match &self.subject {
            Subject::Entity(name) => entity_line(name, &self.label, description),
            Subject::Relation(source, target) => relation_line(source, target, description),
        }
    }
}

impl ChunkText {
    /// What the embedder reads.
    pub fn embedded(&self) -> String {
        let Self { headings, content } = self;
        if headings.is_empty() { content.clone() } else { format!("{headings}\n{content}") }
    }

    /// What its line in a context costs, as a chunk of the file at `path`.
    pub fn cost(&self, path: &str, counter: &mut Counter) -> Cost {
        counter.cost(&chunk_line(any_reference(path), &self.content, &self.headings))
    }

    /// Shortens the content until the line fits `budget`. False if no length would do.
    pub fn cut_to(&mut self, path: &str, budget: u32) -> bool {
        let line = |content: &str| chunk_line(any_reference(path), content, &self.headings);
        let end = cut(&self.content, budget, line);
        self.content.truncate(end.unwrap_or(0));
        end.is_some()
    }
}

/// Whether chunks of the file at `path` get a reference.
pub fn is_citable(path: &str) -> bool {
    !path.is_empty() && path != UNKNOWN_PATH
}

/// Every number below 1,000 is one token, so a line's cost does not depend on which it gets.
fn any_reference(path: &str) -> &'static str {
    if is_citable(path) { "1" } else { "" }
}

pub(crate) fn entity_line(name: &str, kind: &str, description: &str) -> String {
    json_line(&[("entity", name), ("type", kind), ("description", description)])
}

pub(crate) fn relation_line(source: &str, target: &str, description: &str) -> String {
    json_line(&[("entity1", source), ("entity2", target), ("description", description)])
}

pub(crate) fn chunk_line(reference: &str, content: &str, headings: &str) -> String {
    let fields =
        [("reference_id", reference), ("content", content), ("content_headings", headings)];
    json_line(&fields[..if headings.is_empty() { 2 } else { 3 }])
}

/// An object of strings, spaced as Python writes it. Compact JSON has other token counts.
pub(crate) fn json_line(fields: &[(&str, &str)]) -> String {
    let mut line = Vec::with_capacity(fields.iter().map(|(_, value)| value.len() + 32).sum());
    for (key, value) in fields {
        line.extend(if line.is_empty() { &b"{\""[..] } else { b", \"" });
        line.extend(key.as_bytes());
        line.extend(b"\": ");
        serde_json::to_writer(&mut line, value).expect("a vector takes any write");
    }
    line.push(b'}');
    String::from_utf8(line).expect("JSON is UTF-8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_spaced_and_escaped_as_python_does_it() {
        assert_eq!(
            entity_line("Zoë", "person", "said \"hi\"\n\u{1}"),
            r#"{"entity": "Zoë", "type": "person", "description": "said \"hi\"\n\u0001"}"#
        );
    }
}
