//! A model's `config.json`: its sizes, and whether it is the BERT that we implement.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::files::ModelFile;

/// Settings that change the computation, each with the one value that the encoder implements.
/// Those values are also what a missing setting means.
const IMPLEMENTED: [(&str, &str); 4] = [
    ("hidden_act", "gelu"),
    ("activation", "gelu"),
    ("position_embedding_type", "absolute"),
    ("is_decoder", "false"),
];

/// Keeps the int8 product's sums inside 32 bits: 65,536 × 255 × 127 < 2³¹.
const WIDTH_LIMIT: usize = 1 << 16;

/// What a model was trained for. They all have the same layers.
#[derive(Clone, Copy)]
pub(crate) enum Task {
    Vectors,
    Tags,
    Pairs,
}

/// DistilBERT is BERT without segments, under other names.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Family {
    #[default]
    Bert,
    DistilBert,
}

#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(rename = "model_type", default)]
    pub family: Family,
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    #[serde(rename = "max_position_embeddings")]
    pub positions: usize,
    #[serde(rename = "type_vocab_size")]
    pub segments: Option<usize>,
    #[serde(rename = "num_hidden_layers", alias = "n_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads", alias = "n_heads")]
    pub heads: usize,
    #[serde(rename = "hidden_size", alias = "dim")]
    pub width: usize,
    #[serde(rename = "intermediate_size", alias = "hidden_dim")]
    pub inner_width: usize,
    #[serde(rename = "layer_norm_eps")]
    pub epsilon: Option<f32>,
    /// A tagger's labels, by their number in decimal.
    #[serde(rename = "id2label", default)]
    pub labels: BTreeMap<String, String>,
}

impl Config {
    pub fn parse(file: &ModelFile, task: Task) -> Result<Self, Error> {
        let malformed = |cause| Error::malformed(&file.path, cause);
        let settings: Value = serde_json::from_slice(&file.bytes).map_err(malformed)?;
        refuse_other_models(&settings, task)
            .map_err(|feature| Error::unsupported(&file.path, feature))?;

        let config = Self::deserialize(&settings).map_err(malformed)?;
        let Self { segments, layers, heads, width, inner_width, .. } = config;
        let segments = segments.or((config.family == Family::DistilBert).then_some(1)).unwrap_or(0);
        let sizes = [segments, layers, heads, width, inner_width];
        if !sizes.iter().all(|size| (1..=WIDTH_LIMIT).contains(size)) || width % heads != 0 {
            return Err(Error::malformed(&file.path, "its sizes describe no possible model"));
        }
        Ok(config)
    }
}

fn refuse_other_models(settings: &Value, task: Task) -> Result<(), String> {
    let (families, trained): (&[_], &[_]) = match task {
        Task::Vectors => (&["bert"], &["BertModel"]),
        Task::Pairs => (&["bert"], &["BertForSequenceClassification"]),
        Task::Tags => (
            &["bert", "distilbert"],
            &["BertForTokenClassification", "DistilBertForTokenClassification"],
        ),
    };
    if let Some(family) =
        settings.get("model_type").filter(|it| !families.iter().any(|own| it == own))
    {
        return Err(format!("model_type = {family}"));
    }
    for (key, implemented) in IMPLEMENTED {
        match settings.get(key) {
            Some(value) if value.to_string().trim_matches('"') != implemented => {
                return Err(format!("{key} = {value}"));
            }
            _ => {}
        }
    }
    let mut architectures = settings["architectures"].as_array().into_iter().flatten();
    match architectures.find(|name| !trained.iter().any(|own| name == own)) {
        Some(name) => Err(format!("the architecture {name}")),
        None => Ok(()),
    }
}
