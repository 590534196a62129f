//! What the vault should hold, as a plain map, and whether a vault or an answer agrees with it.

use std::collections::BTreeMap;

use veilrag::parts::graph::SEPARATOR;
use veilrag::{Error, Memory, Metadata, Mode, Options, Query, Retrieved, Settings, Vault};

use crate::support::{self, WordEmbedder, contents, document};

/// A document, which is short enough to be one chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub text: String,
    /// Each ingest has its own, so it also tells a document's versions apart.
    pub labels: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Model {
    pub pages: BTreeMap<String, Page>,
    pub settings: Settings,
}

pub fn options() -> Options {
    let model = veilrag::Model::Custom(WordEmbedder::named("words", 24));
    Options { model, names: veilrag::Names::ByRule, ..Options::default() }
}

impl Model {
    /// Compares what is resident, which takes no request to the store.
    pub fn is_listed_by(&self, vault: &Vault) -> Result<bool, Error> {
        let documents = vault.documents()?;
        let listed = documents.iter().map(|one| (&one.id, Vec::from_iter(&one.labels)));
        let expected = self.pages.iter().map(|(id, page)| (id, Vec::from_iter(&page.labels)));
        Ok(vault.settings() == self.settings
            && BTreeMap::from_iter(listed) == BTreeMap::from_iter(expected))
    }

    /// Compares every text, record and vector with those of a new vault that met no fault.
    pub fn audit(&self, vault: &mut Vault) -> Result<(), String> {
        let settings = Settings { memory: Memory::All, capacity: 1, ..self.settings };
        let (environment, root) = (support::World::default().environment(), support::World::root());
        let mut fresh = Vault::create_in(environment, root, settings, options()).unwrap();
        let documents = self.pages.iter().map(|(id, page)| document(id, &page.text));
        fresh.ingest(&Vec::from_iter(documents), &Metadata::default()).unwrap();

        let (found, expected) = (contents(vault), contents(&mut fresh));
        let mut names = found.keys().chain(expected.keys());
        match names.find(|&name| found.get(name) != expected.get(name)) {
            Some(name) => {
                Err(format!("{name} is {:?}, not {:?}", found.get(name), expected.get(name)))
            }
            None => Ok(()),
        }
    }

    /// All that was found must come from present documents, and a question that quotes a
    /// document whole must find it.
    pub fn check_answer(&self, query: &Query, found: &Retrieved) -> Result<(), String> {
        for chunk in &found.chunks {
            if self.pages.get(&chunk.document).is_none_or(|page| page.text != chunk.content) {
                return Err(format!("{} does not say {:?}", chunk.document, chunk.content));
            }
        }
        let entities = found.entities.iter().map(|it| (&it.name, &it.description, &it.provenance));
        let relations =
            found.relations.iter().map(|it| (&it.source, &it.description, &it.provenance));
        for (name, description, provenance) in entities.chain(relations) {
            let page = |path: &String| self.pages.get(path.trim_end_matches(".txt"));
            let cited: Option<Vec<_>> = provenance.paths.iter().map(page).collect();
            if cited.is_none_or(|pages| pages.iter().any(|page| !page.text.contains(name))) {
                return Err(format!("{name} is not in all of {:?}", provenance.paths));
            }
            let is_said = |part: &str| self.pages.values().any(|page| page.text.contains(part));
            // A token limit can cut the description within a separator.
            let fragments = description.split(SEPARATOR).filter_map(|part| part.split('<').next());
            let mut parts = fragments.flat_map(|fragment| fragment.split(". "));
            if let Some(part) = parts.find(|part| !is_said(part)) {
                return Err(format!("no document says {part:?}"));
            }
        }
        let is_quoted = self.pages.values().any(|page| page.text == query.text);
        let is_found = found.chunks.iter().any(|chunk| chunk.content == query.text);
        if is_quoted && !is_found && matches!(query.mode, Mode::Naive | Mode::Mix) {
            return Err(format!("{:?} was not found", query.text));
        }
        Ok(())
    }
}
