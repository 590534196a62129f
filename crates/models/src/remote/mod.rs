//! Models on a server that speaks OpenAI's API or Ollama's. It sees all the text that it is sent.

mod client;
mod embedder;
mod llm;

use std::net::IpAddr;

pub use embedder::RemoteEmbedder;
pub use llm::{Llm, Message, Prompt, RemoteLlm};
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use crate::Error;

const OLLAMA_PORT: u16 = 11434;

/// Which API a server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Also llama.cpp, vLLM, LM Studio and most hosted services.
    OpenAi,
    /// Ollama's own, which can set the size of the context.
    Ollama,
}

/// A model on a server that the user has allowed to see plaintext. It holds no key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    url: String,
    api: Api,
    model: String,
    is_local: bool,
}

impl Endpoint {
    /// `model` at `url`, whose host must be this machine or among `allowed_hosts`.
    ///
    /// A URL that ends in `/api`, or has Ollama's port and no path, is taken for Ollama's. Any
    /// other is the base of OpenAI's API, and gets `/v1` if it has no path.
    pub fn new(url: &str, model: &str, allowed_hosts: &[String]) -> Result<Self, Error> {
        let refuse = |endpoint: &str, cause: &str| Error::Endpoint {
            endpoint: endpoint.to_owned(),
            cause: cause.to_owned(),
        };
        let uri = url.trim().parse::<Uri>().ok().filter(|_| !url.contains(['@', '?', '#']));
        let Some((scheme @ ("http" | "https"), authority, path)) =
            uri.as_ref().and_then(|uri| Some((uri.scheme_str()?, uri.authority()?, uri.path())))
        else {
            let mend = "write it like http://127.0.0.1:8080/v1, and put any key in the environment";
            return Err(refuse("the model's URL is not usable", mend));
        };
        let (origin, host) = (format!("{scheme}://{authority}"), authority.host());
        let is_local = host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback());
        if !is_local && !allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host)) {
            let cause = format!("it would read your text; if it may, add --allow-host {host}");
            return Err(refuse(&origin, &cause));
        }
        if model.trim().is_empty() {
            return Err(refuse(&origin, "no model is named; give the name that the server knows"));
        }
        let routes = ["/chat/completions", "/embeddings", "/chat", "/embed"];
        let path = path.trim_end_matches('/');
        let path = routes.iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path);
        let (api, path) = match path {
            "" if authority.port_u16() == Some(OLLAMA_PORT) => (Api::Ollama, "/api"),
            "" => (Api::OpenAi, "/v1"),
            _ if path.ends_with("/api") => (Api::Ollama, path),
            _ => (Api::OpenAi, path),
        };
        Ok(Self { url: origin + path, api, model: model.trim().to_owned(), is_local })
    }

    fn failure(&self, cause: impl Into<String>) -> Error {
        Error::Endpoint { endpoint: self.url.clone(), cause: cause.into() }
    }
}
