//! A store behind a `veilrag-store` server.

use std::io::{self, Read};
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, SendBody};
use url::Url;
use zeroize::Zeroizing;

use super::location::is_loopback;
use super::retry::{Fault, Retries};
use super::{ConnectOptions, TOKEN_VARIABLE, runs_within, tls};
use crate::wire::{self, Call, Cells, MAX_AREAS, MAX_PARTS, MAX_PAYLOAD_BYTES, MEDIA_TYPE, ROUTE};
use crate::{Area, Error, Gather, Put, Store};

/// Counting each address as at least this much keeps a call within its own limit too.
const LEAST_ITEM_BYTES: usize = 128;
/// Less than the server's, so that a request seldom meets a connection that is closing.
const IDLE_CONNECTION: Duration = Duration::from_mins(2);

pub(super) struct ServerStore {
    agent: Agent,
    route: String,
    authorization: HeaderValue,
    retries: Retries,
}

impl ServerStore {
    pub(super) fn new(url: &Url, name: String, options: &ConnectOptions) -> Result<Self, Error> {
        let retries = Retries::new(name, options);
        Ok(Self {
            agent: agent(url, options).map_err(|fault| retries.error(fault))?,
            route: format!("{}{ROUTE}", url.as_str().trim_end_matches('/')),
            authorization: authorization(options).map_err(|fault| retries.error(fault))?,
            retries,
        })
    }

    /// The reply, of at most `limit` bytes.
    fn call(&self, call: &Call<'_>, payload: &[&[u8]], limit: usize) -> Result<Vec<u8>, Error> {
        let head = call.encode();
        let body: Vec<_> = [&head[..]].into_iter().chain(payload.iter().copied()).collect();
        let length: usize = body.iter().map(|part| part.len()).sum();
        let time = self.retries.time_for(length + call.touched_bytes().min(limit));
        self.retries.run(|| {
            let request = self.agent.post(&self.route).config().timeout_global(Some(time)).build();
            let response = request
                .header(AUTHORIZATION, &self.authorization)
                .header(CONTENT_TYPE, MEDIA_TYPE)
                .header(CONTENT_LENGTH, length)
                .send(SendBody::from_reader(&mut Parts(&mut body.clone())))
                .map_err(fault_of)?;
            if is_own(&response) && response.status() == StatusCode::GONE {
                return Ok(Err(missing(call, response)));
            }
            receive(accepted(response)?, limit).map(Ok)
        })?
    }

    fn call_for(&self, call: &Call<'_>, length: usize) -> Result<Vec<u8>, Error> {
        let reply = self.call(call, &[], length)?;
        if reply.len() == length { Ok(reply) } else { Err(self.senseless()) }
    }

    fn senseless(&self) -> Error {
        self.retries.error(Fault::senseless())
    }
}

impl Store for ServerStore {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        let mut pieces = Vec::new();
        for (index, &Gather { area, mut slots, groups }) in gathers.iter().enumerate() {
            let weight = |&count: &u8| weight(count.into(), area.slot_bytes);
            for groups in runs_within(groups, MAX_PAYLOAD_BYTES, weight) {
                let count = groups.iter().map(|&count| usize::from(count)).sum();
                let slots = slots.split_off(..count).expect("the groups add up to the slots");
                pieces.push((index, Gather { area, slots, groups }));
            }
        }
        let mut replies = vec![Vec::new(); gathers.len()];
        for pieces in calls(&pieces, |(_, one)| weight(one.slots.len(), one.area.slot_bytes)) {
            let call = Call::Gather(pieces.iter().map(|(_, piece)| piece.into()).collect());
            let length = pieces.iter().map(|(_, piece)| piece.reply_bytes()).sum();
            let (reply, mut start) = (self.call_for(&call, length)?, 0);
            for (index, piece) in pieces {
                replies[*index].extend(&reply[start..][..piece.reply_bytes()]);
                start += piece.reply_bytes();
            }
        }
        Ok(replies)
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(cells.len() * area.cell_bytes());
        for cells in cells.chunks(cells_in_a_call(area)) {
            let call = Call::Read(Cells::new(area, cells));
            bytes.extend(self.call_for(&call, call.touched_bytes())?);
        }
        Ok(bytes)
    }

    fn write(&self, puts: &[Put<'_>], version: u64) -> Result<(), Error> {
        let pieces = puts.iter().flat_map(|&Put { area, cells, bytes }| {
            let count = cells_in_a_call(area);
            let pieces = cells.chunks(count).zip(bytes.chunks(count * area.cell_bytes()));
            pieces.map(move |(cells, bytes)| Put { area, cells, bytes })
        });
        let pieces: Vec<_> = pieces.collect();
        for puts in calls(&pieces, |put| weight(put.cells.len(), put.area.cell_bytes())) {
            let parts = puts.iter().map(|put| Cells::new(put.area, put.cells)).collect();
            let payload: Vec<_> = puts.iter().map(|put| put.bytes).collect();
            self.call(&Call::Write { version, parts }, &payload, 0)?;
        }
        Ok(())
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let reply = self.call(&Call::List(prefix.into()), &[], MAX_AREAS * LEAST_ITEM_BYTES)?;
        wire::parse_names(&reply, prefix).ok_or_else(|| self.senseless())
    }

    fn size(&self, name: &str) -> Result<u64, Error> {
        let reply = self.call(&Call::Size(name.into()), &[], size_of::<u64>())?;
        reply.try_into().map(u64::from_le_bytes).map_err(|_| self.senseless())
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.call(&Call::Remove(name.into()), &[], 0).map(drop)
    }
}

fn weight(count: usize, item_bytes: usize) -> usize {
    count * item_bytes.max(LEAST_ITEM_BYTES)
}

fn cells_in_a_call(area: &Area) -> usize {
    MAX_PAYLOAD_BYTES / weight(1, area.cell_bytes())
}

/// Joins `pieces` into as few calls as the server's limits allow: for a query, one.
fn calls<T>(pieces: &[T], weight: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    runs_within(pieces, MAX_PAYLOAD_BYTES, weight).flat_map(|run| run.chunks(MAX_PARTS))
}

fn agent(url: &Url, options: &ConnectOptions) -> Result<Agent, Fault> {
    let roots = options.authorities.as_deref().map(tls::read_certificates).transpose();
    let roots = roots.map_err(Fault::Lasting)?.map_or(RootCerts::PlatformVerifier, |all| {
        all.iter().map(|one| Certificate::from_der(one).to_owned()).into()
    });
    let tls =
        TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(tls::provider());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        // A redirect would let the operator aim the engine at any address.
        .max_redirects(0)
        .max_idle_age(IDLE_CONNECTION)
        .timeout_connect(Some(options.timeout))
        .timeout_per_read(Some(options.timeout))
        .timeout_per_write(Some(options.timeout))
        .user_agent("")
        .accept("");
    let is_local = url.host_str().is_some_and(is_loopback);
    Ok(if is_local { config.proxy(None) } else { config }.build().into())
}

fn authorization(options: &ConnectOptions) -> Result<HeaderValue, Fault> {
    let mend = |fault| Fault::Lasting(format!("{fault}; set {TOKEN_VARIABLE} to the server's"));
    let token = options.token.as_ref().ok_or_else(|| mend("there is no token"))?;
    let header = Zeroizing::new(format!("Bearer {}", token.expose()));
    let mut value =
        HeaderValue::from_str(&header).map_err(|_| mend("the token is not one line"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn is_own(response: &Response<Body>) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == MEDIA_TYPE)
}

/// The server's own words are never shown, since they could be anything, even the token.
fn accepted(response: Response<Body>) -> Result<Response<Body>, Fault> {
    let status = response.status();
    if let Some(fault) = Fault::busy(status, response.headers()) {
        return Err(fault);
    }
    Err(match (status.as_u16(), is_own(&response)) {
        (200, true) => return Ok(response),
        (507, true) => Fault::Full(
            "this token's quota or the server's disk is used up; ask its operator for more".into(),
        ),
        (401, true) => Fault::Lasting(format!(
            "the server does not know this token; set {TOKEN_VARIABLE} to the one that it gave out"
        )),
        (403, true) => Fault::Lasting("this token may only read; use its name's own".into()),
        (413, false) => Fault::Lasting("a proxy refused a large body; let it pass 68 MiB".into()),
        (_, true) => Fault::Lasting(format!("the server answered {status}; see its log")),
        (_, false) => Fault::Lasting(format!(
            "it answered {status}, and is not a veilrag-store server; check the address"
        )),
    })
}

fn missing(call: &Call<'_>, response: Response<Body>) -> Error {
    let named = receive(response, LEAST_ITEM_BYTES).unwrap_or_default();
    let area = call.areas().into_iter().find(|area| area.name.as_bytes() == named);
    area.map_or(Error::Missing { area: "the vault".to_owned() }, Area::missing)
}

fn receive(response: Response<Body>, limit: usize) -> Result<Vec<u8>, Fault> {
    let body = response.into_body();
    let promised = body.content_length().unwrap_or(0);
    if promised > limit as u64 {
        return Err(Fault::senseless());
    }
    let mut bytes = Vec::with_capacity(promised as usize + 1);
    let read = body.into_reader().take(limit as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|cause| fault_of(cause.into()))?;
    if bytes.len() > limit { Err(Fault::senseless()) } else { Ok(bytes) }
}

fn fault_of(error: ureq::Error) -> Fault {
    match error {
        ureq::Error::Timeout(_) => Fault::timed_out(),
        ureq::Error::Io(cause) => Fault::of_transport(&cause),
        ureq::Error::Rustls(cause) => Fault::of_transport(&cause),
        ureq::Error::Protocol(_) | ureq::Error::Http(_) | ureq::Error::LargeResponseHeader(..) => {
            Fault::senseless()
        }
        other => Fault::of_transport(&other),
    }
}

/// Reads slices one after another, so that a commit's megabytes are not copied together first.
struct Parts<'a, 'b>(&'a mut [&'b [u8]]);

impl Read for Parts<'_, '_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.iter_mut().find(|part| !part.is_empty()).map_or(Ok(0), |part| part.read(out))
    }
}
