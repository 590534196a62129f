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

    pub(super) fn connect(
        &self,
        retries: &Arc<Retries>,
        options: &ConnectOptions,
    ) -> Result<Box<dyn Objects>, Error> {
        let transport =
            |is_local| Transport { retries: retries.clone(), options: options.clone(), is_local };
        let no_credentials = |variables: &str| {
            retries.error(Fault::Lasting(format!(
                "there are no credentials; set {variables}, or on a cloud machine with a role of \
                 its own add ?credentials=machine to the URL"
            )))
        };
        let may_ask = self.url.query_pairs().any(|(key, value)| (&*key, &*value) == MACHINE);
        let url = &self.url[..url::Position::BeforePath];
        let built = match self.url.scheme() {
            "s3" => {
                use AmazonS3ConfigKey as Key;
                let mut settings = self.settings("AWS_");
                let keys = [
                    Key::AccessKeyId,
                    Key::WebIdentityTokenFile,
                    Key::ContainerCredentialsRelativeUri,
                    Key::ContainerAuthorizationTokenFile,
                    Key::SkipSignature,
                ];
                if !may_ask && !settings.has_any(&keys) {
                    return Err(no_credentials("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
                }
                if settings.has_any(&[Key::Region]) {
                    settings.0.retain(|(key, _)| *key != Key::DefaultRegion);
                }
                let transport = transport(settings.is_local(&[Key::Endpoint, Key::S3Endpoint]));
                build!(AmazonS3Builder, settings, url, transport)
            }
            "gs" => {
                use GoogleConfigKey as Key;
                let settings = self.settings("GOOGLE_");
                let keys = [
                    Key::ApplicationCredentials,
                    Key::ServiceAccount,
                    Key::ServiceAccountKey,
                    Key::BearerToken,
                    Key::SkipSignature,
                ];
                if !may_ask && !settings.has_any(&keys) {
                    return Err(no_credentials("GOOGLE_APPLICATION_CREDENTIALS"));
                }
                let transport = transport(settings.is_local(&[Key::BaseUrl]));
                build!(GoogleCloudStorageBuilder, settings, url, transport)
            }
            _ => {
                use AzureConfigKey as Key;
                let settings = self.settings("AZURE_");
                let keys = [
                    Key::AccessKey,
                    Key::SasKey,
                    Key::Token,
                    Key::ClientSecret,
                    Key::FederatedTokenFile,
                    Key::UseAzureCli,
                ];
                if !may_ask && !settings.has_any(&keys) {
                    return Err(no_credentials("AZURE_STORAGE_ACCOUNT_KEY"));
                }
                let transport = transport(settings.is_local(&[Key::Endpoint]));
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

    fn settings<K: FromStr>(&self, prefix: &str) -> Settings<K> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let name = name.to_str().filter(|name| name.starts_with(prefix))?;
            Some((name.to_ascii_lowercase(), value.into_string().ok()?))
        });
        let all = variables.chain(self.url.query_pairs().into_owned());
        let given = all.filter(|(_, value)| !value.is_empty());
        Settings(given.filter_map(|(key, value)| Some((key.parse().ok()?, value))).collect())
    }
}

impl<K: PartialEq> Settings<K> {
    fn has_any(&self, wanted: &[K]) -> bool {
        self.0.iter().any(|(key, _)| wanted.contains(key))
    }

    /// Whether there are endpoints, and all are on this machine.
    fn is_local(&self, endpoints: &[K]) -> bool {
        let is_local =
            |text| Url::parse(text).is_ok_and(|url| url.host_str().is_some_and(is_loopback));
        let mut given = self.0.iter().filter(|(key, _)| endpoints.contains(key)).peekable();
        given.peek().is_some() && given.all(|(_, text)| is_local(text))
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url[..url::Position::AfterPath].fmt(formatter)
    }
}
