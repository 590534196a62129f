//! Which models a command uses.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use veilrag::{Endpoint, Error, Model, Names, Options, RemoteLlm, RerankModel};

use crate::failure::Failure;
use crate::secrets;

const LLM_KEY: &str = "VEILRAG_LLM_KEY";
const EMBED_KEY: &str = "VEILRAG_EMBED_KEY";

#[derive(Args)]
#[command(next_help_heading = "Models")]
pub struct ModelArguments {
    /// A folder with the embedding model, in place of the MiniLM that is downloaded once
    #[arg(long, global = true, value_name = "DIR", env = "VEILRAG_MODEL")]
    model: Option<PathBuf>,
    /// A folder with the model that finds names, in place of distilbert-NER; or `none`
    #[arg(long, global = true, value_name = "DIR", env = "VEILRAG_NER")]
    ner: Option<PathBuf>,
    /// A folder with the cross-encoder for --rerank, in place of ms-marco-MiniLM
    #[arg(long, global = true, value_name = "DIR", env = "VEILRAG_RERANKER")]
    reranker: Option<PathBuf>,
    /// An OpenAI-compatible or Ollama server, to answer, draw the graph and find keywords. Its
    /// key goes in VEILRAG_LLM_KEY
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "VEILRAG_LLM_URL",
        hide_env_values = true
    )]
    llm_url: Option<String>,
    /// The LLM's name there
    #[arg(long, global = true, value_name = "NAME", env = "VEILRAG_LLM_MODEL")]
    llm_model: Option<String>,
    /// How many requests the LLM has at once [default: 4]
    #[arg(long, global = true, value_name = "N", env = "VEILRAG_LLM_REQUESTS")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    llm_requests: Option<u8>,
    /// Such a server to embed with, which a new vault remembers. Its key goes in VEILRAG_EMBED_KEY
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "VEILRAG_EMBED_URL",
        hide_env_values = true
    )]
    #[arg(conflicts_with = "model")]
    embed_url: Option<String>,
    /// The embedding model's name there
    #[arg(long, global = true, value_name = "NAME", env = "VEILRAG_EMBED_MODEL")]
    embed_model: Option<String>,
    /// Let a server on this other machine read the text that it is sent (repeatable)
    #[arg(long = "allow-host", global = true, value_name = "HOST", env = "VEILRAG_ALLOW_HOSTS")]
    #[arg(value_delimiter = ',')]
    allowed_hosts: Vec<String>,
}

impl ModelArguments {
    pub fn apply_to(self, options: &mut Options) -> Result<(), Failure> {
        let endpoint = |flag, url: Option<String>, model: Option<String>| match (url, model) {
            (None, None) => Ok(None),
            (Some(url), Some(model)) => {
                Ok(Some(Endpoint::new(&url, &model, &self.allowed_hosts).map_err(Error::from)?))
            }
            _ => Err(Failure::Usage(format!("give --{flag}-url and --{flag}-model together"))),
        };
        if let Some(endpoint) = endpoint("llm", self.llm_url, self.llm_model)? {
            let key = secrets::from_environment(LLM_KEY);
            let llm = RemoteLlm::new(endpoint, key.as_deref().map(String::as_str));
            options.llm =
                Some(Arc::new(llm.map_err(Error::from)?.heeding(options.interrupt.clone())));
        }
        let remote = endpoint("embed", self.embed_url, self.embed_model)?.map(Model::Remote);
        options.model = remote.or(self.model.map(Model::Folder)).unwrap_or_default();
        options.model_key = secrets::from_environment(EMBED_KEY);
        options.llm_requests = self.llm_requests.and_then(|count| NonZeroUsize::new(count.into()));
        options.reranker = self.reranker.map_or_default(RerankModel::folder);
        options.names = match self.ner {
            Some(none) if none.as_os_str() == "none" => Names::ByRule,
            folder => folder.map_or(Names::Hub, Names::Folder),
        };
        Ok(())
    }
}
