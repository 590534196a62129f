//! Numbers entities and relations in the order of their first mention.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use veilrag_graph::{Chunk, Corpus, Document, Entity, EntityId, Fragment, Relation, Vector};

/// A graph under construction, with one record for each name and for each unordered pair.
#[derive(Default)]
pub(crate) struct Graph {
    pub entities: IndexMap<String, Record, FxBuildHasher>,
    pub relations: IndexMap<[EntityId; 2], Record, FxBuildHasher>,
}

/// What is known so far of an entity or a relation.
#[derive(Default)]
pub(crate) struct Record {
    pub fragments: Vec<Fragment>,
    pub vector: Option<Vector>,
}

impl Graph {
    /// The row of the entity called `name`, which starts with no fragment if it is new.
    pub fn entity(&mut self, name: &str) -> usize {
        self.entities
            .get_index_of(name)
            .unwrap_or_else(|| self.entities.insert_full(name.to_owned(), Record::default()).0)
    }

    /// As [`Graph::entity`], for the relation between two names, and for the names too.
    pub fn relation(&mut self, names: [&str; 2]) -> usize {
        let ends = sorted(names).map(|name| self.entity(name) as EntityId);
        let entry = self.relations.entry(ends);
        let row = entry.index();
        entry.or_default();
        row
    }

    pub fn find_relation(&self, names: [&str; 2]) -> Option<usize> {
        let [smaller, larger] = sorted(names).map(|name| self.entities.get_index_of(name));
        self.relations.get_index_of(&[smaller? as EntityId, larger? as EntityId])
    }

    pub fn into_corpus(self, documents: Vec<Document>, chunks: Vec<Chunk>) -> Corpus {
        let entity = |(name, Record { fragments, vector })| Entity { name, fragments, vector };
        let relation = |(ends, Record { fragments, vector })| Relation { ends, fragments, vector };
        Corpus {
            documents,
            chunks,
            entities: self.entities.into_iter().map(entity).collect(),
            relations: self.relations.into_iter().map(relation).collect(),
        }
    }
}

fn sorted([a, b]: [&str; 2]) -> [&str; 2] {
    [a.min(b), a.max(b)]
}
