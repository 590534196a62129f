//! The embedder that runs in this process: tokenise, encode, take the mean.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::bert::{Config, Encoder, Task};
use crate::files::{ModelFiles, fingerprint};
use crate::hub::{Hub, PinnedFile, PinnedModel};
use crate::tokenizer::Tokenizer;
use crate::{Embedder, EmbedderId, Error, Precision, pipeline};

/// The longest sequence, special tokens included. It is the same for every model, so that the
/// three fingerprinted files alone decide a text's vector.
const SEQUENCE_LIMIT: usize = 256;

const MINI_LM_DIMENSION: usize = 384;
pub(crate) const MINI_LM: PinnedModel = PinnedModel {
    repository: "sentence-transformers/all-MiniLM-L6-v2",
    revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files: [
        PinnedFile {
            bytes: 612,
            sha256: "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
        },
        PinnedFile {
            bytes: 90_868_376,
            sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        },
        PinnedFile {
            bytes: 466_247,
            sha256: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        },
    ],
};

/// Where a model's files come from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ModelSource {
    /// The default model at a pinned revision, downloaded from Hugging Face on first use.
    /// `HF_HUB_CACHE` or `HF_HOME` moves the cache, and `HF_ENDPOINT` names a mirror.
    #[default]
    Hub,
    /// A BERT model, as `config.json`, `tokenizer.json` and `model.safetensors`.
    /// The files are mapped, so they must not be written to while in use.
    Folder(PathBuf),
}

/// A sentence embedder with mean pooling on this machine's processor: by default all-MiniLM-L6-v2.
pub struct LocalEmbedder {
    id: EmbedderId,
    tokenizer: Tokenizer,
    encoder: Encoder,
    files: ModelFiles,
}

impl LocalEmbedder {
    /// Loads a model, downloading it first if it is the default and is not in the cache.
    pub fn load(source: &ModelSource, precision: Precision) -> Result<Self, Error> {
        match source {
            ModelSource::Hub => {
                let folder = Hub::from_environment()?.fetch(&MINI_LM)?;
                Self::open(&folder, Some(&MINI_LM), precision)
            }
            ModelSource::Folder(folder) => {
                let embedder = Self::open(folder, None, precision)?;
                pipeline::check(folder, &embedder.tokenizer)?;
                Ok(embedder)
            }
        }
    }

    /// The identity of [`ModelSource::Hub`]'s model, known without any I/O.
    pub fn default_id() -> EmbedderId {
        EmbedderId {
            name: MINI_LM.repository.to_owned(),
            fingerprint: fingerprint(MINI_LM.files.map(|file| file.sha256)),
            dimension: MINI_LM_DIMENSION,
        }
    }

    fn open(folder: &Path, pin: Option<&PinnedModel>, precision: Precision) -> Result<Self, Error> {
        let files = ModelFiles::open(folder)?;
        // Hashing takes about as long as parsing, so on a second core every load can afford it.
        let (digests, parsed) = rayon::join(|| files.digests(), || parse(&files, precision));
        if let Some(pin) = pin {
            pin.verify(folder, &digests)?;
        }
        let (tokenizer, encoder) = parsed?;
        let id = EmbedderId {
            name: pin.map_or_else(|| folder_name(folder), |pin| pin.repository.to_owned()),
            fingerprint: fingerprint(digests.each_ref().map(String::as_str)),
            dimension: encoder.width(),
        };
        Ok(Self { id, tokenizer, encoder, files })
    }

    fn embed_one(&self, text: &str) -> Result<Vec<f32>, Error> {
        let states = self.encoder.encode(&self.files.weights, &self.tokenizer.sequence(text)?);
        mean_direction(&states, self.id.dimension).ok_or_else(|| {
            Error::malformed(&self.files.weights.path, "it gives vectors that are zero or NaN")
        })
    }
}

impl Embedder for LocalEmbedder {
    fn id(&self) -> &EmbedderId {
        &self.id
    }

    fn window(&self) -> usize {
        self.tokenizer.window()
    }

    fn count_tokens(&self, text: &str) -> usize {
        // A text that cannot be tokenised is reported by `embed`. Its bytes are a safe count.
        self.tokenizer.count(text).unwrap_or(text.len())
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        // Entering the pool here spares each matrix product of a lone text from doing so.
        rayon::scope(|_| texts.par_iter().map(|text| self.embed_one(text)).collect())
    }
}

fn parse(files: &ModelFiles, precision: Precision) -> Result<(Tokenizer, Encoder), Error> {
    let config = Config::parse(&files.config, Task::Vectors)?;
    let length = SEQUENCE_LIMIT.min(config.positions);
    let (tokenizer, encoder) = rayon::join(
        || Tokenizer::load(&files.tokenizer, length, config.vocabulary),
        || Encoder::load(&config, &files.weights, precision),
    );
    Ok((tokenizer?, encoder?))
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned()
}

/// The mean of the rows of `states` at unit length, if it has a direction.
fn mean_direction(states: &[f32], width: usize) -> Option<Vec<f32>> {
    let mut sum = vec![0.0; width];
    for state in states.chunks_exact(width) {
        crate::simd::add(&mut sum, state);
    }
    let length = sum.iter().map(|x| x * x).sum::<f32>().sqrt();
    length.is_normal().then(|| sum.iter().map(|x| x / length).collect())
}
