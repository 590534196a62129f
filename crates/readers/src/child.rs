//! Parses one file in a child process, so that a crash, a hang or a hunger for memory is that
//! file's failure alone. The file and the passwords go by a pipe, and the child has no
//! environment, so neither the vault's secrets nor the passwords are there to be listed.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::draft::Draft;
use crate::formats;
use crate::kind::Kind;
use crate::limits::MAX_DOCUMENT_BYTES;
use crate::options::{Parsers, ReadOptions};
use crate::refusal::Refusal;

/// The child's one argument. A program of another version does not answer to it.
const ARGUMENT: &str = concat!("--veilrag-parser-", env!("CARGO_PKG_VERSION"));
const MAX_REPLY_BYTES: u64 = 2 * MAX_DOCUMENT_BYTES;
const MAX_COMPLAINT_BYTES: u64 = 4 << 10;

/// Running a program that does not expect it would do that program's work a second time.
static THIS_PROGRAM_SERVES: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
struct Request<'a> {
    kind: Kind,
    seconds: u64,
    memory_bytes: u64,
    #[serde(borrow)]
    passwords: Vec<&'a str>,
    #[serde(with = "serde_bytes")]
    bytes: &'a [u8],
}

/// Call this first in `main`. If this process was started as a parser, it parses one file and
/// exits. Otherwise it returns at once, and [`Parsers::ThisProgram`] can be used.
pub fn serve_if_parser() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == ARGUMENT) {
        std::process::exit(i32::from(serve().is_err()));
    }
    THIS_PROGRAM_SERVES.store(true, Ordering::Relaxed);
}

pub(crate) fn parse(
    kind: Kind,
    bytes: &[u8],
    passwords: Vec<&str>,
    options: &ReadOptions,
) -> Result<Draft, Refusal> {
    let (time, memory_bytes) = (options.parser_time, options.parser_memory_bytes);
    let request = Request { kind, seconds: time.as_secs(), memory_bytes, passwords, bytes };
    let request = Zeroizing::new(postcard::to_vec(&request).expect("it has a known size"));
    let program = program(&options.parsers)?;
    let mut command = Command::new(&program);
    command.arg(ARGUMENT).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|cause| {
        let program = program.display();
        Refusal::Other(format!("cannot start the parser {program}: {cause}; check that it can run"))
    })?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(input), Some(output), Some(errors)) = pipes else { unreachable!("all are piped") };

    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(converse(&request, input, output, errors)));
    let answer = receiver.recv_timeout(time);
    // It has said all that it will, or has had its time. Killing fails only if it has ended.
    let _ = child.kill();
    child.wait()?;
    let (reply, complaint) = answer.map_err(|_| Refusal::TooSlow(time.as_secs_f64()))?;
    postcard::from_bytes(&reply).unwrap_or_else(|_| {
        let is_out_of_memory = complaint.contains("memory allocation");
        Err(if is_out_of_memory {
            Refusal::OutOfMemory(memory_bytes >> 20)
        } else {
            Refusal::Crashed
        })
    })
}

fn program(parsers: &Parsers) -> Result<PathBuf, Refusal> {
    match parsers {
        Parsers::Program(program) => Ok(program.clone()),
        _ if !THIS_PROGRAM_SERVES.load(Ordering::Relaxed) => Err(Refusal::Other(
            "there is no parser process for this format; call `serve_if_parser` first in `main`, \
             or choose other `Parsers`"
                .to_owned(),
        )),
        // Unlike the program's path, this outlasts an upgrade during a long ingest.
        _ if cfg!(target_os = "linux") => Ok("/proc/self/exe".into()),
        _ => Ok(std::env::current_exe()?),
    }
}

/// Returns the child's reply and its complaint. A broken pipe shows as a reply cut short.
fn converse(
    request: &[u8],
    mut input: ChildStdin,
    output: ChildStdout,
    errors: ChildStderr,
) -> (Vec<u8>, String) {
    let (mut reply, mut complaint) = (Vec::new(), String::new());
    let _ = input.write_all(request);
    drop(input);
    let _ = output.take(MAX_REPLY_BYTES).read_to_end(&mut reply);
    let _ = errors.take(MAX_COMPLAINT_BYTES).read_to_string(&mut complaint);
    (reply, complaint)
}

fn serve() -> io::Result<()> {
    // A panic's message may quote the document.
    std::panic::set_hook(Box::new(|_| {}));
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let Request { kind, seconds, memory_bytes, passwords, bytes } =
        postcard::from_bytes(&request).map_err(io::Error::other)?;
    let reply = match confine(seconds, memory_bytes) {
        Ok(()) => formats::parse(kind, bytes, &passwords),
        Err(cause) => Err(Refusal::Other(format!(
            "cannot limit the parser: {cause}; let this process call setrlimit"
        ))),
    };
    let mut output = io::stdout().lock();
    output.write_all(&postcard::to_vec(&reply).map_err(io::Error::other)?)?;
    output.flush()
}

/// A core dump or any other file would hold plaintext. The limit on processor time ends a child
/// whose parent has died.
#[cfg(unix)]
fn confine(seconds: u64, memory_bytes: u64) -> io::Result<()> {
    use rlimit::Resource;
    let lower = |resource: Resource, limit: u64| {
        let limit = limit.min(resource.get()?.0);
        resource.set(limit, limit)
    };
    lower(Resource::CORE, 0)?;
    lower(Resource::FSIZE, 0)?;
    lower(Resource::CPU, seconds.saturating_add(2))?;
    if cfg!(target_os = "linux") {
        lower(Resource::DATA, memory_bytes)?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn confine(_seconds: u64, _memory_bytes: u64) -> io::Result<()> {
    Ok(())
}
