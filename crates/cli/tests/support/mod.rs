//! Runs the real command in a scratch folder.

#![allow(dead_code, reason = "each test binary uses its own part")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_veilrag");
pub const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples");
pub const RECOVERING: &str = "not closed cleanly";

/// A working directory, whose vault is the folder `vault`.
pub struct Site {
    folder: TempDir,
    /// The only settings of veilrag's in a command's environment.
    pub variables: BTreeMap<&'static str, String>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ended {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Site {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: BTreeMap::new() }
    }

    /// With an empty vault that is quick to rebuild.
    pub fn small() -> Self {
        let site = Self::new();
        site.ok(&["init", "--capacity", "512", "--top-k", "10"]);
        site
    }

    /// With the samples in such a vault.
    pub fn clinic() -> Self {
        let site = Self::small();
        site.ok(&["ingest", SAMPLES]);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_rows(&self, name: &str, rows: impl IntoIterator<Item = Value>) {
        self.write(name, rows.into_iter().map(|row| row.to_string() + "\n").collect::<String>());
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"VEILRAG_") {
                command.env_remove(name);
            }
        }
        command.envs(&self.variables).current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ended {
        self.command(BINARY).args(arguments).output().unwrap().into()
    }

    /// The output of a command that must succeed with nothing to warn of, not even a recovery.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let ended = self.run(arguments);
        // Under load SeaweedFS answers 500 now and then, as S3 may, and waiting that out is right.
        let is_passing = |line: &&str| line.starts_with("Waiting for the store (s3://");
        let warnings = Vec::from_iter(ended.err.lines().filter(|line| !is_passing(line)));
        assert_eq!((ended.code, warnings), (Some(0), vec![]), "{arguments:?}");
        ended.out
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// Runs a command that must fail with `code` and `message`, and leave the vault's bytes alone.
    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], code: i32, message: &str) {
        let before = self.files("vault");
        let ended = self.run(arguments);
        ended.assert_failed(code, message);
        assert_eq!(ended.out, "", "{arguments:?}");
        assert!(self.files("vault") == before, "{arguments:?} changed the vault");
    }

    /// Documents, chunks, entities and relations.
    #[track_caller]
    pub fn counts(&self) -> [u64; 4] {
        let status = self.json(&["status"]);
        ["documents", "chunks", "entities", "relations"].map(|key| status[key].as_u64().unwrap())
    }

    /// The chunks, entities and relations that `export` writes.
    #[track_caller]
    pub fn exported(&self) -> [Vec<Value>; 3] {
        let folder = tempfile::tempdir_in(&self.folder).unwrap();
        self.ok(&["export", folder.path().to_str().unwrap()]);
        ["chunks", "entities", "relations"].map(|table| {
            rows(&fs::read_to_string(folder.path().join(format!("{table}.jsonl"))).unwrap())
        })
    }

    /// Every file under a folder, but for the lock, which each process signs.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        collect(&self.path(folder), &mut files);
        files
    }
}

impl Ended {
    #[track_caller]
    pub fn assert_failed(&self, code: i32, message: &str) {
        assert!(
            self.code == Some(code) && self.err.contains("error: ") && self.err.contains(message),
            "expected status {code} and {message:?}, and got {:?} and {:?}",
            self.code,
            self.err
        );
    }
}

impl From<Output> for Ended {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code(), out, err }
    }
}

pub fn rows(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The text under `key` in each item of a list.
pub fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

fn collect(folder: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect(&path, files);
        } else if !path.ends_with("lock") {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
}
