//! A graph that an LLM draws, when the LLM is not to be relied on.

mod support;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use support::{World, contents, erase, ingest, small};
use veilrag::parts::models::{Error as ModelError, Prompt};
use veilrag::{Llm, Metadata, Options, Query, Vault};

/// Relates the first and the last word of a passage, and has trouble with one that has a certain word.
#[derive(Default)]
struct Puppet {
    asked: Mutex<Vec<Value>>,
    trouble: Mutex<Option<(&'static str, Trouble)>>,
}

type Trouble = fn() -> Result<Value, ModelError>;

impl Llm for Puppet {
    fn name(&self) -> &'static str {
        "puppet"
    }

    fn converse(
        &self,
        _: &[veilrag::Message],
        _: &mut dyn FnMut(&str) -> bool,
    ) -> Result<(), ModelError> {
        unreachable!("a vault asks for no answers")
    }

    fn ask(&self, Prompt { data, .. }: &Prompt) -> Result<Value, ModelError> {
        self.asked.lock().unwrap().push(data.clone());
        if let Some(statements) = data["statements"].as_array() {
            return Ok(json!({ "summary": format!("A digest of {}.", statements.len()) }));
        }
        let Some(passage) = data["passage"].as_str() else {
            return Ok(json!({ "things": ["Gannet"], "themes": ["boats"] }));
        };
        if let Some((_, fail)) = self.trouble.lock().unwrap().filter(|it| passage.contains(it.0)) {
            return fail();
        }
        let words = Vec::from_iter(passage.trim_end_matches(['.', '\n']).split(' '));
        let (source, target) = (words[0], words[words.len() - 1]);
        Ok(json!({
            "entities": [{ "name": source, "type": "Person", "description": passage }],
            "relations": [
                { "source": source, "target": target, "keywords": ["tie"], "description": passage },
                { "source": source, "target": source, "keywords": [], "description": "" },
            ],
        }))
    }
}

impl Puppet {
    fn take_count(&self) -> usize {
        std::mem::take(&mut *self.asked.lock().unwrap()).len()
    }
}

fn open(world: &World, llm: &Arc<Puppet>) -> Vault {
    let options = Options { llm: Some(llm.clone()), ..support::options() };
    if world.store.areas().is_empty() {
        world.create(small()).close().unwrap();
    }
    Vault::open_in(world.environment(), World::root(), options).unwrap()
}

/// Two chunks, of which only the second has "Westport".
fn long() -> String {
    format!("Ada {}Gannet.\n\nBen {}Westport.", "rows ".repeat(40), "sails ".repeat(40))
}

#[test]
fn its_entities_relations_and_keywords_are_used() {
    let llm = Arc::default();
    let mut vault = open(&World::default(), &llm);
    ingest(&mut vault, &[("a", "Ada moors Gannet."), ("b", "ADA's crew paints gannet.")]);
    let all = contents(&mut vault);
    let records = all.keys().filter(|key| !key.starts_with("chunk"));
    assert!(records.eq(["entity Ada", "entity Gannet", "relation Ada / Gannet"]), "{all:?}");
    assert!(all["entity Ada"].starts_with("person | "));
    let answer = vault.query(&Query::new("Which boat?")).unwrap();
    assert_eq!(
        (&*answer.keywords.low_level[0], &*answer.found.entities[0].name),
        ("Gannet", "Gannet")
    );
}

#[test]
fn a_bad_reply_fails_its_document_and_only_that_is_asked_again() {
    let troubles: [Trouble; 2] = [|| Err(ModelError::Reply("it is empty")), || Ok(json!({}))];
    for trouble in troubles {
        let (world, llm) = (World::default(), Arc::<Puppet>::default());
        let documents = [("long", &*long()), ("short", "Cy moors Tern.")];
        *llm.trouble.lock().unwrap() = Some(("Westport", trouble));
        let mut vault = open(&world, &llm);
        let report = ingest(&mut vault, &documents);
        assert_eq!((report.added, &*report.unfinished[0].id, llm.take_count()), (1, "long", 3));
        assert_eq!(vault.status().unwrap().counts.documents, 1);
        vault.close().unwrap();

        *llm.trouble.lock().unwrap() = None;
        let mut vault = open(&world, &llm);
        let report = ingest(&mut vault, &documents);
        assert_eq!((report.added, report.unchanged, llm.take_count()), (1, 1, 1));
    }
}

#[test]
fn replies_outlive_a_dead_server_and_an_edit_but_not_their_document() {
    let (world, llm) = (World::default(), Arc::<Puppet>::default());
    let dead = || Err(ModelError::Endpoint { endpoint: "it".into(), cause: "down".into() });
    *llm.trouble.lock().unwrap() = Some(("Westport", dead));
    let mut vault = open(&world, &llm);
    vault.ingest(&[support::document("long", &long())], &Metadata::default()).unwrap_err();
    vault.close().unwrap();
    assert_eq!(llm.take_count(), 2);

    *llm.trouble.lock().unwrap() = None;
    let mut vault = open(&world, &llm);
    for (text, asked) in [(long(), 1), (long(), 0), (long().replace("Ben", "Bo"), 1)] {
        ingest(&mut vault, &[("long", &text)]);
        assert_eq!(llm.take_count(), asked);
    }
    erase(&mut vault, &["long"]).unwrap();
    ingest(&mut vault, &[("long", &long())]);
    assert_eq!(llm.take_count(), 2);
}

#[test]
fn a_hub_gets_a_summary_that_goes_with_any_of_its_sources() {
    let llm = Arc::default();
    let mut vault = open(&World::default(), &llm);
    let texts = Vec::from_iter((0..9).map(|n| (format!("d{n}"), format!("Ada moors Boat{n}."))));
    ingest(&mut vault, &Vec::from_iter(texts.iter().map(|(id, text)| (&**id, &**text))));
    assert!(contents(&mut vault)["entity Ada"].contains("A digest of 9."));
    erase(&mut vault, &["d8"]).unwrap();
    let ada = &contents(&mut vault)["entity Ada"];
    assert!(!ada.contains("digest") && !ada.contains("Boat8") && ada.contains("Boat0"), "{ada}");
}
