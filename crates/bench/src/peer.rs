//! Runs LightRAG.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde::Deserialize;
use veilrag::Mode;

use crate::{Arguments, Failure};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/lightrag_peer.py");

/// What one query returned, and its time to the answer.
#[derive(Deserialize)]
pub struct Line {
    pub id: serde_json::Value,
    pub mode: Mode,
    pub entities: BTreeSet<String>,
    pub relations: BTreeSet<[String; 2]>,
    pub chunks: BTreeSet<String>,
    pub ms: f64,
}

/// What it cost to take in the bundle.
#[derive(Clone, Copy, Deserialize, serde::Serialize)]
pub struct Load {
    pub load_seconds: f64,
    pub peak_bytes: Option<u64>,
}

#[derive(Default)]
pub struct Peer {
    pub lines: Vec<Line>,
    pub load: Option<Load>,
}

pub fn run(arguments: &Arguments) -> Result<Peer, Failure> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Printed {
        Line(Line),
        Load(Load),
    }
    let output = match &arguments.peer_lines {
        Some(path) => {
            std::fs::read(path).map_err(|cause| format!("{}: {cause}", path.display()))?
        }
        None => run_script(arguments)?,
    };
    let mut peer = Peer::default();
    for printed in serde_json::Deserializer::from_slice(&output).into_iter() {
        match printed? {
            Printed::Line(line) => peer.lines.push(line),
            Printed::Load(load) => peer.load = Some(load),
        }
    }
    Ok(peer)
}

fn run_script(arguments: &Arguments) -> Result<Vec<u8>, Failure> {
    eprintln!("Running LightRAG");
    let modes: Vec<_> = arguments.modes.iter().map(|mode| mode.name()).collect();
    let mut command = Command::new(&arguments.python);
    command.arg(SCRIPT).arg(&arguments.bundle).args(["--modes", &modes.join(",")]);
    command
        .args(arguments.limit.iter().flat_map(|limit| ["--limit".to_owned(), limit.to_string()]));
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|cause| format!("{}: {cause}", arguments.python.display()))?;
    if !output.status.success() {
        return Err(
            "LightRAG failed; install bench/requirements.txt, and name that Python with --python"
                .into(),
        );
    }
    Ok(output.stdout)
}
