//! Records all that the store sees, and tries to tell different queries apart from it.

mod support;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use support::{ENTITIES, SPOKES, World, hub_and_topics, modest};
use veilrag::audit::{Seen, differences, features};
use veilrag::parts::crypto::{Secret, Stream, sha256};
use veilrag::parts::store::{Access, Operation, Request};
use veilrag::parts::vault::{Clock, MemoryAnchor};
use veilrag::{
    Embedder, EmbedderId, Index, Mode, Model, Options, Query, RecordFields, Retrieved, Subject,
    Vault,
};

const TRIALS: usize = 60;

/// What the user does. Each trial does it twice, so that any repetition can show.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Activity {
    Repeated,
    Distinct,
    Hub,
    Empty,
    Filtered,
    InMode(Mode),
    Reranked,
    /// Multihop and reranked, among half of the documents.
    Everything,
    /// It makes one transaction to read and one to write.
    Update,
    /// Four queries in one transaction: all the same, or all different.
    Together {
        alike: bool,
    },
}

/// How the client behaves. Each leak is a published or a tempting shortcut.
#[derive(Clone, Copy, PartialEq)]
enum Client {
    Sound,
    /// Also reads each returned chunk at a stable address, padded to a fixed count.
    ReadsChunksDirectly,
    /// Also reads as many cells, at random places, as the result has relations.
    DoesNotPad,
    /// Goes back to an old position map before each query, as a careless recovery would.
    RollsBack,
}

type Trace = Vec<(Duration, Request)>;

struct Experiment {
    world: World,
    vault: Vault,
    client: Client,
    choices: Stream,
}

impl Experiment {
    fn new(client: Client, index: Index) -> Self {
        let world = World::default();
        let mut vault = world.create(modest(index));
        hub_and_topics().import_into(&mut vault).unwrap();
        Self { world, vault, client, choices: Stream::new(&Secret::from_bytes([5; 32])) }
    }

    /// The two transactions of one trial.
    fn trial(&mut self, activity: Activity) -> [Trace; 2] {
        if let Activity::Together { alike } = activity {
            return [(); 2].map(|()| {
                let mut index = || if alike { 7 } else { self.choices.below(ENTITIES) };
                let queries = [(); 4].map(|()| Query::new(format!("name{} centre", index())));
                self.world.take_seen();
                self.vault.query_all(&queries).and_then(|_| self.vault.settle()).unwrap();
                self.world.take_seen()
            });
        }
        if activity != Activity::Update {
            return [(); 2].map(|()| self.query(activity));
        }
        let subject = Subject::Entity(format!("name{}", self.choices.below(ENTITIES)));
        let fields = RecordFields {
            label: Some(format!("kind{}", self.choices.below(9))),
            ..RecordFields::default()
        };
        self.world.take_seen();
        self.vault.edit_record(&subject, &fields).unwrap();
        let seen = self.world.take_seen();
        let (reading, writing) = seen.split_at(seen.len() / 2);
        [reading.to_vec(), writing.to_vec()]
    }

    fn query(&mut self, activity: Activity) -> Trace {
        let index = self.choices.below(ENTITIES);
        let fresh = Query::new(format!("name{index} topic{}", index % 100));
        let query = match activity {
            Activity::Repeated => Query::new("name7 topic7"),
            Activity::Hub => Query::new("hub centre"),
            Activity::Empty => Query { filter: veilrag::Filter::nothing(), ..fresh },
            Activity::Filtered => {
                Query { filter: veilrag::Filter::documents([format!("d{}", index % 100)]), ..fresh }
            }
            Activity::Reranked => Query { rerank: true, ..fresh },
            Activity::Everything => {
                let filter = veilrag::Filter::documents(
                    (0..50).map(|it| format!("d{}", 2 * it + index % 2)),
                );
                Query { mode: Mode::Multihop, rerank: true, filter, ..fresh }
            }
            Activity::InMode(mode) => Query { mode, ..fresh },
            _ => fresh,
        };
        let (found, mut trace) = self.run(&query);
        assert_eq!(found.is_empty(), activity == Activity::Empty, "{query:?}");
        assert!(activity != Activity::Hub || found.counts.relations_found >= SPOKES as usize);

        let address = |id: &str| u32::from(sha256(id.as_bytes())[0]);
        let mut cells: Vec<_> = found.chunks.iter().map(|chunk| address(&chunk.id)).collect();
        match self.client {
            Client::Sound | Client::RollsBack => return trace,
            Client::ReadsChunksDirectly => cells.resize_with(5, || self.choices.below(256)),
            Client::DoesNotPad => {
                cells = found.relations.iter().map(|_| self.choices.below(256)).collect();
            }
        }
        let access =
            Access { slots: cells.iter().map(|&cell| (cell, 0)).collect(), ..Access::default() };
        trace.push((
            self.world.clock.now(),
            Request { operation: Operation::Read, accesses: vec![access] },
        ));
        trace
    }

    fn run(&mut self, query: &Query) -> (Retrieved, Trace) {
        let answer = |vault: &mut Vault, world: &World| {
            world.take_seen();
            let found = vault.query(query).unwrap().found;
            vault.settle().unwrap();
            (found, world.take_seen())
        };
        if self.client != Client::RollsBack {
            return answer(&mut self.vault, &self.world);
        }
        // The first commit after a rebuild overwrites nothing, so only the anchor has to go back.
        let anchor = Arc::new(MemoryAnchor::clone(&self.world.anchor));
        let (store, engines) =
            (self.world.store.clone(), u64::from(self.choices.below(u32::MAX)).into());
        let copy = World { store, anchor, engines, ..World::default() };
        answer(&mut copy.open(), &copy)
    }
}

/// Times become gaps. The virtual clock stands still during a request.
fn seen(trace: Trace) -> Vec<Seen> {
    let mut last = trace[0].0;
    let gap = |(time, request): (Duration, _)| Seen {
        gap: time.saturating_sub(std::mem::replace(&mut last, time)),
        request,
    };
    trace.into_iter().map(gap).collect()
}

/// Each activity and feature by which that activity stands out from the others.
fn distinguishers(client: Client, activities: &[Activity]) -> Vec<String> {
    distinguishers_in(Experiment::new(client, Index::Scan), activities)
}

fn distinguishers_in(mut experiment: Experiment, activities: &[Activity]) -> Vec<String> {
    let mut trials = Vec::new();
    for _ in 0..TRIALS * activities.len() {
        let index = experiment.choices.below(activities.len() as u32) as usize;
        trials.push((index, features(&experiment.trial(activities[index]).map(seen))));
    }
    let found = differences(&trials, 1e-3).into_iter();
    found.map(|it| format!("{:?}, {}", activities[it.group], it.measure)).collect()
}

#[test]
fn the_store_cannot_tell_queries_or_updates_apart() {
    use Activity::{
        Distinct, Empty, Everything, Filtered, Hub, InMode, Repeated, Reranked, Update,
    };
    let mut activities =
        vec![Repeated, Distinct, Hub, Empty, Filtered, Reranked, Everything, Update];
    activities.extend(Mode::ALL.map(InMode));
    assert_eq!(distinguishers(Client::Sound, &activities), [""; 0]);
}

#[test]
fn nor_can_it_when_they_walk() {
    use Activity::{Distinct, Empty, Everything, Filtered, Hub, Repeated, Update};
    let experiment = Experiment::new(Client::Sound, Index::Compass);
    let activities = [Repeated, Distinct, Hub, Empty, Filtered, Everything, Update];
    assert_eq!(distinguishers_in(experiment, &activities), [""; 0]);
}

#[test]
fn the_store_cannot_tell_whether_queries_that_share_a_transaction_are_alike() {
    let activities = [true, false].map(|alike| Activity::Together { alike });
    assert_eq!(distinguishers(Client::Sound, &activities), [""; 0]);
}

#[test]
fn the_same_test_catches_a_stable_address_by_its_places_alone() {
    let found =
        distinguishers(Client::ReadsChunksDirectly, &[Activity::Repeated, Activity::Distinct]);
    assert!(!found.is_empty() && found.iter().all(|name| name.contains("place")), "{found:?}");
}

#[test]
fn the_same_test_catches_a_read_that_is_not_padded() {
    let found = distinguishers(Client::DoesNotPad, &[Activity::Hub, Activity::Empty]);
    assert!(found.iter().any(|name| name.contains("size")), "{found:?}");
}

#[test]
fn the_same_test_catches_leaves_that_are_shown_twice() {
    let found = distinguishers(Client::RollsBack, &[Activity::Repeated, Activity::Distinct]);
    assert!(found.iter().any(|name| name.contains("seen before")), "{found:?}");
}

#[test]
fn every_query_makes_two_rounds_one_eviction_and_one_commit_with_a_journal_of_public_size() {
    use Operation::{Gather, Write};
    let mut experiment = Experiment::new(Client::Sound, Index::Scan);
    let mut commit_sizes = Vec::new();
    for activity in [Activity::Hub, Activity::Empty, Activity::Update].repeat(40) {
        for trace in experiment.trial(activity) {
            let operations = Vec::from_iter(trace.iter().map(|(_, request)| request.operation));
            assert_eq!(operations, [Gather, Gather, Gather, Write]);
            commit_sizes.push(trace[3].1.accesses[2].payload_bytes);
        }
    }
    let period = 1 + commit_sizes.iter().position(|&size| size != commit_sizes[0]).unwrap();
    for (count, &size) in (1..).zip(&commit_sizes) {
        assert_eq!(size, commit_sizes[if count % period == 0 { period - 1 } else { 0 }]);
    }
}

#[test]
fn an_upcoming_question_is_embedded_before_the_store_sees_anything() {
    /// Notes how many requests the store has seen, each time that it runs.
    struct Watched(Arc<World>, Arc<support::WordEmbedder>, Mutex<Vec<usize>>);
    impl Embedder for Watched {
        fn id(&self) -> &EmbedderId {
            self.1.id()
        }
        fn window(&self) -> usize {
            self.1.window()
        }
        fn count_tokens(&self, text: &str) -> usize {
            self.1.count_tokens(text)
        }
        fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, veilrag::parts::models::Error> {
            self.2.lock().unwrap().push(self.0.seen.lock().unwrap().len());
            self.1.embed(texts)
        }
    }
    let world = Arc::new(World::default());
    world.create(support::small()).close().unwrap();
    world.take_seen();
    let watched = Arc::new(Watched(world.clone(), support::embedder(), Mutex::default()));
    let upcoming = vec![Query::new("short"), Query::new("long ".repeat(200))];
    let options = Options {
        model: Model::Custom(watched.clone()),
        upcoming: upcoming.clone(),
        ..Options::default()
    };
    let mut vault = Vault::open_in(world.environment(), World::root(), options).unwrap();
    for query in &upcoming {
        vault.query(query).unwrap();
    }
    assert_eq!(*watched.2.lock().unwrap(), [0, 0]);
}
