//! An `s3://`, `gs://` or `az://` URL, and the client for it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path;
use url::Url;

use super::Objects;
use super::services::{AZURE, GOOGLE, REGIONS, S3, Service};
use super::transport::{Setback, Transport};
use crate::remote::location::{BadLocation, is_loopback};
use crate::remote::retry::{Fault, Retries};
use crate::{ConnectOptions, Error};

/// Lets the library ask the machine's metadata service for credentials. Without credentials it
/// would do so unasked, and off a cloud machine end in a time-out that explains nothing.
const MACHINE: (&str, &str) = ("credentials", "machine");

#[derive(Clone)]
pub(crate) struct Bucket {
    url: Url,
    pub(super) root: Path,
}

/// The library's settings for one service: the environment's, and then the URL's.
struct Settings<K>(Vec<(K, String)>);

/// The three builders have the same methods, but share no trait.
macro_rules! build {
    ($builder:ident, $settings:expr, $url:expr, $transport:expr) => {{
        // The transport does the retrying.
        let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let mut builder = $builder::new().with_url($url);
        for (key, value) in $settings.0 {
            builder = builder.with_config(key, value);
        }
        let built = builder.with_retry(once).with_http_connector($transport).build();
        built.map(|objects| Box::new(objects) as Box<dyn Objects>)
    }};
}

impl Bucket {
    pub(crate) fn new(url: Url) -> Result<Self, BadLocation> {
        let scheme = url.scheme();
        if url.host_str().is_none_or(str::is_empty) || url.port().is_some() {
            return Err(BadLocation(format!(
                "write {scheme}://BUCKET/FOLDER, and for another service add ?endpoint=URL"
            )));
        }
        let root = Path::from_url_path(url.path())
            .map_err(|_| BadLocation("its folder has an empty or a relative part".to_owned()))?;
        for (place, (key, value)) in (1..).zip(url.query_pairs()) {
            let is_known = match scheme {
                "s3" => key.parse::<AmazonS3ConfigKey>().is_ok(),
                "gs" => key.parse::<GoogleConfigKey>().is_ok(),
                _ => key.parse::<AzureConfigKey>().is_ok(),
            };
            if !is_known && (&*key, &*value) != MACHINE {
                return Err(BadLocation(format!(
                    "its option number {place} is unknown; use such as endpoint and region"
                )));
            }
        }
        Ok(Self { url, root })
    }

    /// With the environment's endpoint and region written into it, so that it names the same
    /// bucket in a shell that has neither.
    pub(crate) fn pinned(&self) -> Url {
        let mut url = self.url.clone();
        if url.scheme() == "s3" {
            let settings = self.settings(&S3);
            let given = |keys: &[_]| {
                self.url
                    .query_pairs()
                    .any(|(key, _)| key.parse().is_ok_and(|it| keys.contains(&it)))
            };
            for (name, keys) in [("endpoint", S3.endpoints), ("region", &REGIONS)] {
                if let Some(value) = settings.first_of(keys).filter(|_| !given(keys)) {
                    url.query_pairs_mut().append_pair(name, value);
                }
            }
        }
        url
    }

    pub(super) fn connect(
        &self,
        retries: &Arc<Retries>,
        options: &ConnectOptions,
    ) -> Result<Box<dyn Objects>, Error> {
        let url = &self.url[..url::Position::BeforePath];
        let built = match self.url.scheme() {
            "s3" => {
                let (mut settings, transport) = self.prepare(&S3, retries, options)?;
                if settings.first_of(&REGIONS[..1]).is_some() {
                    settings.0.retain(|(key, _)| *key != REGIONS[1]);
                }
                build!(AmazonS3Builder, settings, url, transport)
            }
            "gs" => {
                let (settings, transport) = self.prepare(&GOOGLE, retries, options)?;
                build!(GoogleCloudStorageBuilder, settings, url, transport)
            }
            _ => {
                let (settings, transport) = self.prepare(&AZURE, retries, options)?;
                build!(MicrosoftAzureBuilder, settings, url, transport)
            }
        };
        // The library's own message may quote the value, which may be a credential.
        built.map_err(|error| {
            if let Some(Setback::Failed(error)) = Setback::behind(&error) {
                return error.clone();
            }
            let fault = "a setting or a credential is missing or malformed; check each one";
            retries.error(Fault::Lasting(fault.to_owned()))
        })
    }

    fn prepare<K: FromStr + PartialEq>(
        &self,
        service: &Service<K>,
        retries: &Arc<Retries>,
        options: &ConnectOptions,
    ) -> Result<(Settings<K>, Transport), Error> {
        let (settings, refuse) = (self.settings(service), |it| retries.error(Fault::Lasting(it)));
        let may_ask = self.url.query_pairs().any(|(key, value)| (&*key, &*value) == MACHINE);
        if !may_ask && settings.first_of(service.credentials).is_none() {
            return Err(refuse(format!(
                "there are no credentials; set {}, or on a cloud machine with a role of its own \
                 add ?credentials=machine to the URL",
                service.usual_variables
            )));
        }
        let is_local = match settings.first_of(service.endpoints).map(Url::parse) {
            None => false,
            Some(Ok(url)) if url.scheme().starts_with("http") => {
                url.host_str().is_some_and(is_loopback)
            }
            Some(_) => return Err(refuse("its endpoint is no URL; start it with https://".into())),
        };
        Ok((settings, Transport { retries: retries.clone(), options: options.clone(), is_local }))
    }

    /// Credentials in the URL replace all of the environment's, and so does an endpoint. A mixture
    /// could send one operator's session token to another.
    fn settings<K: FromStr + PartialEq>(&self, service: &Service<K>) -> Settings<K> {
        let parse = |(key, value): (String, String)| {
            Some((key.parse().ok()?, value.trim().to_owned()))
                .filter(|(_, value)| !value.is_empty())
        };
        let own = Settings(self.url.query_pairs().into_owned().filter_map(parse).collect());
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let name = name.to_str().filter(|name| name.starts_with(service.prefix))?;
            parse((name.to_ascii_lowercase(), value.into_string().ok()?))
        });
        let groups = [(service.credentials, service.companions), (service.endpoints, &[])];
        let is_replaced = |key: &K| {
            groups.iter().any(|(keys, more)| {
                own.first_of(keys).is_some() && (keys.contains(key) || more.contains(key))
            })
        };
        let mut all: Vec<_> = variables.filter(|(key, _)| !is_replaced(key)).collect();
        all.extend(own.0);
        Settings(all)
    }
}

impl<K: PartialEq> Settings<K> {
    /// The latest value of the first of `keys` that has one.
    fn first_of(&self, keys: &[K]) -> Option<&str> {
        keys.iter()
            .find_map(|wanted| self.0.iter().rfind(|(key, _)| key == wanted))
            .map(|(_, it)| &**it)
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url[..url::Position::AfterPath].fmt(formatter)?;
        let endpoint = self
            .url
            .query_pairs()
            .find(|(key, _)| key.contains("endpoint") && !key.contains("meta"));
        match endpoint.and_then(|(_, value)| Url::parse(&value).ok()).filter(Url::has_host) {
            Some(url) => write!(
                formatter,
                " at {}",
                &url[url::Position::BeforeHost..url::Position::AfterPort]
            ),
            None => Ok(()),
        }
    }
}
