//! The tenants that there are, and their root keys at rest. The host can read and change all of
//! it, and gains nothing by that but refusals.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use veilrag::parts::crypto::{
    Credentials, Entropy, FORMAT_VERSION, KeyWrap, Label, Secret, SystemEntropy,
};
use veilrag::parts::{read_json, write_json};
use veilrag::{Error, Settings};
use veilrag_server::Problem;

use super::{SetupError, setup_error};
use crate::hello::{Hello, Purpose, TenantId};

pub(super) struct Registry {
    folder: PathBuf,
    engine_secret: Secret,
    /// Which of a tenant's wraps is this engine's.
    engine: String,
    writing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    pub(super) quota_records: usize,
    /// What its areas in the store start with, once it has a vault.
    pub(super) prefix: Option<String>,
    /// One for each enrolment. None is replaced, since the tenant may never learn of the new one.
    recovery: Vec<KeyWrap>,
    wraps: BTreeMap<String, KeyWrap>,
}

/// All that a session keeps of its hello.
pub(super) struct Admission {
    pub(super) tenant: TenantId,
    pub(super) root: Secret,
    pub(super) quota_records: usize,
    /// Only an enrolment may make a vault.
    pub(super) settings: Option<Settings>,
}

impl Registry {
    pub(super) fn open(folder: PathBuf, engine_secret: Secret) -> Result<Self, SetupError> {
        std::fs::create_dir_all(&folder)
            .map_err(|it| setup_error(format!("{}: {it}", folder.display())))?;
        let engine = hex::encode(&engine_secret.derive(Label::Name, &[]).expose()[..8]);
        Ok(Self { folder, engine_secret, engine, writing: Mutex::default() })
    }

    /// Trades the secrets of `hello` for the root key. A new tenant gets `quota_records`.
    pub(super) fn admit(&self, hello: Hello, quota_records: usize) -> Result<Admission, Problem> {
        let Hello { tenant, secret, purpose, .. } = hello;
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let (name, entropy) = (tenant.to_string(), &mut SystemEntropy);
        let credentials = Credentials { user: secret, engine: self.engine_secret.clone() };
        let (mut record, root) = match (self.load(tenant), &purpose) {
            (Err(problem), Purpose::Enrol { settings: Some(_), .. })
                if problem.status == StatusCode::GONE =>
            {
                let (recovery, wraps) = Default::default();
                (
                    Record { format: FORMAT_VERSION, quota_records, prefix: None, recovery, wraps },
                    entropy.secret(),
                )
            }
            (Err(problem), _) => return Err(problem),
            (Ok(record), Purpose::Recover { recovery_key }) => {
                let root = KeyWrap::recover(&record.recovery, recovery_key, &name);
                (record, root.map_err(|_| refused("that is not this tenant's recovery key"))?)
            }
            (Ok(record), _) => {
                let wrap = record.wraps.get(&self.engine).ok_or_else(needs_recovery)?;
                let root = credentials.unwrap(&name, std::slice::from_ref(wrap));
                (record, root.map_err(|_| refused("that is not this tenant's secret"))?)
            }
        };
        if let Purpose::Enrol { recovery_key, .. } = &purpose {
            record.recovery.push(KeyWrap::for_recovery(recovery_key, &name, &root, entropy));
        }
        if !matches!(purpose, Purpose::Open) {
            record.wraps.insert(self.engine.clone(), credentials.wrap(&name, &root, entropy));
            write_json(&self.path(tenant), &record)?;
        }
        let settings = if let Purpose::Enrol { settings, .. } = purpose { settings } else { None };
        Ok(Admission { tenant, root, quota_records: record.quota_records, settings })
    }

    pub(super) fn load(&self, tenant: TenantId) -> Result<Record, Problem> {
        let path = self.path(tenant);
        if matches!(path.try_exists(), Ok(false)) {
            let detail = "the service does not know this tenant; check its address, have \
                          its operator restore its --dir, or `enrol` in a new folder";
            return Err(Problem::new(StatusCode::GONE, detail));
        }
        match read_json(&path)? {
            Record { format: found, .. } if found > FORMAT_VERSION => {
                Err(Error::NewerFormat { path, found }.into())
            }
            record => Ok(record),
        }
    }

    pub(super) fn note_prefix(&self, tenant: TenantId, prefix: String) -> Result<(), Problem> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(write_json(&self.path(tenant), &Record { prefix: Some(prefix), ..self.load(tenant)? })?)
    }

    fn path(&self, tenant: TenantId) -> PathBuf {
        self.folder.join(format!("{tenant}.json"))
    }
}

pub(super) fn refused(detail: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, detail)
}

fn needs_recovery() -> Problem {
    let detail = "the service has a new image or a new chip since this tenant last came; let it in \
                  with `connect --recover` and the recovery key";
    Problem::new(StatusCode::PRECONDITION_REQUIRED, detail)
}
