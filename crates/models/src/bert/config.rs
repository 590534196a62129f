//! A model's `config.json`: its sizes, and whether it is the BERT that we implement.

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::files::ModelFile;

/// Settings that change the computation, each with the one value that the encoder implements.
/// Those values are also what a missing setting means.
const IMPLEMENTED: [(&str, &str); 4] = [
    ("model_type", "bert"),
    ("hidden_act", "gelu"),
    ("position_embedding_type", "absolute"),
    ("is_decoder", "false"),
];

/// Keeps the int8 product's sums inside 32 bits: 65,536 × 255 × 127 < 2³¹.
const WIDTH_LIMIT: usize = 1 << 16;

#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    #[serde(rename = "max_position_embeddings")]
    pub positions: usize,
    #[serde(rename = "type_vocab_size")]
    pub segments: usize,
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads")]
    pub heads: usize,
    #[serde(rename = "hidden_size")]
    pub width: usize,
    #[serde(rename = "intermediate_size")]
    pub inner_width: usize,
    #[serde(rename = "layer_norm_eps")]
    pub epsilon: f32,
}

impl Config {
    pub fn parse(file: &ModelFile) -> Result<Self, Error> {
        let malformed = |cause| Error::malformed(&file.path, cause);
        let settings: Value = serde_json::from_slice(&file.bytes).map_err(malformed)?;
        refuse_other_models(&settings)
            .map_err(|feature| Error::unsupported(&file.path, feature))?;

        let config = Self::deserialize(&settings).map_err(malformed)?;
        let Self { segments, layers, heads, width, inner_width, .. } = config;
        let sizes = [segments, layers, heads, width, inner_width];
        if !sizes.iter().all(|size| (1..=WIDTH_LIMIT).contains(size)) || width % heads != 0 {
            return Err(Error::malformed(&file.path, "its sizes describe no possible model"));
        }
        Ok(config)
    }
}

fn refuse_other_models(settings: &Value) -> Result<(), String> {
    for (key, implemented) in IMPLEMENTED {
        match settings.get(key) {
            Some(value) if value.to_string().trim_matches('"') != implemented => {
                return Err(format!("{key} = {value}"));
            }
            _ => {}
        }
    }
    // A reranker or a tagger has the same layers, but was not trained to give vectors.
    let mut architectures = settings["architectures"].as_array().into_iter().flatten();
    match architectures.find(|name| *name != "BertModel") {
        Some(name) => Err(format!("the architecture {name}")),
        None => Ok(()),
    }
}
