//! Ingests and erasures that run in the background, in the order asked, while clients poll.
//!
//! The queue is in memory only. A document is durable once its status is `processed`.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use veilrag::parts::crypto::{Entropy, SystemEntropy};
use veilrag::{Erasure, Metadata, SourceDocument, Timestamp};

use crate::{Desk, Problem, lock};

/// Queries of the same vault wait while a job runs, so jobs are of about a second's work.
const JOB_BYTES: usize = 8 << 10;
/// What is kept of a document, beyond its text, counts against the queue's quota as this.
const ENTRY_BYTES: usize = 1 << 10;
/// Ordinary prose gives about one record for so many bytes.
const BYTES_PER_RECORD: usize = 32;
/// A job is tried again for about two minutes while the store or the anchor fails.
const RETRIES: usize = 60;
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const REMEMBERED_DOCUMENTS: usize = 10_000;
const REMEMBERED_MESSAGES: usize = 100;

#[derive(Default)]
pub(crate) struct Pipeline {
    ledger: Mutex<Ledger>,
    idle: Condvar,
}

#[derive(Default)]
pub(crate) struct Ledger {
    jobs: VecDeque<Job>,
    queued_bytes: usize,
    is_draining: bool,
    /// The documents that were sent since the server started, oldest first.
    pub(crate) entries: VecDeque<Entry>,
    pub(crate) messages: VecDeque<String>,
    /// When the worker started, if it is running.
    pub(crate) busy_since: Option<Timestamp>,
    /// Of its jobs, how many it has begun, and how many it has had.
    pub(crate) progress: [usize; 2],
}

enum Job {
    Ingest(String, Vec<SourceDocument>, Metadata),
    Erase(Vec<String>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) path: String,
    pub(crate) track: String,
    pub(crate) characters: usize,
    pub(crate) sent_at: Timestamp,
    pub(crate) stage: Stage,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Stage {
    Pending,
    Processing,
    Processed,
    Failed(String),
}

impl Pipeline {
    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.ledger().busy_since.is_some()
    }

    pub(crate) fn drain(&self) {
        let mut ledger = self.ledger();
        ledger.is_draining = true;
        let waited = self.idle.wait_while(ledger, |ledger| ledger.busy_since.is_some());
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }

    /// Fails the ingests that have not begun. Says whether the worker is running.
    pub(crate) fn cancel(&self) -> bool {
        let mut ledger = self.ledger();
        ledger.jobs.retain(|job| matches!(job, Job::Erase(_)));
        ledger.queued_bytes = 0;
        for entry in ledger.entries.iter_mut().filter(|entry| entry.stage == Stage::Pending) {
            entry.stage = Stage::Failed("it was cancelled; send it again".to_owned());
        }
        ledger.busy_since.is_some()
    }
}

impl Desk {
    /// Returns the id to track them by.
    pub(crate) fn queue_ingest(
        self: &Arc<Self>,
        documents: Vec<SourceDocument>,
        metadata: &Metadata,
    ) -> Result<String, Problem> {
        let mut ledger = self.open_ledger()?;
        let bytes = weight(&documents);
        if ledger.queued_bytes + bytes > self.quota.queued_bytes {
            let most = self.quota.queued_bytes >> 20;
            let detail = format!("up to {most} MiB of text can wait; send less, or send it later");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail));
        }
        ledger.queued_bytes += bytes;
        let track = format!("insert_{}", hex::encode(&SystemEntropy.secret().expose()[..8]));
        ledger.entries.extend(documents.iter().map(|document| Entry {
            id: document.id.clone(),
            path: document.path.clone(),
            track: track.clone(),
            characters: document.text.chars().count(),
            sent_at: Timestamp::now(),
            stage: Stage::Pending,
        }));
        let mut documents = VecDeque::from(documents);
        while !documents.is_empty() {
            let sums = documents
                .iter()
                .scan(0, |sum, it| Some(std::mem::replace(sum, *sum + it.text.len())));
            let count = sums.take_while(|&before| before < JOB_BYTES).count();
            let job =
                Job::Ingest(track.clone(), documents.drain(..count).collect(), metadata.clone());
            self.push(&mut ledger, job);
        }
        Ok(track)
    }

    pub(crate) fn queue_erasure(self: &Arc<Self>, ids: Vec<String>) -> Result<(), Problem> {
        self.push(&mut *self.open_ledger()?, Job::Erase(ids));
        Ok(())
    }

    pub(crate) fn ingest(
        &self,
        documents: &[SourceDocument],
        metadata: &Metadata,
    ) -> Result<veilrag::IngestReport, Problem> {
        let records = documents.iter().map(|it| it.text.len().div_ceil(BYTES_PER_RECORD)).sum();
        self.update(Some(records), |vault| vault.ingest(documents, metadata))
    }

    /// Erases those of `ids` that the vault has, or with none all that it has, and forgets them.
    pub(crate) fn erase(&self, ids: Option<&[String]>) -> Result<usize, Problem> {
        let wanted = ids.map(std::collections::HashSet::<_>::from_iter);
        let is_wanted = |id: &String| wanted.as_ref().is_none_or(|wanted| wanted.contains(id));
        let receipt = self.update(None, |vault| {
            let documents = vault.documents()?.into_iter().map(|it| it.id).filter(is_wanted);
            let receipt =
                vault.erase(&Erasure { documents: documents.collect(), ..Erasure::default() })?;
            ids.map_or_else(|| vault.delete_graph(), |_| Ok(())).map(|()| receipt)
        })?;
        let entries = &mut self.pipeline.ledger().entries;
        entries.retain(|entry| entry.stage == Stage::Pending || !is_wanted(&entry.id));
        Ok(receipt.documents.len())
    }

    fn open_ledger(&self) -> Result<MutexGuard<'_, Ledger>, Problem> {
        if self.is_snapshot() {
            return Err(veilrag::Error::Snapshot.into());
        }
        let ledger = Some(self.pipeline.ledger()).filter(|ledger| !ledger.is_draining);
        ledger.ok_or_else(|| Problem::unavailable("the vault is closing; try again"))
    }

    fn push(self: &Arc<Self>, ledger: &mut Ledger, job: Job) {
        ledger.jobs.push_back(job);
        if ledger.busy_since.is_none() {
            (ledger.busy_since, ledger.progress) = (Some(Timestamp::now()), [0; 2]);
            let desk = self.clone();
            std::thread::spawn(move || desk.work());
        }
        ledger.progress[1] += 1;
    }

    fn work(&self) {
        while let Some(job) = self.next_job() {
            // A panic must not leave the queue busy for ever.
            let run = std::panic::AssertUnwindSafe(|| self.persist_with(&job));
            let outcome = std::panic::catch_unwind(run).unwrap_or_else(|_| Err(Problem::bug()));
            let mut ledger = self.pipeline.ledger();
            let end = outcome
                .as_ref()
                .map_or_else(|it| Stage::Failed(it.to_string()), |_| Stage::Processed);
            let running = ledger.entries.iter_mut().filter(|it| it.stage == Stage::Processing);
            running.for_each(|entry| entry.stage = end.clone());
            if let (Job::Erase(ids), Err(problem)) = (&job, &outcome) {
                ledger.entries.extend(ids.iter().map(|id| Entry {
                    id: id.clone(),
                    path: String::new(),
                    track: String::new(),
                    characters: 0,
                    sent_at: Timestamp::now(),
                    stage: Stage::Failed(format!("it was not erased: {problem}")),
                }));
            }
            ledger
                .messages
                .push_back(outcome.unwrap_or_else(|problem| format!("Failed: {problem}")));
            ledger.forget_the_oldest();
        }
    }

    fn next_job(&self) -> Option<Job> {
        let mut ledger = self.pipeline.ledger();
        let job = ledger.jobs.pop_front();
        ledger.progress[0] += usize::from(job.is_some());
        match &job {
            Some(Job::Ingest(track, documents, _)) => {
                ledger.queued_bytes = ledger.queued_bytes.saturating_sub(weight(documents));
                let waiting = ledger.entries.iter_mut();
                let waiting = waiting.filter(|it| it.stage == Stage::Pending && it.track == *track);
                waiting.take(documents.len()).for_each(|entry| entry.stage = Stage::Processing);
            }
            Some(Job::Erase(_)) => {}
            None => {
                ledger.busy_since = None;
                self.pipeline.idle.notify_all();
            }
        }
        job
    }

    fn persist_with(&self, job: &Job) -> Result<String, Problem> {
        for _ in 0..RETRIES {
            match self.run_job(job) {
                Err(problem)
                    if problem.status == StatusCode::SERVICE_UNAVAILABLE
                        && !self.pipeline.ledger().is_draining =>
                {
                    std::thread::sleep(RETRY_PAUSE);
                }
                outcome => return outcome,
            }
        }
        self.run_job(job)
    }

    fn run_job(&self, job: &Job) -> Result<String, Problem> {
        match job {
            Job::Erase(ids) => Ok(format!("Erased: {}", self.erase(Some(ids))?)),
            Job::Ingest(_, documents, metadata) => {
                let report = self.ingest(documents, metadata)?;
                for entry in &mut self.pipeline.ledger().entries {
                    let failed = report.unfinished.iter().find(|it| it.id == entry.id);
                    if let (Some(failed), Stage::Processing) = (failed, &entry.stage) {
                        entry.stage = Stage::Failed(failed.cause.clone());
                    }
                }
                Ok(format!("Ingested: {}", documents.len() - report.unfinished.len()))
            }
        }
    }
}

impl Ledger {
    fn forget_the_oldest(&mut self) {
        self.messages.drain(..self.messages.len().saturating_sub(REMEMBERED_MESSAGES));
        let ended = self.entries.iter().take_while(|entry| entry.stage != Stage::Pending).count();
        self.entries.drain(..ended.saturating_sub(REMEMBERED_DOCUMENTS));
    }
}

fn weight(documents: &[SourceDocument]) -> usize {
    documents.iter().map(|it| it.text.len() + 2 * it.path.len() + ENTRY_BYTES).sum()
}
