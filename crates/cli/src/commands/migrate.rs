//! Moves between stores.

use std::path::Path;

use veilrag::{ConnectOptions, Error, Location, Options, Token, Vault};

use crate::failure::Failure;
use crate::session::Session;

const NEW_TOKEN: &str = "VEILRAG_NEW_STORE_TOKEN";

pub fn copy(session: &Session, store: &str) -> Result<(), Failure> {
    let connect = connection_to(session, store)?;
    let (vault, migration) =
        session.open(|directory, options| Vault::migrate(directory, store, &connect, options))?;
    vault.close()?;
    let mut lines = vec![format!("Moved the vault from {} to {}.", migration.from, migration.to)];
    lines.extend(reminder());
    lines.extend((!migration.cleared).then(|| {
        "The old store kept its copy, which no key opens; `migrate --clear URL` deletes it."
            .to_owned()
    }));
    session.report(&migration, lines)
}

pub fn follow(session: &Session, store: &str) -> Result<(), Failure> {
    let connect = connection_to(session, store)?;
    let open = |directory: &Path, options| {
        Vault::open_moved(directory, store, Options { connect: connect.clone(), ..options })
    };
    let status = session.with_vault_from(open, |vault| Ok(vault.status()?))?;
    let line = format!("The vault is whole in {}.", status.store.unwrap_or_default());
    session
        .report(&serde_json::json!({ "status": "success" }), [line].into_iter().chain(reminder()))
}

pub fn clear(session: &Session, store: &str) -> Result<(), Failure> {
    let connect = connection_to(session, store)?;
    session.with_vault(|vault| Ok(vault.clear(store, &connect)?))?;
    session.done("That store has nothing of this vault that is not in use.")
}

/// One operator must not be handed the token for another's server unasked.
pub(super) fn connection_to(session: &Session, store: &str) -> Result<ConnectOptions, Failure> {
    let (own, other) =
        (Vault::location(&session.directory)?, store.parse::<Location>().map_err(Error::from)?);
    let connect = session.options.connect.clone();
    match Token::from_environment(NEW_TOKEN) {
        None if own.is_server() && other.is_server() && own.to_string() != other.to_string() => {
            Err(Failure::Usage(format!("set {NEW_TOKEN} to the token for {other}")))
        }
        token => Ok(ConnectOptions { token: token.or(connect.token.clone()), ..connect }),
    }
}

fn reminder() -> Option<String> {
    Token::from_environment(NEW_TOKEN)
        .map(|_| "From now on, put the new token in VEILRAG_STORE_TOKEN.".into())
}
