//! Downloads a pinned model from Hugging Face, once.
//!
//! Files are kept where Hugging Face's own clients keep them, so a copy that they fetched is
//! reused. The hub is trusted for nothing: a file is kept only if it has its pinned digest.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

use crate::files::{FILE_NAMES, ModelFiles, sha256};
use crate::{Error, ModelSource};

/// How long the hub may stay silent. A slow download that keeps moving is never cut off.
const PATIENCE: Duration = Duration::from_mins(2);

/// One revision of a model, down to its bytes.
pub(crate) struct PinnedModel {
    pub repository: &'static str,
    pub revision: &'static str,
    /// In the order of [`FILE_NAMES`].
    pub files: [PinnedFile; 3],
}

#[derive(Clone, Copy)]
pub(crate) struct PinnedFile {
    pub bytes: u64,
    pub sha256: &'static str,
}

impl PinnedModel {
    /// Opens and parses the folder that `source` names, or else this model, which is checked.
    pub fn load<T: Send>(
        &self,
        source: &ModelSource,
        parse: impl FnOnce(&ModelFiles) -> Result<T, Error> + Send,
    ) -> Result<(ModelFiles, T), Error> {
        let (folder, pin) = match source {
            ModelSource::Hub => (Hub::from_environment()?.fetch(self)?, Some(self)),
            ModelSource::Folder(folder) => (folder.clone(), None),
        };
        let files = ModelFiles::open(&folder)?;
        let verify = || pin.map_or(Ok(()), |pin| pin.verify(&folder, &files.digests()));
        let (verified, parsed) = rayon::join(verify, || parse(&files));
        verified.and(parsed).map(|parsed| (files, parsed))
    }

    /// Checks the digests of the copy in `folder`, which may have changed since it was fetched.
    pub fn verify(&self, folder: &Path, digests: &[String; 3]) -> Result<(), Error> {
        match self.files.iter().zip(digests).position(|(pin, digest)| pin.sha256 != digest) {
            Some(file) => Err(Error::Altered { path: folder.join(FILE_NAMES[file]) }),
            None => Ok(()),
        }
    }
}

/// Where models come from and where they are kept.
pub(crate) struct Hub {
    endpoint: String,
    cache: PathBuf,
}

impl Hub {
    pub fn from_environment() -> Result<Self, Error> {
        let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let cache = folder("HF_HUB_CACHE")
            .or_else(|| Some(folder("HF_HOME")?.join("hub")))
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .or_else(|| Some(env::home_dir()?.join(".cache/huggingface/hub")))
            .ok_or(Error::NoCache)?;
        let mirror = env::var("HF_ENDPOINT").ok().filter(|url| !url.is_empty());
        Ok(Self { endpoint: mirror.unwrap_or_else(|| "https://huggingface.co".into()), cache })
    }

    /// The folder that holds `model`. Only files that are missing from it are asked for.
    pub fn fetch(&self, model: &PinnedModel) -> Result<PathBuf, Error> {
        let PinnedModel { repository, revision, files } = model;
        let endpoint = self.endpoint.trim_end_matches('/');
        let flat_name = repository.replace('/', "--");
        let folder = self.cache.join(format!("models--{flat_name}/snapshots/{revision}"));
        let cannot_save = |cause| Error::Cache { path: folder.clone(), cause };

        for (name, pin) in FILE_NAMES.into_iter().zip(files) {
            if folder.join(name).exists() {
                continue;
            }
            fs::create_dir_all(&folder).map_err(cannot_save)?;
            let url = format!("{endpoint}/{repository}/resolve/{revision}/{name}");
            let contents = download(&url, pin, format!("Downloading {repository} {name}"))
                .map_err(|cause| Error::Download { url, cause: cause.to_string() })?;
            save(&folder, name, &contents).map_err(cannot_save)?;
        }
        Ok(folder)
    }
}

fn download(url: &str, pin: &PinnedFile, label: String) -> io::Result<Vec<u8>> {
    let response = client().get(url).call().map_err(ureq::Error::into_io)?;
    // The bar draws on standard error, and only if that is a terminal.
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}");
    let progress = ProgressBar::new(pin.bytes)
        .with_style(style.expect("the template is valid"))
        .with_message(label)
        .with_finish(ProgressFinish::AndClear);

    let mut contents = Vec::new();
    let body = response.into_body().into_reader().take(pin.bytes);
    progress.wrap_read(body).read_to_end(&mut contents)?;
    if sha256(&contents) != pin.sha256 {
        return Err(io::Error::other("the reply does not have the pinned SHA-256"));
    }
    Ok(contents)
}

fn client() -> ureq::Agent {
    let config = ureq::Agent::config_builder().tls_config(tls());
    config.timeout_connect(Some(PATIENCE)).timeout_per_read(Some(PATIENCE)).build().into()
}

/// The system's roots, and the one provider of cryptography.
pub(crate) fn tls() -> TlsConfig {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    tls.unversioned_rustls_crypto_provider(provider).build()
}

/// The file appears whole or not at all, so a crash or a second process does no harm.
fn save(folder: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    // `File::create_new` follows the umask; a private temporary file would spoil a shared cache.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(folder.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;
    use std::thread::{self, JoinHandle};

    use super::*;

    const ABC: PinnedFile = PinnedFile {
        bytes: 3,
        sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    };
    const MODEL: PinnedModel = PinnedModel { repository: "a/b", revision: "r1", files: [ABC; 3] };
    const GOOD: (u16, &str) = (200, "abc");

    /// A hub that gives each reply in turn, then closes and yields the paths it was asked for.
    fn mock(cache: &Path, replies: &'static [(u16, &str)]) -> (Hub, JoinHandle<Vec<String>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let answer = move |(status, body): &(u16, &str)| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length = body.len();
            let reply = format!("HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n\r\n{body}");
            stream.write_all(reply.as_bytes()).unwrap();
            head[0].split(' ').nth(1).unwrap().to_owned()
        };
        let server = thread::spawn(move || replies.iter().map(answer).collect());
        (Hub { endpoint, cache: cache.to_owned() }, server)
    }

    #[test]
    fn a_cached_model_needs_no_hub() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, server) = mock(cache.path(), &[GOOD; 3]);
        let folder = hub.fetch(&MODEL).unwrap();
        let asked = server.join().unwrap();
        assert_eq!(asked, FILE_NAMES.map(|name| format!("/a/b/resolve/r1/{name}")));
        assert_eq!(folder, cache.path().join("models--a--b/snapshots/r1"));
        assert_eq!(fs::read(folder.join("model.safetensors")).unwrap(), b"abc");

        let no_hub = Hub { endpoint: String::new(), ..hub };
        assert_eq!(no_hub.fetch(&MODEL).unwrap(), folder);
    }

    #[test]
    fn a_bad_reply_is_not_kept_and_the_next_try_resumes() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, server) =
            mock(cache.path(), &[GOOD, (200, "abd"), (200, "ab"), (404, ""), GOOD, GOOD]);
        for cause in ["pinned SHA-256", "pinned SHA-256", "404"] {
            let message = hub.fetch(&MODEL).unwrap_err().to_string();
            assert!(message.contains("model.safetensors") && message.contains(cause), "{message}");
        }
        assert_eq!(fs::read_dir(hub.fetch(&MODEL).unwrap()).unwrap().count(), 3);
        assert_eq!(server.join().unwrap().len(), 6);
    }

    #[test]
    fn a_cached_file_that_changed_is_named() {
        let digests = ["abc", "abd", "abc"].map(|contents| sha256(contents.as_bytes()));
        let error = MODEL.verify(Path::new("m"), &digests).unwrap_err();
        assert!(matches!(error, Error::Altered { path } if path.ends_with("model.safetensors")));
    }
}
