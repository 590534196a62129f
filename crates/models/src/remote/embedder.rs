//! An embedder on a server.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::json;

use super::client::{Client, Failure};
use super::{Api, Endpoint};
use crate::files::sha256;
use crate::{Embedder, EmbedderId, Error};

/// By an estimate that errs high, so that it fits the 512 tokens of the smallest usual models.
const WINDOW_TOKENS: usize = 400;
/// Some servers take no more than 32 texts at once.
const BATCH_TEXTS: usize = 32;

/// An embedder on a server. It is known by its name and its dimension.
pub struct RemoteEmbedder {
    client: Client,
    id: EmbedderId,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    OpenAi { data: Vec<Item> },
    Ollama { embeddings: Vec<Vec<f32>> },
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl RemoteEmbedder {
    /// Embeds a word of its own, to learn the dimension.
    pub fn connect(endpoint: Endpoint, key: Option<&str>) -> Result<Self, Error> {
        let client = Client::new(endpoint, key)?;
        let (name, dimension) =
            (client.endpoint.model.clone(), embed(&client, &["word"])?[0].len());
        let fingerprint = sha256(format!("{name}\n{dimension}").as_bytes());
        Ok(Self { client, id: EmbedderId { name, fingerprint, dimension } })
    }

    /// Has it stop waiting to try again once `interrupt` is set.
    #[must_use]
    pub fn heeding(mut self, interrupt: Arc<AtomicBool>) -> Self {
        self.client.interrupt = interrupt;
        self
    }
}

impl Embedder for RemoteEmbedder {
    fn id(&self) -> &EmbedderId {
        &self.id
    }

    fn window(&self) -> usize {
        WINDOW_TOKENS
    }

    fn count_tokens(&self, text: &str) -> usize {
        TOKEN.find_iter(text).count()
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        // Servers refuse a text that is too long or empty, where a local model would not.
        let fitted = texts.iter().map(|&text| {
            let end = TOKEN.find_iter(text).nth(WINDOW_TOKENS).map_or(text.len(), |it| it.start());
            Some(text[..end].trim()).filter(|text| !text.is_empty()).unwrap_or(".")
        });
        let batches = Vec::from_iter(fitted);
        let batches = batches.chunks(BATCH_TEXTS).map(|batch| embed(&self.client, batch));
        Ok(batches.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// The server's tokeniser is not known. Few take more than one token for each of these.
static TOKEN: LazyLock<regex::Regex> =
    LazyLock::new(|| regex::Regex::new(r"[a-z]{1,5}|[A-Z][a-z]{0,3}|\S").expect("a valid pattern"));

fn embed(client: &Client, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
    let Endpoint { api, model, .. } = &client.endpoint;
    let route = if *api == Api::Ollama { "/embed" } else { "/embeddings" };
    let reply = client.post(route, &json!({ "model": model, "input": texts }));
    let reply = reply.map_err(|failure| match failure {
        Failure::Other(error) => error,
        Failure::Rejected(_) => client
            .endpoint
            .failure("it rejected the request; check that the model embeds, and takes 512 tokens"),
    })?;
    let vectors = match Reply::deserialize(reply) {
        Ok(Reply::Ollama { embeddings }) => embeddings,
        Ok(Reply::OpenAi { mut data }) => {
            data.sort_by_key(|item| item.index);
            data.into_iter().map(|item| item.embedding).collect()
        }
        Err(_) => Vec::new(),
    };
    let units = vectors.into_iter().map(|vector| {
        let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
        length.is_normal().then(|| vector.iter().map(|x| x / length).collect())
    });
    let units = units.collect::<Option<Vec<_>>>().filter(|units| units.len() == texts.len());
    units.ok_or_else(|| client.endpoint.failure("it gave no vector for each text; check the model"))
}
