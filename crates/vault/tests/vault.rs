//! A vault of two small trees, against stores that fail and lie.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use veilrag_crypto::{Secret, Stream};
use veilrag_store::{MemoryStore, Observed, Operation, Request};
use veilrag_vault::{
    AnchorError, BlockId, Blueprint, Clock, Environment, Error, MemoryAnchor, Resident, RoundShape,
    Shape, SystemClock, TreeShape, Vault, VirtualClock,
};

const BLOCKS: u32 = 3000;
const THINK_MICROS: u32 = 5000;

#[derive(Default)]
struct World {
    store: Arc<MemoryStore>,
    anchor: Arc<MemoryAnchor>,
    clock: Arc<VirtualClock>,
    seen: Arc<Mutex<Vec<(Duration, Request)>>>,
    /// The store fails from the request with this number on, if it is not zero.
    fail_from: Arc<AtomicU64>,
    engines: AtomicU64,
    interrupt: Arc<AtomicBool>,
}

fn root() -> Secret {
    Secret::from_bytes([1; 32])
}

fn shape() -> Shape {
    let tree = |block_bytes| TreeShape { block_bytes, blocks: BLOCKS, levels: 3 };
    let round = |tree, blocks| RoundShape { tree, blocks, think_micros: THINK_MICROS };
    Shape {
        trees: vec![tree(4), tree(8)],
        rounds: vec![round(0, 10), round(1, 30)],
        resident_bytes: 100,
    }
}

impl World {
    /// A closed vault in which each block starts with its own number.
    fn new() -> Self {
        let world = Self::default();
        let blueprint = Blueprint {
            shape: &shape(),
            resident: &Resident { base: b"base\0".to_vec(), changes: Vec::new() },
            edit: &|_, block, out| out[..4].copy_from_slice(&block.to_le_bytes()),
        };
        let vault = Vault::create(world.environment(), &root(), &blueprint, None, &|_, _| ());
        vault.unwrap().close().unwrap();
        world
    }

    fn environment(&self) -> Environment {
        let (seen, clock) = (self.seen.clone(), self.clock.clone());
        let fail_from = self.fail_from.clone();
        let observer = move |request| {
            let mut seen = seen.lock().unwrap();
            seen.push((clock.now(), request));
            if (1..=seen.len() as u64).contains(&fail_from.load(SeqCst)) {
                let cause = "it timed out".to_owned();
                return Err(veilrag_store::Error::Unavailable { location: "test".into(), cause });
            }
            Ok(())
        };
        let engine_seed = root().authenticate(&self.engines.fetch_add(1, SeqCst).to_le_bytes());
        Environment {
            store: Arc::new(Observed::new(self.store.clone(), observer)),
            anchor: self.anchor.clone(),
            clock: self.clock.clone(),
            entropy: Box::new(Stream::new(&engine_seed)),
            rebuild_bytes: 5000,
            interrupt: self.interrupt.clone(),
        }
    }

    /// The vault, its resident state, and whether it had to recover.
    fn open(&self) -> Result<(Vault, Resident, bool), Error> {
        let recovered = AtomicBool::new(false);
        let (vault, resident) =
            Vault::open(self.environment(), &root(), &|_, _| recovered.store(true, SeqCst))?;
        Ok((vault, resident, recovered.into_inner()))
    }

    fn take_seen(&self) -> Vec<(Duration, Request)> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    fn fail_after(&self, requests: u64) {
        self.take_seen();
        self.fail_from.store(requests + 1, SeqCst);
    }
}

fn read_number(vault: &mut Vault, block: BlockId) -> Result<u32, Error> {
    let bytes = vault.begin()?.read(&[block])?;
    Ok(u32::from_le_bytes(bytes.try_into().unwrap()))
}

fn sweep(vault: &mut Vault, tree: usize) -> BTreeMap<BlockId, u32> {
    let mut blocks = BTreeMap::new();
    let mut sink = |block, bytes: &[u8]| {
        blocks.insert(block, u32::from_le_bytes(*bytes.first_chunk().unwrap()));
    };
    vault.sweep(tree, &mut sink, &|_, _| ()).unwrap();
    blocks
}

#[test]
fn updates_outlive_the_process_at_every_point_between_checkpoints() {
    let world = World::new();
    for step in 0..40u8 {
        let (mut vault, resident, recovered) = world.open().unwrap();
        assert!(!recovered);
        assert_eq!(resident.base, b"base\0");
        assert_eq!(resident.changes, (0..step).collect::<Vec<_>>());
        let blocks = sweep(&mut vault, 0);
        assert!((0..step).all(|earlier| blocks[&earlier.into()] == u32::from(earlier) + 100));
        assert_eq!(blocks[&step.into()], u32::from(step));

        vault.update(&[vec![(step.into(), &[step + 100])], vec![]], &[step], &|_, _| ()).unwrap();
        vault.close().unwrap();
    }
}

#[test]
fn a_failure_at_any_request_keeps_all_of_an_update_or_none() {
    let change = vec![7; 70_000];
    for requests in 0..=12 {
        let world = World::new();
        let (mut vault, ..) = world.open().unwrap();
        world.fail_after(requests);
        let outcome = vault.update(&[vec![(5, &[9])], vec![]], &change, &|_, _| ());
        // Three transactions carry the change, each with four requests.
        assert_eq!(outcome.is_ok(), requests == 12);
        assert_eq!(matches!(vault.begin(), Err(Error::Spent)), outcome.is_err());
        world.fail_from.store(0, SeqCst);
        drop(vault);

        let (mut vault, resident, recovered) = world.open().unwrap();
        assert!(recovered || outcome.is_ok());
        assert_eq!(resident.changes, if outcome.is_ok() { &change[..] } else { &[] });
        assert!(sweep(&mut vault, 1).iter().all(|(block, number)| block == number));
    }
}

#[test]
fn a_recovery_that_fails_at_any_request_can_be_tried_again() {
    let world = World::new();
    let (mut vault, ..) = world.open().unwrap();
    world.fail_after(1);
    assert!(read_number(&mut vault, 5).and_then(|_| vault.close()).is_err());

    let mut requests = 0;
    let mut vault = loop {
        world.fail_after(requests);
        match world.open() {
            Ok((vault, ..)) => break vault,
            Err(error) => assert!(matches!(error, Error::Store(_)), "{error}"),
        }
        requests += 1;
    };
    let spilled = |(_, request): &(_, Request)| {
        request.accesses.iter().any(|access| access.area.contains("spill"))
    };
    assert!(world.take_seen().iter().any(spilled), "the rebuild had to work in little memory");
    world.fail_from.store(0, SeqCst);
    for tree in 0..2 {
        let blocks = sweep(&mut vault, tree);
        assert!((0..BLOCKS).all(|block| blocks[&block] == block));
    }
}

#[test]
fn a_rolled_back_or_altered_store_is_an_error_until_the_right_bytes_are_back() {
    let world = World::new();
    let transact = || read_number(&mut world.open().unwrap().0, 5).unwrap();
    transact();
    let old = world.store.areas().clone();
    transact();
    let right = world.store.areas().clone();

    let mut wrong_stores = vec![old];
    for name in right.keys() {
        let (mut altered, mut missing) = (right.clone(), right.clone());
        altered.get_mut(name).unwrap().iter_mut().step_by(19).for_each(|byte| *byte ^= 1);
        missing.remove(name);
        wrong_stores.extend([altered, missing]);
    }
    for wrong in wrong_stores {
        *world.store.areas() = wrong;
        let outcome =
            world.open().and_then(|(mut vault, ..)| vault.read(&[vec![5], vec![5]], &|_, _| ()));
        assert!(matches!(outcome, Err(Error::Tampered(_))));
    }
    *world.store.areas() = right;
    assert_eq!(transact(), 5);
}

#[test]
fn a_second_engine_rebuilds_and_the_first_can_no_longer_commit() {
    let world = World::new();
    let (mut first, ..) = world.open().unwrap();
    let (mut early, ..) = world.open().unwrap();
    read_number(&mut first, 5).unwrap();
    first.settle().unwrap();

    world.take_seen();
    assert!(matches!(early.begin(), Err(Error::Anchor(AnchorError::Moved))));
    assert!(world.take_seen().is_empty(), "an engine with a stale map shows no leaf");

    let (mut second, _, recovered) = world.open().unwrap();
    assert!(recovered);
    assert!(first.update(&[vec![(5, &[9])], vec![]], &[1], &|_, _| ()).is_err());
    assert_eq!(read_number(&mut second, 5).unwrap(), 5);
}

#[test]
fn a_superseded_engine_gives_no_answer_from_old_areas_that_the_operator_kept() {
    let world = World::new();
    let (mut first, ..) = world.open().unwrap();
    read_number(&mut first, 5).unwrap();
    first.settle().unwrap();
    let kept = world.store.areas().clone();

    let (mut second, ..) = world.open().unwrap();
    second.update(&[vec![(5, &[9])], vec![]], &[1], &|_, _| ()).unwrap();
    world.store.areas().extend(kept);
    let swept = first.sweep(0, &mut |_, _| (), &|_, _| ());
    assert!(matches!(swept, Err(Error::Anchor(AnchorError::Moved))));
    assert!(matches!(read_number(&mut first, 5), Err(Error::Anchor(AnchorError::Moved))));
}

#[test]
fn a_takeover_within_a_transaction_is_not_blamed_on_the_store() {
    let world = World::new();
    let (mut first, ..) = world.open().unwrap();
    let mut transaction = first.begin().unwrap();
    let (_second, _, recovered) = world.open().unwrap();
    assert!(recovered, "so the areas that the first engine reads are gone");
    assert!(matches!(transaction.read(&[5]), Err(Error::Anchor(AnchorError::Moved))));
}

#[test]
fn a_transaction_keeps_its_shape_when_it_is_abandoned_or_asked_too_much() {
    let world = World::new();
    let (mut vault, ..) = world.open().unwrap();
    world.take_seen();
    let too_many: Vec<_> = (0..11).collect();
    assert!(matches!(vault.begin().unwrap().read(&too_many), Err(Error::PastShape)));
    vault.settle().unwrap();

    let seen = world.take_seen();
    let operations: Vec<_> = seen.iter().map(|(_, request)| request.operation).collect();
    let (gather, write) = (Operation::Gather, Operation::Write);
    assert_eq!(operations, [gather, gather, gather, write]);
    assert_eq!(seen[0].1.accesses[0].groups, [3; 10]);
    assert_eq!(seen[1].1.accesses[0].groups, [3; 30]);
}

#[test]
fn the_gap_between_rounds_does_not_show_the_work_done_in_it() {
    let gap_after = |work_micros: u32| {
        let world = World::new();
        let (mut vault, ..) = world.open().unwrap();
        world.take_seen();
        let mut transaction = vault.begin().unwrap();
        transaction.read(&[1]).unwrap();
        world.clock.wait_until(world.clock.now() + Duration::from_micros(work_micros.into()));
        transaction.read(&[2]).unwrap();
        drop(transaction);
        let overruns = vault.settle().unwrap().overruns;
        let seen = world.take_seen();
        (seen[1].0.checked_sub(seen[0].0).unwrap(), overruns)
    };
    let (gap, overruns) = gap_after(0);
    assert_eq!(overruns, 0);
    assert_eq!(gap_after(THINK_MICROS), (gap, 0));
    assert_eq!(gap_after(THINK_MICROS * 3 / 2), (gap * 2, 1));
    assert_eq!(gap_after(THINK_MICROS * 2), (gap * 2, 1));
}

#[test]
fn another_root_key_is_told_from_tampering() {
    let opened = Vault::open(World::new().environment(), &Secret::from_bytes([2; 32]), &|_, _| ());
    assert!(matches!(opened, Err(Error::ForeignAnchor)));
}

#[test]
fn an_interrupted_update_closes_cleanly_and_leaves_no_part_of_its_change() {
    let world = World::new();
    let (mut vault, ..) = world.open().unwrap();
    let interrupt = |_, _| world.interrupt.store(true, SeqCst);
    let outcome = vault.update(&[vec![], vec![]], &vec![7; 70_000], &interrupt);
    assert!(matches!(outcome, Err(Error::Interrupted)));
    vault.close().unwrap();
    world.interrupt.store(false, SeqCst);

    let (mut vault, resident, recovered) = world.open().unwrap();
    assert!(!recovered && resident.changes.is_empty());
    vault.update(&[vec![], vec![]], &[8], &|_, _| ()).unwrap();
    vault.close().unwrap();
    assert_eq!(world.open().unwrap().1.changes, [8]);
}

#[test]
fn transactions_of_any_width_outlive_the_process_and_make_four_requests() {
    let world = World::new();
    for width in (1..=16).chain([1, 7, 7, 1, 16, 2]) {
        let (mut vault, _, recovered) = world.open().unwrap();
        assert!(!recovered);
        world.take_seen();
        let wanted = Vec::from_iter((0..10 * width).map(|index| index * 17 % BLOCKS));
        let numbers = vault.begin_shared(width).unwrap().read(&wanted).unwrap();
        assert_eq!(numbers, Vec::from_iter(wanted.iter().flat_map(|block| block.to_le_bytes())));
        vault.close().unwrap();
        assert_eq!(world.take_seen().len(), 4);
    }
    let (mut vault, ..) = world.open().unwrap();
    assert!(matches!(vault.begin_shared(17), Err(Error::PastShape)));
    assert!(sweep(&mut vault, 1).iter().all(|(block, number)| block == number));
}

#[test]
fn the_next_answer_does_not_wait_for_the_last_commit_or_ask_for_its_cells() {
    let world = World::new();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let (released, environment) = (Mutex::new(released), world.environment());
    let hold_writes = move |request: Request| {
        if request.operation == Operation::Write {
            let _ = released.lock().unwrap().recv();
        }
        Ok(())
    };
    let environment = Environment {
        store: Arc::new(Observed::new(environment.store.clone(), hold_writes)),
        clock: Arc::new(SystemClock::default()),
        ..environment
    };
    let (mut vault, _) = Vault::open(environment, &root(), &|_, _| ()).unwrap();
    let before = world.store.areas().clone();
    assert_eq!([5, 5].map(|block| read_number(&mut vault, block).unwrap()), [5, 5]);
    assert!(*world.store.areas() == before, "the first commit is still held");
    drop(release);
    vault.close().unwrap();
    assert_eq!(read_number(&mut world.open().unwrap().0, 5).unwrap(), 5);
}

#[test]
fn a_move_that_fails_at_any_request_leaves_the_vault_whole_in_one_store() {
    for requests in 0.. {
        let (world, elsewhere) = (World::new(), World::default());
        let (mut vault, resident, _) = world.open().unwrap();
        elsewhere.fail_after(requests);
        let blueprint = Blueprint { shape: &shape(), resident: &resident, edit: &|_, _, _| () };
        let destination = Some(elsewhere.environment().store);
        let moved = vault.rebuild(destination, &root(), &blueprint, &|_, _| ());
        elsewhere.fail_from.store(0, SeqCst);
        assert_eq!(world.store.areas().is_empty(), moved.is_ok());
        assert!(sweep(&mut vault, 0).iter().all(|(block, number)| block == number));
        if moved.is_ok() {
            return assert!(requests > 10);
        }
    }
}
