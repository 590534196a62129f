//! Answers with citations: an LLM's, or with none the best passages.
//!
//! [`Vault::brief`] retrieves, and [`Brief::answer`] needs the vault no more. No answer is kept.

mod citations;
mod prompt;

use std::sync::Arc;

pub use citations::Citations;
pub use prompt::conversation;
use serde::{Deserialize, Serialize};
use veilrag_graph::is_citable;
use veilrag_ingest::{is_follow_up, keywords};

use crate::{Error, Llm, Message, Mode, Query, Scrubber, Step, Unranked, Vault};

/// No earlier turns are sent, or searched for.
const MAX_TURNS: usize = 8;

/// An earlier question and its answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    /// What was asked.
    pub question: String,
    /// What the LLM said, if there was one.
    pub answer: Option<String>,
    /// Of the documents that it was drawn from. Once the vault has another, or the filter does,
    /// the answer is left out of the conversation, since it may repeat what was erased.
    pub edition: Option<String>,
}

/// An answer and its passages.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reply {
    /// For the history of the next question.
    #[serde(flatten)]
    pub turn: Turn,
    /// All that were retrieved, best first.
    pub passages: Vec<Passage>,
}

/// A passage, and how to cite it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Passage {
    /// What the answer calls it, from 1.
    pub number: usize,
    /// Whether the answer does.
    pub cited: bool,
    /// Its file, or with none its document's id.
    pub file: String,
    /// Its headings, which end in its page, slide or sheet.
    pub place: String,
    /// Its document's id.
    pub document: String,
    /// Its text.
    pub text: String,
    /// In multihop mode, the way from the question to it.
    pub path: Vec<Step>,
}

/// All that an answer needs of the vault.
pub struct Brief {
    fetched: Unranked,
    turn: Turn,
    /// With the history and the question as it may be sent them.
    llm: Option<(Arc<dyn Llm>, Vec<Message>, String)>,
}

impl Query {
    /// What [`Vault::brief`] searches for. "When did she leave?" finds nothing alone, so such a
    /// question is joined to those before it.
    #[must_use]
    pub fn after(&self, history: &[Turn]) -> Self {
        let mut questions = vec![&*self.text];
        for turn in history.iter().rev().take(MAX_TURNS) {
            if !is_follow_up(questions[0]) {
                break;
            }
            questions.insert(0, &turn.question);
        }
        let text = questions.join(" ");
        Self {
            keywords: self.keywords.clone().or_else(|| Some(keywords(&text))),
            text,
            ..self.clone()
        }
    }
}

impl Vault {
    /// The mode that answers best here: multihop, unless this is a snapshot.
    pub fn best_mode(&self) -> Mode {
        if self.is_snapshot() { Mode::Mix } else { Mode::Multihop }
    }

    /// Retrieves for `query`, which follows `history`.
    pub fn brief(&mut self, query: &Query, history: &[Turn]) -> Result<Brief, Error> {
        query.check_text()?;
        let fetched = self.retrieve(&query.after(history))?;
        let state = crate::blocks::encode(&(self.catalog.edition, &query.filter));
        let edition = Some(hex::encode(self.catalog.digest(&state)));
        let turn = Turn { question: query.text.clone(), answer: None, edition };
        let recent = &history[history.len().saturating_sub(MAX_TURNS)..];
        let llm = self.options.llm.clone().map(|llm| {
            let sent = |text: &str| self.as_sent(text, &query.filter);
            let mut messages = Vec::new();
            for earlier in recent {
                let is_current = earlier.edition.is_none() || earlier.edition == turn.edition;
                let answer = earlier.answer.as_deref().filter(|_| is_current);
                // Its numbers were of other passages.
                let mut citations = Citations::new(0);
                let answer =
                    citations.pass(answer.unwrap_or("(No longer available.)")) + &citations.end().0;
                messages.push(Message { role: "user", content: sent(&earlier.question)? });
                messages.push(Message { role: "assistant", content: sent(&answer)? });
            }
            Ok::<_, Error>((llm, messages, sent(&query.text)?))
        });
        Ok(Brief { fetched, llm: llm.transpose()?, turn })
    }
}

impl Brief {
    /// Gives `hear` the answer as it comes, until that returns false. With a `scrubber`, the answer
    /// and its passages are anonymised, and it comes all at once.
    pub fn answer(
        self,
        scrubber: Option<&mut Scrubber>,
        hear: &mut dyn FnMut(&str) -> bool,
    ) -> Result<Reply, Error> {
        let (mut found, mut turn) = (self.fetched.finish()?.found, self.turn);
        found.number_passages();
        let (mut text, mut citations) = (String::new(), Citations::new(found.chunks.len()));
        let llm = self.llm.filter(|_| !found.is_empty());
        if let Some((llm, history, question)) = &llm {
            let messages = conversation("", history.clone(), Some(&found.context()), question);
            llm.converse(&messages, &mut |piece| {
                let shown = citations.pass(piece);
                text += &shown;
                scrubber.is_some() || shown.is_empty() || hear(&shown)
            })?;
        }
        let (rest, cited) = citations.end();
        let heard = if scrubber.is_some() { 0 } else { text.len() };
        text += &rest;
        if let Some(scrubber) = scrubber {
            (found.entities, found.relations) = Default::default();
            scrubber.scrub_result(&mut found, &mut text)?;
        }
        if llm.is_some() {
            if text.is_empty() {
                return Err(veilrag_models::Error::Reply(
                    "it is empty; try again, or use another model",
                )
                .into());
            }
            hear(&text[heard..]);
            turn.answer = Some(text);
        }
        let passages = (1..).zip(found.chunks).map(|(number, chunk)| Passage {
            number,
            cited: cited.contains(&number),
            file: if is_citable(&chunk.path) { chunk.path } else { chunk.document.clone() },
            place: chunk.headings,
            document: chunk.document,
            text: chunk.content,
            path: chunk.trail,
        });
        Ok(Reply { turn, passages: passages.collect() })
    }
}
