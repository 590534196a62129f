//! Has an LLM read documents. Each reply is in the vault as soon as it arrives, so that no
//! interruption makes anyone pay for it twice.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use serde_json::Value;
use veilrag_graph::{Chunk, DocumentId, Table};
use veilrag_ingest::{Extraction, summary_from_reply};
use veilrag_models::{Error as ModelError, Llm, Prompt};

use crate::blocks::encode;
use crate::catalog::AnnexKey;
use crate::edit::Edit;
use crate::{Error, Vault};

const REQUESTS_AT_ONCE: usize = 4;

/// A document's chunks with what was found in them and where that is kept, or why not.
pub(super) type Reading = Result<Vec<(Chunk, Extraction, AnnexKey)>, String>;

impl Vault {
    pub(super) fn read_by_llm(
        &mut self,
        llm: &Arc<dyn Llm>,
        documents: Vec<(DocumentId, Vec<Chunk>)>,
    ) -> Result<Vec<Reading>, Error> {
        let (mut keys, mut prompts) = (Vec::new(), Vec::new());
        for (row, chunks) in &documents {
            for prompt in chunks.iter().map(Extraction::prompt) {
                let asked = (llm.name(), prompt.instructions, prompt.data.to_string());
                keys.push((*row, self.catalog.digest(&encode(&asked))));
                prompts.push(prompt);
            }
        }
        let mut found = self.edit()?.load_annexes::<Extraction>(&keys)?;
        let mut failures = vec![None; keys.len()];
        let unread = Vec::from_iter((0..keys.len()).filter(|&index| found[index].is_none()));
        let asked = Vec::from_iter(unread.iter().map(|&index| &prompts[index]));
        self.ask_all(llm, &asked, "extracting", |edit, place, reply| {
            let index = unread[place];
            match reply.and_then(Extraction::from_reply) {
                Ok(extraction) => edit.put_annex(keys[index], &*found[index].insert(extraction)),
                Err(cause) => failures[index] = Some(cause.to_string()),
            }
            Ok(())
        })?;

        let mut outcomes = found.into_iter().zip(failures).zip(keys);
        let reading = |(_, chunks): (_, Vec<Chunk>)| {
            let own = Vec::from_iter(chunks.into_iter().zip(outcomes.by_ref()));
            let chunk = |(chunk, ((found, failure), key)): (_, ((Option<_>, Option<_>), _))| {
                found.map(|found| (chunk, found, key)).ok_or(failure.unwrap_or_default())
            };
            own.into_iter().map(chunk).collect()
        };
        Ok(documents.into_iter().map(reading).collect())
    }

    /// A summary that fails leaves its record with the statements that it had.
    pub(super) fn summarize(
        &mut self,
        llm: &Arc<dyn Llm>,
        records: &[(Table, u32)],
    ) -> Result<usize, Error> {
        let ((summaries, prompts), mut failed) = (self.edit()?.plan_summaries(records)?, 0);
        self.ask_all(llm, &Vec::from_iter(&prompts), "summarising", |edit, index, reply| {
            match reply.and_then(|reply| summary_from_reply(&reply)) {
                Ok(description) => edit.put_summary(&summaries[index], description)?,
                Err(_) => failed += 1,
            }
            Ok(())
        })?;
        Ok(failed)
    }

    /// Commits what `keep` makes of the replies as they arrive. After an interrupt or a failure of
    /// the server it sends no more, and still keeps the replies that were on their way.
    fn ask_all(
        &mut self,
        llm: &Arc<dyn Llm>,
        prompts: &[&Prompt],
        stage: &'static str,
        mut keep: impl FnMut(&mut Edit<'_>, usize, Result<Value, ModelError>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (next, has_stopped, options) =
            (AtomicUsize::new(0), AtomicBool::new(false), self.options.clone());
        let (sender, replies) = mpsc::channel();
        let ask = |sender: mpsc::Sender<_>| {
            while !has_stopped.load(SeqCst) && options.carry_on().is_ok() {
                let index = next.fetch_add(1, SeqCst);
                let Some(reply) = prompts.get(index).map(|prompt| llm.ask(prompt)) else { break };
                has_stopped.fetch_or(!matches!(reply, Ok(_) | Err(ModelError::Reply(_))), SeqCst);
                has_stopped.fetch_or(sender.send((index, reply)).is_err(), SeqCst);
            }
        };
        self.heed(Arc::default())?;
        let outcome = std::thread::scope(|scope| {
            let threads = options.llm_requests.map_or(REQUESTS_AT_ONCE, usize::from);
            for sender in std::iter::repeat_n(sender, threads.min(prompts.len())) {
                scope.spawn(|| ask(sender));
            }
            let (replies, mut done, mut outcome) = (replies, 0, Ok(()));
            while let Ok(first) = replies.recv() {
                let mut edit = self.edit()?;
                for (index, reply) in [first].into_iter().chain(replies.try_iter()) {
                    match reply {
                        Ok(_) | Err(ModelError::Reply(_)) => keep(&mut edit, index, reply)?,
                        Err(error) => outcome = Err(error.into()),
                    }
                    done += 1;
                }
                edit.commit()?;
                options.progress(stage)(done, prompts.len() as u64);
            }
            outcome
        });
        self.heed(options.interrupt.clone()).and(options.carry_on()).and(outcome)
    }
}
