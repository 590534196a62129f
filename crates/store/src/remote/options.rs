//! How this process reaches a store. None of it is stored.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use zeroize::Zeroizing;

use crate::Error;

/// Where both the server and its clients find the token.
pub const TOKEN_VARIABLE: &str = "VEILRAG_STORE_TOKEN";

/// How this process reaches a store. The default reads the environment.
#[derive(Clone)]
pub struct ConnectOptions {
    /// What a `veilrag-store` server knows its client by. By default `VEILRAG_STORE_TOKEN`.
    pub token: Option<Token>,
    /// A PEM file of the certificates to trust, in place of the system's. By default
    /// `VEILRAG_STORE_CA`.
    pub authorities: Option<PathBuf>,
    /// How long a request may take, beyond the time for its bytes at 1 Mbit/s.
    pub timeout: Duration,
    /// How long to go on sending a request again, after its first failure.
    pub patience: Duration,
    /// Told when a store keeps failing, once for each outage.
    pub on_retry: Option<Arc<RetryListener>>,
}

/// Takes the failure that is being waited out.
pub type RetryListener = dyn Fn(&Error) + Send + Sync;

/// A bearer token. It is wiped when dropped, and never printed.
#[derive(Clone)]
pub struct Token(Zeroizing<String>);

impl Default for ConnectOptions {
    fn default() -> Self {
        let authorities = std::env::var_os("VEILRAG_STORE_CA").filter(|path| !path.is_empty());
        Self {
            token: Token::from_environment(TOKEN_VARIABLE),
            authorities: authorities.map(PathBuf::from),
            timeout: Duration::from_secs(10),
            patience: Duration::from_mins(1),
            on_retry: None,
        }
    }
}

impl Token {
    /// `text` without the white space that a file or a paste leaves around it.
    pub fn new(text: &str) -> Self {
        Self(Zeroizing::new(text.trim().to_owned()))
    }

    /// The token in a variable, unless that is empty.
    pub fn from_environment(variable: &str) -> Option<Self> {
        let text = Zeroizing::new(std::env::var_os(variable)?.to_string_lossy().into_owned());
        Some(Self::new(&text)).filter(|token| !token.0.is_empty())
    }

    /// The token itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}
