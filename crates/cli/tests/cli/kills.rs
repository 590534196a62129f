//! SIGKILL at random moments. `VEILRAG_KILLS` says how many, and `VEILRAG_KILL_SEED` which.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::running::Running;
use crate::support::{RECOVERING, Site, column};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    Queries,
    Ingest,
    Shred,
    Rotate,
    Recovery,
}

/// A third each of queries, ingests and rebuilds.
const TURNS: [Work; 9] = {
    use Work::{Ingest, Queries, Recovery, Rotate, Shred};
    [Ingest, Queries, Shred, Ingest, Queries, Rotate, Ingest, Queries, Recovery]
};

struct Trial {
    site: Site,
    random: ChaCha8Rng,
    /// The text of each document that the vault has acknowledged.
    acknowledged: BTreeMap<String, String>,
    written: usize,
    /// About how long each kind of work holds the vault, which is the span to aim at.
    spans: BTreeMap<Work, Duration>,
    recoveries: usize,
}

#[test]
fn nothing_acknowledged_is_lost() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (kills, seed) = (number("VEILRAG_KILLS", 18), number("VEILRAG_KILL_SEED", 1));
    let mut trial = Trial {
        site: Site::small(),
        random: ChaCha8Rng::seed_from_u64(seed as u64),
        acknowledged: BTreeMap::new(),
        written: 0,
        spans: BTreeMap::new(),
        recoveries: 0,
    };
    trial.attempt(Work::Ingest);
    let mut landed = BTreeMap::<_, usize>::new();
    for &work in TURNS.iter().cycle().take(kills) {
        assert!((0..50).any(|_| trial.attempt(work)), "no kill lands during {work:?}");
        *landed.entry(work).or_default() += 1;
    }
    println!("kills: {landed:?}; recoveries: {}", trial.recoveries);
    assert!(trial.recoveries >= kills / 3, "the kills came too early to matter");

    let text = trial.acknowledged.values().next_back().unwrap();
    let answer = trial.site.json(&["query", text, "--mode", "naive"]);
    assert_eq!(column(&answer["data"]["chunks"], "content")[0], text);
}

impl Trial {
    /// Does `work` and checks the vault. Says whether a kill found the process running.
    fn attempt(&mut self, work: Work) -> bool {
        let mut intended = self.acknowledged.clone();
        let landed = match work {
            Work::Queries => {
                let batch = Running::long_batch(&self.site);
                std::thread::sleep(Duration::from_micros(self.random.random_range(0..200_000)));
                assert_eq!(batch.kill().code, None);
                true
            }
            Work::Ingest => {
                intended.extend(self.write_documents());
                self.race(work, &["ingest", "new.jsonl"])
            }
            Work::Shred => {
                let doomed = (intended.len() > 1).then(|| intended.pop_first().unwrap().0);
                let arguments = ["erase", "--shred"].into_iter().chain(doomed.as_deref());
                self.race(work, &Vec::from_iter(arguments))
            }
            Work::Rotate => self.race(work, &["rotate"]),
            Work::Recovery => {
                Running::long_batch(&self.site).kill();
                self.race(work, &["status"])
            }
        };

        let verified = self.site.run(&["verify"]);
        assert_eq!(verified.code, Some(0), "after {work:?}: {}", verified.err);
        self.recoveries += usize::from(verified.err.contains(RECOVERING));
        let [chunks, ..] = self.site.exported().map(serde_json::Value::from);
        let held = column(&chunks, "doc_id").into_iter().zip(column(&chunks, "text"));
        let held: BTreeMap<_, _> =
            held.map(|(id, text)| (id.to_owned(), text.to_owned())).collect();
        assert!(
            held == intended || landed && held == self.acknowledged,
            "after {work:?}: {held:?}"
        );
        self.acknowledged = held;

        if work == Work::Ingest && landed {
            self.site.ok(&["ingest", "new.jsonl"]);
            self.acknowledged = intended;
        }
        landed
    }

    /// Kills a command at some moment after it has the vault. The first of its kind is only timed.
    fn race(&mut self, work: Work, arguments: &[&str]) -> bool {
        let mut running = Running::start(&self.site, arguments);
        let signature = format!("process {} ", running.id());
        running.runs_until(|_| self.site.read("vault/lock").starts_with(signature.as_bytes()));
        let started = Instant::now();
        // Aiming past the end reaches the last moments of work that grows slower.
        let share = self.random.random_range(0.0..1.25);
        let delay = self.spans.get(&work).map_or(Duration::MAX, |span| span.mul_f64(share));
        running.runs_until(|_| started.elapsed() >= delay);
        let ended = running.kill();
        if ended.code.is_some() {
            assert_eq!(ended.code, Some(0), "{arguments:?}: {}", ended.err);
            self.spans.insert(work, started.elapsed());
        }
        ended.code.is_none()
    }

    /// Writes two new documents and a new text for the latest one.
    fn write_documents(&mut self) -> BTreeMap<String, String> {
        const KEEPERS: [&str; 4] = ["Ada Brill", "Bram Cole", "Cora Dunn", "Dag Eide"];
        let numbers = self.written.saturating_sub(1)..self.written + 2;
        self.written = numbers.end;
        let documents = numbers.map(|number| {
            let keeper = KEEPERS[self.random.random_range(0..KEEPERS.len())];
            let buoy = self.random.random_range(1000..10_000);
            (format!("log-{number:04}"), format!("{keeper} moored buoy BY-{buoy} in Gull Sound."))
        });
        let documents: BTreeMap<_, _> = documents.collect();
        let rows = documents.iter().map(|(id, text)| json!({ "id": id, "text": text }));
        self.site.write_rows("new.jsonl", rows);
        documents
    }
}
