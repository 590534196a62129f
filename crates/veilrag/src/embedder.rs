//! The embedder, loaded when it is first needed.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use veilrag_graph::Vector;
use veilrag_models::{Embedder, EmbedderId, LocalEmbedder, ModelSource, Precision, RemoteEmbedder};
use zeroize::Zeroizing;

use crate::{Embedding, Error, Model, Options};

/// Texts between two reports of progress, and two looks at the interrupt.
const BATCH_TEXTS: usize = 128;
/// Texts are shared among this many blends, which bounds the vectors that are held.
const SHARING_BLENDS: usize = 32_768;

/// Texts, and the share of each in one vector.
pub(crate) type Blend = Vec<(String, f32)>;

pub(crate) struct LazyEmbedder {
    model: Model,
    key: Option<Zeroizing<String>>,
    interrupt: Arc<AtomicBool>,
    loaded: Mutex<Option<Arc<dyn Embedder>>>,
}

impl LazyEmbedder {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            model: options.model.clone(),
            key: options.model_key.clone(),
            interrupt: options.interrupt.clone(),
            loaded: Mutex::default(),
        }
    }

    /// Its identity, which the default model has without being downloaded.
    pub(crate) fn id(&self) -> Result<EmbedderId, Error> {
        match self.model {
            Model::Remembered | Model::Hub => Ok(LocalEmbedder::default_id()),
            _ => Ok(self.load()?.id().clone()),
        }
    }

    pub(crate) fn load(&self) -> Result<Arc<dyn Embedder>, Error> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let local = |source| LocalEmbedder::load(&source, Precision::Int8).map(Arc::new);
        let embedder: Arc<dyn Embedder> = match (&*loaded, &self.model) {
            (Some(embedder), _) | (_, Model::Custom(embedder)) => embedder.clone(),
            (_, Model::Remembered | Model::Hub) => local(ModelSource::Hub)?,
            (_, Model::Folder(folder)) => local(ModelSource::Folder(folder.clone()))?,
            (_, Model::Remote(endpoint)) => Arc::new(
                RemoteEmbedder::connect(endpoint.clone(), self.key.as_deref().map(|it| &**it))?
                    .heeding(self.interrupt.clone()),
            ),
        };
        Ok(loaded.insert(embedder).clone())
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

/// A vector for each of any number of `blends`, with progress. Each distinct text is embedded once.
pub(crate) fn embed_all(
    embedder: &dyn Embedder,
    blends: &[Blend],
    options: &Options,
) -> Result<Vec<Vector>, Error> {
    let mut vectors = Vec::with_capacity(blends.len());
    options.progress("embedding")(0, blends.len() as u64);
    for blends in blends.chunks(SHARING_BLENDS) {
        let texts = FxHashSet::from_iter(blends.iter().flatten().map(|(text, _)| text.as_str()));
        let mut texts = Vec::from_iter(texts);
        // Texts of one length keep all cores busy to the end of a batch.
        texts.sort_unstable_by_key(|text| (text.len(), *text));
        let (mut parts, mut done) = (FxHashMap::default(), 0);
        let total: usize = texts.iter().map(|text| text.len() + 1).sum();
        for batch in texts.chunks(BATCH_TEXTS) {
            options.carry_on()?;
            parts.extend(batch.iter().copied().zip(embed(embedder, batch)?));
            done += batch.iter().map(|text| text.len() + 1).sum::<usize>();
            let share = vectors.len() + blends.len() * done / total;
            options.progress("embedding")(share as u64, vectors.capacity() as u64);
        }
        for blend in blends {
            let mut sum = vec![0.0; embedder.id().dimension];
            for (text, share) in blend {
                sum.iter_mut().zip(&parts[&**text]).for_each(|(sum, part)| *sum += share * part);
            }
            vectors
                .push(Vector::new(&sum).map_err(|cause| Error::BadVector(format!("one {cause}")))?);
        }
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
