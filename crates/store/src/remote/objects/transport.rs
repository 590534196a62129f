//! Carries the library's HTTP requests: with our retries, and with a bound on every reply.

use std::fmt;
use std::sync::Arc;

use http::header::RANGE;
use http::{Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientConfigKey, ClientOptions};

use crate::Error;
use crate::remote::retry::{Fault, Retries};
use crate::remote::{ConnectOptions, causes, tls};

/// Azure's pages are the largest, with 5,000 entries.
const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Requests share the link, so each is given time for many of its size.
const SHARERS: usize = 32;

#[derive(Clone)]
pub(super) struct Transport {
    pub(super) retries: Arc<Retries>,
    pub(super) options: ConnectOptions,
    /// Whether the endpoint is on this machine, and so needs neither TLS nor a proxy.
    pub(super) is_local: bool,
}

/// Why a request has no reply to give the library. It comes back inside the library's error.
#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    #[error("no such object or range")]
    Absent,
    #[error("the object is not the one that the write names")]
    Changed,
    #[error("{0}")]
    Failed(Error),
}

#[derive(Debug)]
struct Service {
    client: HttpClient,
    transport: Transport,
}

impl Setback {
    pub(super) fn behind(error: &object_store::Error) -> Option<&Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Transport")
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = self.client(options).map_err(|fault| object_store::Error::Generic {
            store: "transport",
            source: Setback::Failed(self.retries.error(fault)).into(),
        })?;
        Ok(HttpClient::new(Service { client: HttpClient::new(client), transport: self.clone() }))
    }
}

impl Transport {
    /// The library's own client follows redirects, by which the operator could aim the engine and
    /// its session token at any address.
    fn client(&self, asked: &ClientOptions) -> Result<reqwest::Client, Fault> {
        let allowed = asked.get_config_value(&ClientConfigKey::AllowHttp).unwrap_or_default();
        let allows_http = ["true", "1"].contains(&&*allowed.to_ascii_lowercase());
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client(self.options.authorities.as_deref())?)
            .redirect(reqwest::redirect::Policy::none())
            .https_only(!self.is_local && !allows_http)
            .http1_only()
            .connect_timeout(self.options.timeout);
        let builder = if self.is_local { builder.no_proxy() } else { builder };
        builder.build().map_err(|cause| Fault::of_transport(&cause))
    }
}

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let retries = &self.transport.retries;
        let time = retries.time_for(
            SHARERS * request.body().content_length().max(range_bytes(&request).unwrap_or(0)),
        );
        let mut attempts = retries.attempts();
        let outcome = loop {
            let attempt = tokio::time::timeout(time, self.attempt(request.clone())).await;
            match attempt.unwrap_or_else(|_| Err(Fault::timed_out())) {
                Ok(outcome) => break attempts.succeed(outcome),
                Err(fault) => match attempts.fail(fault) {
                    Ok(pause) => tokio::time::sleep(pause).await,
                    Err(error) => break Err(Setback::Failed(error)),
                },
            }
        };
        outcome.map_err(|setback| HttpError::new(HttpErrorKind::Unknown, setback))
    }
}

impl Service {
    async fn attempt(&self, request: HttpRequest) -> Result<Result<HttpResponse, Setback>, Fault> {
        let asked = range_bytes(&request);
        let (head, body) =
            self.client.execute(request).await.map_err(|e| fault_of(&e))?.into_parts();
        let limit = if head.status.is_success() {
            asked.unwrap_or(MAX_PAGE_BYTES)
        } else {
            MAX_ERROR_BYTES
        };
        let body = Limited::new(body, limit).collect().await.map_err(|e| fault_of(&*e))?.to_bytes();
        if head.status.is_success() {
            return Ok(Ok(Response::from_parts(head, body.into())));
        }
        if let Some(fault) = Fault::busy(head.status, &head.headers) {
            return Err(fault);
        }
        refusal(head.status, &error_code(&body)).map(Err)
    }
}

fn range_bytes(request: &HttpRequest) -> Option<usize> {
    let range = request.headers().get(RANGE)?.to_str().ok()?.strip_prefix("bytes=")?;
    let (first, last) = range.split_once('-')?;
    (last.parse::<usize>().ok()? + 1).checked_sub(first.parse().ok()?)
}

fn fault_of(error: &(dyn std::error::Error + 'static)) -> Fault {
    match error.downcast_ref().map(HttpError::kind) {
        _ if error.is::<LengthLimitError>() => Fault::senseless(),
        Some(HttpErrorKind::Timeout) => Fault::timed_out(),
        Some(HttpErrorKind::InvalidRequest) => Fault::Lasting(
            "its endpoint is not usable; give an https:// URL, or add allow_http=true".to_owned(),
        ),
        _ => Fault::of_transport(error),
    }
}

/// The name that all three services give a failure. The rest of their words may hold credentials.
fn error_code(body: &[u8]) -> String {
    let body = String::from_utf8_lossy(body);
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    let is_word = |code: &&str| code.len() < 40 && code.chars().all(|c| c.is_ascii_alphabetic());
    code.map(|(code, _)| code).filter(is_word).unwrap_or_default().to_owned()
}

fn refusal(status: StatusCode, code: &str) -> Result<Setback, Fault> {
    let answer = format!("it answered {status} {code}").trim_end().to_owned();
    let mend = match (status.as_u16(), code) {
        (_, "NoSuchBucket" | "ContainerNotFound") => "create the bucket, or correct its name",
        (404 | 416, _) => return Ok(Setback::Absent),
        (304 | 409 | 412, _) => return Ok(Setback::Changed),
        (_, "RequestTimeout") => return Err(Fault::passing(answer)),
        (507, _) | (_, "QuotaExceeded") => return Err(Fault::Full(answer)),
        (_, "RequestTimeTooSkewed") => "set this machine's clock",
        (401 | 403, _) | (_, "ExpiredToken") => "check the credentials, and their rights there",
        (501, _) => "use a service that has conditional writes",
        _ => "check the bucket's region and endpoint",
    };
    Err(Fault::Lasting(format!("{answer}; {mend}")))
}
