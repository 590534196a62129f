//! Refuses a folder whose sentence-transformers settings ask for more than the mean of the
//! encoder's output. Such a model would load and run, and give the wrong vectors in silence.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;
use crate::tokenizer::Tokenizer;

/// A folder with none of these settings is taken to mean mean pooling.
pub(crate) fn check(folder: &Path, tokenizer: &Tokenizer) -> Result<(), Error> {
    let path = folder.join("modules.json");
    let mut pooling_folder = "1_Pooling".to_owned();
    for module in read_or_default::<Vec<Module>>(&path)? {
        match module.kind.rsplit('.').next() {
            Some("Transformer" | "Normalize") => {}
            Some("Pooling") => pooling_folder = module.path,
            _ => return Err(Error::unsupported(&path, format!("the module {}", module.kind))),
        }
    }
    check_pooling(&folder.join(pooling_folder).join("config.json"))?;

    let path = folder.join("config_sentence_transformers.json");
    if read_or_default::<Value>(&path)?["default_prompt_name"].is_string() {
        return Err(Error::unsupported(&path, "a prompt before each text"));
    }
    let path = folder.join("sentence_bert_config.json");
    if read_or_default::<Value>(&path)?["do_lower_case"] == true && !tokenizer.ignores_case()? {
        return Err(Error::unsupported(&path, "lower-casing outside the tokenizer"));
    }
    Ok(())
}

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    kind: String,
    path: String,
}

/// The mode is written either as one flag for each, or by name.
fn check_pooling(path: &Path) -> Result<(), Error> {
    for (key, value) in read_or_default::<BTreeMap<String, Value>>(path)? {
        let is_mean = match key.as_str() {
            "pooling_mode" => value == "mean",
            "pooling_mode_mean_tokens" => value == true,
            other => !other.starts_with("pooling_mode_") || value == false,
        };
        if !is_mean {
            return Err(Error::unsupported(path, format!("{key} = {value}")));
        }
    }
    Ok(())
}

fn read_or_default<T: DeserializeOwned + Default>(path: &Path) -> Result<T, Error> {
    match fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| Error::malformed(path, cause)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        Err(cause) => Err(Error::unreadable(path, cause)),
    }
}
