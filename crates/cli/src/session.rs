//! What every command shares: the vault's place, the terminal, and a clean end.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use veilrag::{ConnectOptions, Error, Options, SnapshotRecord, Vault};

use crate::failure::Failure;
use crate::meter::{Meter, printable};
use crate::secrets;

pub struct Session {
    pub directory: PathBuf,
    pub options: Options,
    pub json: bool,
    meter: Arc<Meter>,
}

impl Session {
    pub fn new(directory: PathBuf, patience: Duration, json: bool) -> Self {
        let meter = Arc::new(Meter::default());
        let shown = meter.clone();
        let options = Options {
            passphrase: secrets::from_environment(secrets::PASSPHRASE),
            connect: ConnectOptions { patience, ..ConnectOptions::default() },
            on_event: Some(Arc::new(move |event| shown.show(event))),
            ..Options::default()
        };
        Self { directory, options, json, meter }
    }

    /// Opens the vault, does `work`, and closes it.
    pub fn with_vault<T>(
        &self,
        work: impl FnOnce(&mut Vault) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.with_vault_from(Vault::open, work)
    }

    /// As [`Session::with_vault`], for a vault that `open` opens or makes.
    pub fn with_vault_from<T>(
        &self,
        open: impl Fn(&Path, Options) -> Result<Vault, Error>,
        work: impl FnOnce(&mut Vault) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut vault = self.open(open)?;
        let earlier = vault.snapshots().to_vec();
        let result = work(&mut vault)?;
        self.name_outdated(&vault, &earlier);
        vault.close()?;
        Ok(result)
    }

    /// Warns of each snapshot that has become outdated since the records were `earlier`.
    pub fn name_outdated(&self, vault: &Vault, earlier: &[SnapshotRecord]) {
        for stale in vault.snapshots().iter().filter(|it| it.outdated && !earlier.contains(it)) {
            let path = stale.path.display();
            self.warn(&format!(
                "The snapshot {path} still returns what this took out; replace it."
            ));
        }
    }

    /// The vault that `open` opens or makes, with a passphrase from the terminal if it needs one.
    pub fn open<T>(&self, open: impl Fn(&Path, Options) -> Result<T, Error>) -> Result<T, Failure> {
        self.catch_signals()?;
        let mut opened = open(&self.directory, self.options.clone());
        if matches!(opened, Err(Error::PassphraseNeeded)) {
            let passphrase = secrets::ask("Passphrase: ")?;
            opened = open(&self.directory, Options { passphrase, ..self.options.clone() });
        }
        Ok(opened?)
    }

    /// Prints `value` with `--json`, and otherwise `lines`.
    pub fn report(
        &self,
        value: &impl Serialize,
        lines: impl IntoIterator<Item = String>,
    ) -> Result<(), Failure> {
        if self.json {
            return self.print_json(value);
        }
        self.print(&lines.into_iter().map(|line| printable(&line) + "\n").collect::<String>())
    }

    /// Prints that a command did what it says, which with `--json` is all that there is to say.
    pub fn done(&self, line: impl Into<String>) -> Result<(), Failure> {
        self.report(&serde_json::json!({ "status": "success" }), [line.into()])
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<(), Failure> {
        self.print(&(serde_json::to_string(value).map_err(std::io::Error::other)? + "\n"))
    }

    pub fn print(&self, text: &str) -> Result<(), Failure> {
        self.meter.clear();
        let mut out = std::io::stdout().lock();
        out.write_all(text.as_bytes())?;
        Ok(out.flush()?)
    }

    pub fn reading_progress(&self) -> Arc<veilrag::readers::ProgressListener> {
        let meter = self.meter.clone();
        Arc::new(move |done, total| meter.show_reading(done, total))
    }

    pub fn reporter(&self) -> veilrag_service::tenant::Reporter {
        let meter = self.meter.clone();
        Arc::new(move |line| meter.say(line))
    }

    pub fn carry_on(&self) -> Result<(), Error> {
        if self.options.interrupt.load(Ordering::Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }

    pub fn warn(&self, line: &str) {
        self.meter.say(line);
    }

    /// The first signal lets the transaction finish and the vault close. A second ends the
    /// process at once, and the next command recovers.
    pub fn catch_signals(&self) -> std::io::Result<()> {
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, self.options.interrupt.clone())?;
            flag::register(signal, self.options.interrupt.clone())?;
        }
        Ok(())
    }
}
