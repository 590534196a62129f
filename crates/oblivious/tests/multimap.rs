//! XorMM against the lists that it was built from.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use veilrag_crypto::{Forged, Secret};
use veilrag_oblivious::{MapShape, MultiMap};

struct Built {
    map: MultiMap,
    shape: MapShape,
    table: Vec<u8>,
    attempt: u32,
}

impl Built {
    fn new(lists: &[Vec<u8>], page_bytes: u32, seed: u8) -> Self {
        let key = Secret::from_bytes([seed; 32]);
        let shape = MapShape::new(lists.iter().map(Vec::len), page_bytes, |size| size);
        let (table, attempt) = MultiMap::build(&key, shape, lists);
        Self { map: MultiMap::new(&key, shape, attempt), shape, table, attempt }
    }

    fn reply(&self, label: u32) -> Vec<u8> {
        let size = self.shape.cell_bytes();
        let sum = |cells: [u32; 3]| {
            let byte = move |at| cells.map(|cell| self.table[cell as usize * size + at]);
            (0..size).map(move |at| byte(at).into_iter().fold(0, |sum, byte| sum ^ byte))
        };
        self.map.cells_of(label).into_iter().flat_map(sum).collect()
    }

    fn open(&self, label: u32, mut reply: Vec<u8>) -> Result<Vec<u8>, Forged> {
        self.map.open(label, &self.map.cells_of(label), &mut reply)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_list_comes_back_whole_from_a_reply_of_one_size(
        lists in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..90), 0..40),
        page_bytes in 4..40u32,
        seed: u8,
    ) {
        let built = Built::new(&lists, page_bytes, seed);
        for (label, list) in (0..).zip(&lists) {
            let reply = built.reply(label);
            prop_assert_eq!(reply.len(), built.reply(0).len());
            prop_assert_eq!(&built.open(label, reply).unwrap(), list);
        }
    }
}

#[test]
fn the_table_is_a_quarter_larger_than_its_pages_and_a_stalled_build_starts_again() {
    let lists = Vec::from_iter((0..1000_u32).map(|label| label.to_le_bytes().to_vec()));
    let all = Vec::from_iter((0..40).map(|seed| Built::new(&lists, 8, seed)));
    assert!(all.iter().all(|built| built.shape.cells() == 1260));
    let retried = all.iter().find(|built| built.attempt > 0).unwrap();
    assert!((0..1000).all(|at| retried.open(at, retried.reply(at)).unwrap() == lists[at as usize]));
}

#[test]
fn a_changed_bit_is_refused_in_the_noise_past_a_list_as_in_the_list() {
    let built = Built::new(&[vec![7; 3], vec![9; 60]], 16, 1);
    assert_eq!(built.shape.pages, 4);
    for label in [0, 1] {
        let reply = built.reply(label);
        for bit in 0..8 * reply.len() {
            let mut altered = reply.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(built.open(label, altered), Err(Forged));
        }
        let (page, mut swapped) = (built.shape.cell_bytes(), reply.clone());
        swapped[2 * page..].rotate_left(page);
        for wrong in
            [swapped, reply[..3 * page].to_vec(), vec![0; reply.len()], built.reply(1 - label)]
        {
            assert_eq!(built.open(label, wrong), Err(Forged));
        }
    }
}
