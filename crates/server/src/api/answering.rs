//! From a question to its answer: the LLM's if there is one, and otherwise the context. A guest's
//! grant is applied here, and nowhere else.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use veilrag::ask::{Citations, conversation};
use veilrag::{Filter, Llm, Message, Retrieved, Rules, Scrubber};

use super::request::{Found, QueryRequest, Retrieval, Search};
use super::{Front, MaybeGuest};
use crate::{Problem, blocking, lock};

const NO_LLM: &str = "This server has no LLM, so it can only search the vault. Start it with \
    --llm-url and --llm-model to change that.";

pub(super) type Pieces = BoxStream<'static, Result<String, Problem>>;

impl Front {
    /// All of the reply but its text, and that text as it comes.
    pub(super) async fn answer(
        self: &Arc<Self>,
        mut request: QueryRequest,
        system: Option<String>,
        guest: MaybeGuest,
    ) -> Result<(Retrieval, Pieces), Problem> {
        let (is_bypass, wants_prompt) =
            (request.is_bypass(), request.only_need_prompt == Some(true));
        let Found { mut found, lowered_limits, .. } = if is_bypass {
            Found::default()
        } else {
            self.retrieve(&request, &guest, false).await?
        };
        let is_enough = request.only_need_context == Some(true) || found.is_empty() && !is_bypass;
        let llm = self.answering.options.llm.clone().filter(|_| !is_enough && !wants_prompt);
        let llm_generated = llm.is_some();
        let said = |text: String| stream::iter([Ok(text)]).boxed();
        let pieces = if let Some(llm) = llm {
            // A guest could have the LLM spell a name past the anonymiser, so it is told none.
            (found, request.query) = self.release(found, request.query, &guest).await?;
            let messages = self.conversation(&request, system, &found, &guest).await?;
            let pieces = converse(llm, messages, (!is_bypass).then_some(found.references.len()));
            if anonymizes(&guest) {
                let text = pieces.try_collect().await?;
                said(self.release(Retrieved::default(), text, &guest).await?.1)
            } else {
                pieces
            }
        } else {
            found = self.release(found, String::new(), &guest).await?.0;
            if wants_prompt && !is_enough {
                let messages = self.conversation(&request, system, &found, &guest).await?;
                let turns = messages.iter().map(|it| format!("{}:\n{}\n", it.role, it.content));
                said(Vec::from_iter(turns).join("\n"))
            } else if is_bypass {
                said(self.answering.options.llm.as_ref().map_or(NO_LLM, |_| "").to_owned())
            } else {
                said(found.context())
            }
        };
        let references = request.references(&found).filter(|_| !is_bypass);
        Ok((
            Retrieval { references, lowered_limits, llm_generated, ..Retrieval::default() },
            pieces,
        ))
    }

    /// What `request` finds among the documents that `guest` may see, within its budget.
    pub(super) async fn retrieve(
        &self,
        request: &QueryRequest,
        guest: &MaybeGuest,
        has_sources: bool,
    ) -> Result<Found, Problem> {
        let rerank = self.answering.reranks && request.enable_rerank != Some(false);
        // The rest is for the LLM alone, and need not travel to the vault.
        let (conversation_history, user_prompt, filter) =
            (None, None, Some(filter(request, guest)));
        let request = QueryRequest { conversation_history, user_prompt, filter, ..request.clone() };
        let all = self.backend.retrieve(Search { request, rerank, has_sources }).await?;
        let Some(guest) = guest.clone() else { return Ok(all) };
        blocking(move || guest.charge(&all.found).map(|()| all)).await
    }

    /// A result and an answer from it, as `guest` may be shown them.
    pub(super) async fn release(
        self: &Arc<Self>,
        mut found: Retrieved,
        mut answer: String,
        guest: &MaybeGuest,
    ) -> Result<(Retrieved, String), Problem> {
        if !anonymizes(guest) {
            return Ok((found, answer));
        }
        let front = self.clone();
        blocking(move || {
            let mut slot = lock(&front.answering.scrubber);
            let new = || Scrubber::new(&Rules::default(), &front.answering.options);
            let scrubber = slot.take().map_or_else(new, Ok)?;
            slot.insert(scrubber).scrub_result(&mut found, &mut answer)?;
            Ok((found, answer))
        })
        .await
    }

    async fn conversation(
        &self,
        request: &QueryRequest,
        system: Option<String>,
        found: &Retrieved,
        guest: &MaybeGuest,
    ) -> Result<Vec<Message>, Problem> {
        let form =
            request.response_type.as_ref().map(|form| format!("Give the answer this form: {form}"));
        let wishes =
            Vec::from_iter([system, form, request.user_prompt.clone()].into_iter().flatten());
        let turns = request.conversation_history.as_deref().unwrap_or_default();
        let texts = [wishes.join("\n"), request.query.clone()];
        let texts = texts.into_iter().chain(turns.iter().map(|turn| turn.content.clone()));
        let mut texts = self.backend.as_sent(texts.collect(), filter(request, guest)).await?;
        let history = turns.iter().zip(texts.split_off(2)).map(|(turn, content)| {
            let role = ["system", "assistant"].into_iter().find(|role| *role == turn.role);
            Message { role: role.unwrap_or("user"), content }
        });
        let context = (!found.is_empty()).then(|| found.context());
        Ok(conversation(&texts[0], history, context.as_deref(), &texts[1]))
    }
}

fn filter(request: &QueryRequest, guest: &MaybeGuest) -> Filter {
    let own = request.filter.clone().unwrap_or_default();
    Filter {
        clearance: guest.as_ref().and_then(|it| it.grant.labels.clone()).or(own.clearance.clone()),
        ..own
    }
}

fn anonymizes(guest: &MaybeGuest) -> bool {
    guest.as_ref().is_some_and(|guest| guest.grant.anonymize)
}

/// An answer from so many `sources` may cite only those. The LLM is let go when nobody is
/// listening any more.
fn converse(llm: Arc<dyn Llm>, messages: Vec<Message>, sources: Option<usize>) -> Pieces {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(64);
    tokio::task::spawn_blocking(move || {
        let mut citations = sources.map(Citations::new);
        let send = |text: String| {
            if text.is_empty() {
                !sender.is_closed()
            } else {
                sender.blocking_send(Ok(text)).is_ok()
            }
        };
        let mut hear = |piece: &str| {
            send(citations.as_mut().map_or_else(|| piece.to_owned(), |it| it.pass(piece)))
        };
        let outcome = llm.converse(&messages, &mut hear);
        send(citations.map_or_default(|it| it.end().0));
        if let Err(cause) = outcome {
            let _ = sender.blocking_send(Err(veilrag::Error::from(cause).into()));
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
}
