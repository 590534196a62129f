//! The tagger, loaded when it is first needed.

use std::sync::{Arc, Mutex, PoisonError};

use veilrag_models::{LocalTagger, ModelSource, Precision, Tagger};

use crate::{Error, Names, Options};

pub(crate) struct LazyTagger(Mutex<Names>);

impl LazyTagger {
    pub(crate) fn new(options: &Options) -> Self {
        Self(Mutex::new(options.names.clone()))
    }

    pub(crate) fn load(&self) -> Result<Option<Arc<dyn Tagger>>, Error> {
        let mut names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let source = match &*names {
            Names::ByRule => return Ok(None),
            Names::Custom(tagger) => return Ok(Some(tagger.clone())),
            Names::Hub => ModelSource::Hub,
            Names::Folder(folder) => ModelSource::Folder(folder.clone()),
        };
        let tagger = Arc::new(LocalTagger::load(&source, Precision::Int8)?);
        *names = Names::Custom(tagger.clone());
        Ok(Some(tagger))
    }

    pub(crate) fn for_anonymizing(&self) -> Result<Arc<dyn Tagger>, Error> {
        let fault = "anonymising needs a model that finds names; leave out `--ner none`";
        self.load()?.ok_or_else(|| Error::BadRequest(fault.to_owned()))
    }
}
