//! A command in the background, for tests that signal it.

use std::fs;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{BINARY, Ended, Site};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_mins(3);

pub struct Running {
    child: Child,
    out: NamedTempFile,
    err: NamedTempFile,
}

impl Running {
    pub fn start(site: &Site, arguments: &[&str]) -> Self {
        let [out, err] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = site.command(BINARY);
        command.args(arguments).stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap());
        Self { child: command.spawn().unwrap(), out, err }
    }

    /// A batch that has given its first answer, and would go on for minutes.
    pub fn long_batch(site: &Site) -> Self {
        site.write_rows("long.jsonl", vec![json!({ "query": "Who runs the ferry?" }); 20_000]);
        let mut batch = Self::start(site, &["query", "--batch", "long.jsonl"]);
        assert!(batch.runs_until(|batch| batch.out().contains('\n')), "{}", batch.err());
        batch
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn out(&self) -> String {
        fs::read_to_string(&self.out).unwrap()
    }

    pub fn err(&self) -> String {
        fs::read_to_string(&self.err).unwrap()
    }

    /// Waits for `condition`, and says whether the command is still running by then.
    pub fn runs_until(&mut self, condition: impl Fn(&Self) -> bool) -> bool {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            if condition(self) {
                return true;
            }
            assert!(started.elapsed() < PATIENCE, "the command hangs: {}", self.err());
            std::thread::sleep(Duration::from_millis(1));
        }
        false
    }

    /// Sends a signal such as `INT`, and waits for the end.
    pub fn signal(self, name: &str) -> Ended {
        let kill = format!("kill -s {name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.finish()
    }

    pub fn kill(mut self) -> Ended {
        self.child.kill().unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Ended {
        self.runs_until(|_| false);
        Ended { code: self.child.wait().unwrap().code(), out: self.out(), err: self.err() }
    }
}

/// A test that fails leaves no process behind.
impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
