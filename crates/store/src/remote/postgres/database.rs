//! A `postgres://` URL.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use zeroize::Zeroizing;

use crate::remote::location::{BadLocation, is_loopback};

const DEFAULT_PORT: u16 = 5432;

#[derive(Clone)]
pub(crate) struct Database {
    pub(super) config: Config,
    pub(super) host: Host,
    pub(super) port: u16,
    /// The file that `sslrootcert` names.
    pub(super) authorities: Option<PathBuf>,
}

impl FromStr for Database {
    type Err = BadLocation;

    fn from_str(url: &str) -> Result<Self, BadLocation> {
        let bad = |fault: &str| BadLocation(fault.to_owned());
        // The driver takes all before the first @ as the user and the password.
        let is_in_option = url
            .split_once('@')
            .is_some_and(|(before, _)| before.contains("password=") || before.contains("user="));
        if url.matches('@').count() > 1 || is_in_option {
            return Err(bad("it has a stray @; write one in a user or a password as %40"));
        }
        let credentials = url.find('@').unwrap_or(0);
        let query = url[credentials..].find('?').map_or(url.len(), |start| credentials + start);
        let (place, query) = url.split_at(query);

        // The driver knows neither libpq's verifying modes nor its file of authorities.
        let (mut mode, mut authorities, mut kept) = (None, None, Vec::new());
        for pair in query.trim_start_matches('?').split_terminator('&') {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value),
                Some((key, value)) if key == "sslrootcert" => authorities = Some(value),
                _ => kept.push(pair),
            }
        }
        let rest = Zeroizing::new(format!("{place}?{}", kept.join("&")));
        let mut config: Config = rest.parse().map_err(|_| {
            bad("it has an unknown option or a bad port; write postgres://USER@HOST:PORT/DATABASE")
        })?;
        let ([host], []) = (config.get_hosts(), config.get_hostaddrs()) else {
            return Err(bad("it must have one host; write postgres://USER@HOST:PORT/DATABASE"));
        };
        let (host, port) = (host.clone(), *config.get_ports().last().unwrap_or(&DEFAULT_PORT));

        let is_local = !matches!(&host, Host::Tcp(name) if !is_loopback(name));
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if is_local => SslMode::Disable,
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
                SslMode::Require
            }
            Some(_) => return Err(bad("its sslmode is unknown; use verify-full or disable")),
        });
        let authorities = authorities.filter(|path| path != "system").map(|path| (*path).into());
        Ok(Self { config, host, port, authorities })
    }
}

impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, port) = (self.config.get_dbname().unwrap_or_default(), self.port);
        match &self.host {
            Host::Tcp(host) if host.contains(':') => {
                write!(formatter, "postgres://[{host}]:{port}/{name}")
            }
            Host::Tcp(host) => write!(formatter, "postgres://{host}:{port}/{name}"),
            Host::Unix(path) => write!(formatter, "postgres:///{name}?host={}", path.display()),
        }
    }
}
