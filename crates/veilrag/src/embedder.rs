//! The embedder, loaded when it is first needed.

use std::sync::{Arc, Mutex, PoisonError};

use veilrag_graph::Vector;
use veilrag_models::{Embedder, EmbedderId, LocalEmbedder, ModelSource, Precision};

use crate::{Embedding, Error, Model, Options};

/// Texts between two reports of progress, and two looks at the interrupt.
const BATCH_TEXTS: usize = 64;

pub(crate) struct LazyEmbedder {
    source: ModelSource,
    loaded: Mutex<Option<Arc<dyn Embedder>>>,
}

impl LazyEmbedder {
    pub(crate) fn new(model: &Model) -> Self {
        let (source, loaded) = match model {
            Model::Remembered | Model::Hub => (ModelSource::Hub, None),
            Model::Folder(folder) => (ModelSource::Folder(folder.clone()), None),
            Model::Custom(embedder) => (ModelSource::Hub, Some(embedder.clone())),
        };
        Self { source, loaded: Mutex::new(loaded) }
    }

    /// Its identity, which the default model has without being downloaded.
    pub(crate) fn id(&self) -> Result<EmbedderId, Error> {
        let loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner).is_some();
        match self.source {
            ModelSource::Hub if !loaded => Ok(LocalEmbedder::default_id()),
            _ => Ok(self.load()?.id().clone()),
        }
    }

    pub(crate) fn load(&self) -> Result<Arc<dyn Embedder>, Error> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match &*loaded {
            Some(embedder) => embedder.clone(),
            None => {
                loaded.insert(Arc::new(LocalEmbedder::load(&self.source, Precision::Int8)?)).clone()
            }
        })
    }

    /// The embedder, only if it is the one that made the vectors of `embedding`.
    pub(crate) fn matching(&self, embedding: &Embedding) -> Result<Arc<dyn Embedder>, Error> {
        let Embedding::Model(recorded) = embedding else { return Err(Error::VectorsOnly) };
        let offered = self.id()?;
        if offered.fingerprint != recorded.fingerprint {
            return Err(Error::OtherEmbedder {
                vault: recorded.name.clone(),
                offered: offered.name,
            });
        }
        self.load()
    }
}

/// Embeds a few texts, and checks what comes back.
pub(crate) fn embed(embedder: &dyn Embedder, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
    let vectors = embedder.embed(texts)?;
    if vectors.len() != texts.len() {
        return Err(Error::BadVector(format!(
            "the embedder gave {} for {} texts",
            vectors.len(),
            texts.len()
        )));
    }
    vectors.iter().map(|vector| checked(vector, embedder.id().dimension)).collect()
}

/// Embeds any number of texts, with progress.
pub(crate) fn embed_all(
    embedder: &dyn Embedder,
    texts: impl ExactSizeIterator<Item = String>,
    options: &Options,
) -> Result<Vec<Vector>, Error> {
    let (total, mut texts) = (texts.len(), texts);
    let mut vectors = Vec::with_capacity(total);
    while vectors.len() < total {
        options.carry_on()?;
        let batch: Vec<_> = texts.by_ref().take(BATCH_TEXTS).collect();
        for vector in embed(embedder, &batch.iter().map(String::as_str).collect::<Vec<_>>())? {
            vectors.push(Vector::new(&vector).expect("it was checked"));
        }
        options.progress("embedding")(vectors.len() as u64, total as u64);
    }
    Ok(vectors)
}

/// `vector` at unit length, if it can be a vector of a vault of `dimension`.
pub(crate) fn checked(vector: &[f32], dimension: usize) -> Result<Vec<f32>, Error> {
    if vector.len() != dimension {
        let found = vector.len();
        return Err(Error::BadVector(format!(
            "one has {found} dimensions, and the vault has {dimension}"
        )));
    }
    Vector::unit(vector).map_err(|cause| Error::BadVector(format!("one {cause}")))
}
