//! A vault in a confidential service: making it, and reaching it.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use veilrag::{Error, RecoveryKey, Settings};
use veilrag_service::Pace;
use veilrag_service::tenant::{Address, Connector, Membership, Proxy};

use super::attest::PolicyArguments;
use super::serve::{ApiArguments, pace};
use crate::arguments::SettingsArguments;
use crate::failure::Failure;
use crate::secrets;
use crate::session::Session;

const ENROL_TOKEN: &str = "VEILRAG_ENROL_TOKEN";

#[derive(Args)]
pub struct EnrolArguments {
    /// The service, as https://HOST:PORT. Its operator's token goes in VEILRAG_ENROL_TOKEN
    #[arg(value_name = "URL")]
    service: Address,
    #[command(flatten)]
    policy: PolicyArguments,
    /// Keep the anchor in this PostgreSQL database of your own, and not in the folder
    #[arg(long, value_name = "URL")]
    anchor: Option<String>,
    /// Use the recovery key in this file, which is made if it is missing, and print none
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsArguments,
}

#[derive(Args)]
pub struct ConnectArguments {
    /// The service, if it is no longer where the tenant enrolled
    #[arg(value_name = "URL")]
    service: Option<Address>,
    #[command(flatten)]
    policy: PolicyArguments,
    #[command(flatten)]
    api: ApiArguments,
    /// The milliseconds between transactions, real or dummy [default: 500]
    #[arg(long, value_name = "MS", value_parser = pace)]
    pace: Option<Pace>,
    /// Be faster and cheaper, and let the host see when you ask and how long each reply is
    #[arg(long, conflicts_with = "pace")]
    no_pacing: bool,
    /// First let in a service that has a new image or chip, with the recovery key
    #[arg(long)]
    recover: bool,
    /// A file with the recovery key, in place of VEILRAG_RECOVERY_KEY or the terminal
    #[arg(long, value_name = "FILE", requires = "recover")]
    key_file: Option<PathBuf>,
}

pub fn enrol(session: &Session, arguments: EnrolArguments) -> Result<(), Failure> {
    let EnrolArguments { service, policy, anchor, key_file, settings } = arguments;
    let missing =
        || Failure::Usage(format!("set {ENROL_TOKEN} to the token from the service's operator"));
    let token = secrets::from_environment(ENROL_TOKEN).ok_or_else(missing)?;
    let membership = Membership::read_or_create(&session.directory, service, anchor.as_deref())?;
    let (id, settings) = (membership.id(), settings.over(Settings::default()));
    let key = key_file
        .as_deref()
        .map_or_else(|| Ok(RecoveryKey::generate()), RecoveryKey::read_or_create)?;
    let connector = connector(session, membership, &policy)?;
    tokio::runtime::Runtime::new()?.block_on(connector.enrol(&token, &key, settings))?;

    let shown = key_file.is_none().then(|| key.reveal().to_string());
    let report = json!({ "status": "success", "tenant": id, "recovery_key": shown });
    let line = format!(
        "Enrolled tenant {id}. Keep its recovery key elsewhere: an upgrade of the service needs it."
    );
    session.report(&report, [line].into_iter().chain(shown)).map_err(|_| {
        Error::BadRequest(
            "the recovery key could not be printed; run this again for a new one".into(),
        )
        .into()
    })
}

pub fn connect(session: &Session, arguments: ConnectArguments) -> Result<(), Failure> {
    let ConnectArguments { service, policy, api, pace, no_pacing, recover, key_file } = arguments;
    let mut membership = Membership::read(&session.directory)?;
    membership.service = service.unwrap_or(membership.service);
    let key = recover.then(|| secrets::recovery_key(key_file.as_deref())).transpose()?;
    let connector = connector(session, membership, &policy)?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let api = api.bind(session).await?;
        if let Some(key) = key {
            connector.recover(&key).await?;
        }
        let proxy = Proxy::start(connector, (!no_pacing).then(|| pace.unwrap_or_default())).await?;
        session.catch_signals()?;
        let served = api.serve(session, proxy.backend(), proxy.routes()).await;
        proxy.close().await;
        served
    })
}

fn connector(
    session: &Session,
    membership: Membership,
    policy: &PolicyArguments,
) -> Result<Connector, Failure> {
    let policy = policy.read()?;
    if policy.danger_accept_simulated {
        session.warn("Simulated reports are accepted, so anyone can pose as the service.");
    }
    Ok(Connector::new(membership, policy, session.reporter())?)
}
