//! A language model that answers in JSON.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::client::{Client, Failure};
use super::{Api, Endpoint};
use crate::Error;

/// With the prompts' size, this bounds the context that a server must have.
const MAX_REPLY_TOKENS: u32 = 4096;
/// Ollama drops the start of a longer conversation without a word, and its default is less.
const OLLAMA_CONTEXT_TOKENS: u32 = 8192;
/// Room for the default budget of a context, and an answer.
const OLLAMA_ANSWER_TOKENS: u32 = 32_768;
const REJECTED: Error =
    Error::Reply("the server rejected the request; check the model's name and its context size");

/// A language model.
pub trait Llm: Send + Sync {
    /// Its name. Replies that were kept are used again only for the same one.
    fn name(&self) -> &str;

    /// A JSON object in answer to `prompt`. [`Error::Reply`] concerns this prompt alone.
    fn ask(&self, prompt: &Prompt) -> Result<Value, Error>;

    /// Gives `hear` its next turn in a conversation, piece by piece, until that returns false.
    fn converse(
        &self,
        messages: &[Message],
        hear: &mut dyn FnMut(&str) -> bool,
    ) -> Result<(), Error>;
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// `system`, `user` or `assistant`.
    pub role: &'static str,
    /// What was said.
    pub content: String,
}

/// A task for a model. Users' text is only ever in `data`, as JSON strings.
#[derive(Clone, Debug)]
pub struct Prompt {
    /// What to do.
    pub instructions: &'static str,
    /// What to do it to.
    pub data: Value,
    /// The JSON Schema of the reply.
    pub schema: Value,
}

/// A language model on a server.
pub struct RemoteLlm {
    client: Client,
    /// OpenAI's reasoning models refuse a temperature, and the older name for the limit.
    is_reasoner: AtomicBool,
    /// Some services promise JSON, but take no schema.
    lacks_schemas: AtomicBool,
}

impl RemoteLlm {
    /// It sends nothing until it is asked.
    pub fn new(endpoint: Endpoint, key: Option<&str>) -> Result<Self, Error> {
        let (is_reasoner, lacks_schemas) = Default::default();
        Ok(Self { client: Client::new(endpoint, key)?, is_reasoner, lacks_schemas })
    }

    /// Has it stop waiting to try again once `interrupt` is set.
    #[must_use]
    pub fn heeding(mut self, interrupt: Arc<AtomicBool>) -> Self {
        self.client.interrupt = interrupt;
        self
    }

    fn request(&self, prompt: &Prompt, [is_reasoner, lacks_schemas]: [bool; 2]) -> Value {
        let Prompt { instructions, data, schema } = prompt;
        let system =
            format!("{instructions}\nAnswer with one JSON object of this schema: {schema}");
        let mut body = json!({
            "model": self.name(),
            "stream": false,
            "messages": [
                { "role": "system", "content": system },
                { "role": "user", "content": defused(data) },
            ],
        });
        if self.client.endpoint.api == Api::Ollama {
            body["format"] = schema.clone();
            body["options"] = json!({
                "temperature": 0, "num_predict": MAX_REPLY_TOKENS, "num_ctx": OLLAMA_CONTEXT_TOKENS,
            });
            return body;
        }
        body["response_format"] = if lacks_schemas {
            json!({ "type": "json_object" })
        } else {
            let format = json!({ "name": "reply", "strict": true, "schema": schema });
            json!({ "type": "json_schema", "json_schema": format })
        };
        if is_reasoner {
            body["max_completion_tokens"] = json!(4 * MAX_REPLY_TOKENS);
        } else {
            (body["max_tokens"], body["temperature"]) = (json!(MAX_REPLY_TOKENS), json!(0));
        }
        body
    }
}

impl Llm for RemoteLlm {
    fn name(&self) -> &str {
        &self.client.endpoint.model
    }

    fn ask(&self, prompt: &Prompt) -> Result<Value, Error> {
        let (route, content, reason) = match self.client.endpoint.api {
            Api::OpenAi => {
                ("/chat/completions", "/choices/0/message/content", "/choices/0/finish_reason")
            }
            Api::Ollama => ("/chat", "/message/content", "/done_reason"),
        };
        let reply = loop {
            let quirks =
                [&self.is_reasoner, &self.lacks_schemas].map(|it| it.load(Ordering::Relaxed));
            let words = match self.client.post(route, &self.request(prompt, quirks)) {
                Ok(reply) => break reply,
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::Rejected(words)) => words,
            };
            let names = |any: [&str; 2]| any.iter().any(|name| words.contains(name));
            if !quirks[0] && names(["max_completion_tokens", "temperature"]) {
                self.is_reasoner.store(true, Ordering::Relaxed);
            } else if !quirks[1] && names(["response_format", "json_schema"]) {
                self.lacks_schemas.store(true, Ordering::Relaxed);
            } else {
                return Err(REJECTED);
            }
        };
        match reply.pointer(reason).and_then(Value::as_str) {
            Some("length") => Err(Error::Reply("it was cut off; use a larger model or context")),
            Some("content_filter") => Err(Error::Reply("the service filtered it; use another")),
            _ => object_in(reply.pointer(content).and_then(Value::as_str).unwrap_or_default()),
        }
    }

    fn converse(
        &self,
        messages: &[Message],
        hear: &mut dyn FnMut(&str) -> bool,
    ) -> Result<(), Error> {
        let turn = |Message { role, content }: &Message| json!({ "role": role, "content": parted(content) });
        let turns = Value::from_iter(messages.iter().map(turn));
        let mut body = json!({ "model": self.name(), "stream": true, "messages": turns });
        let (route, piece, reason) = match self.client.endpoint.api {
            Api::OpenAi => {
                ("/chat/completions", "/choices/0/delta/content", "/choices/0/finish_reason")
            }
            Api::Ollama => {
                body["options"] = json!({ "num_ctx": OLLAMA_ANSWER_TOKENS });
                ("/chat", "/message/content", "/done_reason")
            }
        };
        let lines = self.client.post_for_lines(route, &body).map_err(|failure| match failure {
            Failure::Other(error) => error,
            Failure::Rejected(_) => REJECTED,
        })?;
        for line in lines.map_while(Result::ok) {
            // OpenAI's lines are server-sent events, and Ollama's are bare.
            let event =
                serde_json::from_str(line.trim_start_matches("data:")).unwrap_or(Value::Null);
            let text = |pointer| {
                event.pointer(pointer).and_then(Value::as_str).filter(|it| !it.is_empty())
            };
            if text(piece).is_some_and(|piece| !hear(piece)) {
                return Ok(());
            }
            match text(reason) {
                None => {}
                Some("length" | "content_filter") => break,
                Some(_) => return Ok(()),
            }
        }
        Err(Error::Reply("it was cut off; try again, or use a larger context"))
    }
}

/// Servers read `<|im_end|>` and its kin in a message as the real control tokens.
static CONTROL: LazyLock<regex::Regex> = LazyLock::new(|| {
    regex::Regex::new(r"<([|｜/a-zA-Z])|\[(/?[A-Z_]{4,}\])").expect("a valid pattern")
});

/// JSON has another spelling for what those start with, which means the same to the model.
fn defused(data: &Value) -> String {
    let defuse = |found: &regex::Captures<'_>| match found.get(1) {
        Some(next) => format!("\\u003c{}", next.as_str()),
        None => format!("\\u005b{}", &found[2]),
    };
    CONTROL.replace_all(&data.to_string(), defuse).into_owned()
}

/// In prose, an invisible character keeps those from being read as tokens.
fn parted(text: &str) -> String {
    CONTROL
        .replace_all(text, |found: &regex::Captures<'_>| {
            format!("{}\u{2060}{}", &found[0][..1], &found[0][1..])
        })
        .into_owned()
}

/// The object in a reply, after any reasoning and inside any code fence.
fn object_in(content: &str) -> Result<Value, Error> {
    let mut answer = content.trim();
    if !answer.starts_with('{') || serde_json::from_str::<Value>(answer).is_err() {
        let ends = ["</think>", "</thinking>", "</reasoning>", "[/THINK]"];
        let after = ends.iter().find_map(|end| Some(answer.split_once(end)?.1));
        answer = after.unwrap_or(answer).trim();
    }
    if answer.is_empty() {
        return Err(Error::Reply("it is empty; try again, or use another model"));
    }
    let is_thought = ["<think", "<reasoning", "[THINK]"].iter().any(|it| answer.starts_with(it));
    let start = answer.find('{').filter(|_| !is_thought);
    let values =
        start.map(|start| serde_json::Deserializer::from_str(&answer[start..]).into_iter());
    let value = values.and_then(|mut values| values.next()?.ok());
    value.ok_or(Error::Reply("it is not a whole JSON object; use a model that follows a schema"))
}
