//! The scan beside the Compass walk, at several sizes and distances.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use veilrag::parts::crypto::{Entropy, SystemEntropy};
use veilrag::parts::store::Observed;
use veilrag::{Index, Location, Query};
use veilrag_relay::{Link, Relay};

use crate::figures::{folder_bytes, mean, millis, percentiles};
use crate::flat::{self, Flat, TOP_K};
use crate::places::{FAR, Server, connect_options};
use crate::vectors::{Source, Vectors};
use crate::{Arguments, Failure, memory, plot};

const WARM_UP_QUERIES: usize = 30;
const FAR_QUERIES: usize = 9;

/// Such as 100000x384.
#[derive(Clone, Copy)]
pub struct Size {
    count: usize,
    dimension: usize,
}

/// One index at one size. Times are in milliseconds, p50 and p95.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub index: Index,
    pub count: usize,
    pub dimension: usize,
    pub recall: f64,
    pub rounds: usize,
    /// In a folder: to the answer, and with the commit.
    pub direct: [[f64; 2]; 2],
    /// To the answer, from a server on loopback and from a distant one.
    pub near: [f64; 2],
    pub far: [f64; 2],
    /// On the wire: to the answer, and in all.
    pub bytes: [f64; 2],
    pub resident_bytes: u64,
    pub stored_bytes: u64,
    pub build_seconds: f64,
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('x').and_then(|(count, dimension)| {
            Some(Self { count: count.parse().ok()?, dimension: dimension.parse().ok()? })
        });
        parsed.ok_or("write it like 100000x384")
    }
}

pub fn run(arguments: &Arguments, queries: &[Query]) -> Result<(), Failure> {
    let source = Source::read(&arguments.bundle, queries)?;
    println!(
        "index    vectors  size  recall  rounds  ms: answer   committed    loopback     80 ms away   \
         MB: answer, all  memory  stored  build s"
    );
    for &Size { count, dimension } in &arguments.indexes {
        let vectors = source.vectors(count, dimension, TOP_K)?;
        for index in [Index::Scan, Index::Compass] {
            let line = measure(index, &vectors)?;
            print(&line);
            if let Some(path) = &arguments.plot {
                let lines = path.with_extension("jsonl");
                let mut file = fs::File::options().append(true).create(true).open(&lines)?;
                writeln!(file, "{}", serde_json::to_string(&line)?)?;
                let all = fs::read_to_string(lines)?;
                plot::draw(path, all.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)?;
            }
        }
    }
    Ok(())
}

fn measure(index: Index, vectors: &Vectors) -> Result<Line, Failure> {
    let (folder, root) = (tempfile::tempdir()?, SystemEntropy.secret());
    let data = folder.path().join("data");
    let open = |store| Flat::open(flat::environment(folder.path(), store), &root);
    let reach = |url: &str| Ok::<_, Failure>(url.parse::<Location>()?.create(&connect_options())?);
    let (started, direct) =
        (Instant::now(), Location::in_folder(&data).create(&connect_options())?);
    flat::create(index, vectors, flat::environment(folder.path(), direct.clone()), &root)?;
    let build_seconds = started.elapsed().as_secs_f64();
    // Before any query the stash is empty, so the two indexes are measured alike.
    let resident_bytes = memory_apart(folder.path(), &root.reveal())?;

    let mut flat = open(direct)?;
    let (recall, direct) = time(&mut flat, vectors, (WARM_UP_QUERIES, vectors.queries.len()))?;
    let rounds = flat.rounds();
    drop(flat);
    let server = Server::start(&data)?;
    let near =
        time(&mut open(reach(&server.url)?)?, vectors, (WARM_UP_QUERIES, vectors.queries.len()))?;
    let (_relay, url) = Relay::in_front_of(&server.url, FAR)?;
    let far = time(&mut open(reach(&url)?)?, vectors, (1, FAR_QUERIES))?;

    let (relay, url) = Relay::in_front_of(&server.url, Link::default())?;
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let note = move || {
        let traffic = relay.take_traffic();
        log.lock().unwrap_or_else(PoisonError::into_inner).push(traffic.sent + traffic.received);
    };
    let mut flat = open(Arc::new(Observed::new(reach(&url)?, |_| Ok(())).on_reply(note)))?;
    let take = || std::mem::take(&mut *calls.lock().unwrap_or_else(PoisonError::into_inner));
    take();
    let each = vectors
        .queries
        .iter()
        .map(|it| flat.search(it).and_then(|_| flat.settle()).map(|()| take()));
    let each: Vec<_> = each.collect::<Result<_, _>>()?;
    let bytes = [rounds, usize::MAX]
        .map(|calls| mean(each.iter().map(|all| all.iter().take(calls).sum::<u64>() as f64)));
    Ok(Line {
        index,
        count: vectors.count() as usize,
        dimension: vectors.dimension,
        recall,
        rounds,
        direct,
        near: near.1[0],
        far: far.1[0],
        bytes,
        resident_bytes,
        stored_bytes: folder_bytes(&data)?,
        build_seconds,
    })
}

/// Recall, and the times to the answer and with the commit, of `count` queries after `skipped`.
fn time(
    flat: &mut Flat,
    vectors: &Vectors,
    (skipped, count): (usize, usize),
) -> Result<(f64, [[f64; 2]; 2]), Failure> {
    let mut samples = Vec::new();
    for (query, truth) in vectors.queries.iter().zip(&vectors.truth).cycle().take(skipped + count) {
        let started = Instant::now();
        let (found, answered) = (flat.search(query)?, started.elapsed());
        flat.settle()?;
        let recall = found.iter().filter(|row| truth.contains(row)).count() as f64 / TOP_K as f64;
        samples.push([millis(answered), millis(started.elapsed()), recall]);
    }
    let column = |column: usize| samples[skipped..].iter().map(move |sample| sample[column]);
    Ok((mean(column(2)), [0, 1].map(|stage| percentiles(column(stage)))))
}

/// What opening the index adds to a process of its own.
fn memory_apart(folder: &Path, root: &str) -> Result<u64, Failure> {
    let mut child = std::process::Command::new(std::env::current_exe()?);
    let output = child.arg(folder).args(["--open-flat", root]).output()?;
    Ok(serde_json::from_slice(&output.stdout).or(Err("the index did not open"))?)
}

/// The other side of [`memory_apart`].
pub fn print_memory(folder: &Path, root: &str) -> Result<(), Failure> {
    let store = Location::in_folder(&folder.join("data")).open(&connect_options())?;
    let (root, before) = (serde_json::from_value(root.into())?, memory::private_bytes());
    let _flat = Flat::open(flat::environment(folder, store), &root)?;
    println!("{}", memory::private_bytes().zip(before).map_or(0, |(now, before)| now - before));
    Ok(())
}

fn print(line: &Line) {
    let Line { count, dimension, recall, rounds, build_seconds, .. } = line;
    let times = [line.direct[0], line.direct[1], line.near, line.far];
    let times = times.map(|[p50, p95]| format!("{:12}", format!("{p50:.1} / {p95:.1}")));
    let [answer, all, resident, stored] =
        [line.bytes[0], line.bytes[1], line.resident_bytes as f64, line.stored_bytes as f64]
            .map(|it| it / 1e6);
    println!(
        "{:8} {count:<8} {dimension:<5} {recall:<7.3} {rounds:<7} {} {answer:<8.3} {all:<7.2} \
         {resident:<7.1} {stored:<7.0} {build_seconds:.0}",
        format!("{:?}", line.index),
        times.join(" "),
    );
}
