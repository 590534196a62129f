//! The index as its callers see it, on seeded random vectors.

use half::f16;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use veilrag_index::{Codes, MAX_DIMENSION, Precision, candidate_count, cosine, perturb};

const PRECISIONS: [Precision; 2] = [Precision::Coarse, Precision::Fine];

#[test]
fn estimates_are_unbiased_and_as_exact_as_their_bits_allow() {
    for dimension in [1, 2, 3, 63, 64, 65, 128, 320, 321, 384, 1000, 1536, MAX_DIMENSION] {
        let mut source = Source::new(dimension);
        let (rows, query) = (source.units(400), source.unit());
        for precision in PRECISIONS {
            // The best uniform rounding of a normal variable errs by 0.37, 0.108 and 0.007.
            let bound = match (precision, dimension) {
                (Precision::Coarse, 321..) => 0.41,
                (Precision::Coarse, 65..) => 0.12,
                _ => 0.0097,
            };
            let estimates = build(&rows, precision).cosines(&query);
            let errors: Vec<f32> = (estimates.iter().zip(exact(&rows, &query)))
                .map(|(estimate, truth)| (estimate - truth) * (dimension as f32).sqrt())
                .collect();
            let (bias, spread) = (errors.iter().sum::<f32>() / 400.0, length(&errors) / 20.0);
            assert!(spread < bound, "{precision:?} errs by {spread} at {dimension}");
            assert!(bias.abs() < bound / 5.0, "{precision:?} is off by {bias} at {dimension}");
        }
    }
}

#[test]
fn nearest_is_the_top_of_the_visible_estimates_on_any_number_of_threads() {
    let mut source = Source::new(64);
    // Each vector comes 50 times, so there are ties within and between the threads' shares.
    let distinct = source.units(1000);
    let rows: Vec<_> = distinct.iter().cycle().take(50_003).cloned().collect();
    let codes = build(&rows, Precision::Fine);
    let query = source.unit();
    let estimates = codes.cosines(&query);
    let ranking = ranked(&estimates);
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(|| build(&rows, Precision::Fine).cosines(&query)), estimates);
        for (count, every) in [(0, 1), (1, 1), (96, 1), (96, 7), (96, 9001), (usize::MAX, 2)] {
            let visible = |row: u32| row.is_multiple_of(every);
            let expected: Vec<_> =
                ranking.iter().copied().filter(|&row| visible(row)).take(count).collect();
            assert_eq!(pool.install(|| codes.nearest(&query, count, visible)), expected);
        }
    }
}

#[test]
fn visibility_is_asked_only_of_rows_that_would_enter() {
    let mut source = Source::new(384);
    let (rows, query) = (source.units(500), source.unit());
    let codes = build(&rows, Precision::Coarse);
    let estimates = codes.cosines(&query);
    codes.nearest(&query, 5, |row| {
        let (earlier, own) = (&estimates[..row as usize], estimates[row as usize]);
        assert!(earlier.iter().filter(|&&estimate| estimate >= own).count() < 5);
        true
    });
}

#[test]
fn short_random_vectors_keep_their_neighbours() {
    for dimension in [8, 64, 128] {
        let mut source = Source::new(dimension);
        let (rows, queries) = (source.units(5000), source.units(30));
        assert!(recall_of_ten(&rows, &queries) >= 0.99, "at {dimension}");
    }
}

#[test]
fn a_direction_that_all_rows_share_costs_no_accuracy() {
    let mut source = Source::new(384);
    let centre = source.unit();
    let (rows, query) = (source.around(&centre, 0.1, 400), &source.around(&centre, 0.1, 1)[0]);
    let estimates = build(&rows, Precision::Coarse).cosines(query);
    for (estimate, truth) in estimates.iter().zip(exact(&rows, query)) {
        // A hundredth of the bound for vectors with nothing in common.
        assert!((estimate - truth).abs() < 0.001);
    }
}

#[test]
fn near_duplicates_are_told_apart_by_a_query_among_them() {
    let mut source = Source::new(384);
    let centres = source.units(30);
    let rows: Vec<_> = centres.iter().flat_map(|centre| source.around(centre, 0.05, 20)).collect();
    let queries: Vec<_> = rows.iter().step_by(20).cloned().collect();
    assert!(recall_of_ten(&rows, &queries) >= 0.99);
    let fine = build(&rows, Precision::Fine);
    for (row, query) in (0..).step_by(20).zip(&queries) {
        assert_eq!(fine.nearest(query, 1, |_| true), [row]);
    }
}

#[test]
fn rows_without_a_vector_are_never_returned() {
    let (up, down) = ([f16::ONE], [f16::NEG_ONE]);
    for precision in PRECISIONS {
        let codes = Codes::build(&[None, Some(&down), None, Some(&up)], 1, precision, [0; 32]);
        assert_eq!(codes.nearest(&[1.0], 9, |_| true), [3, 1]);
        let missing = codes.cosines(&[-1.0]).into_iter().map(|cosine| cosine == f32::NEG_INFINITY);
        assert!(missing.eq([true, false, true, false]));

        for rows in [&[][..], &[None; 17]] {
            let codes = Codes::build(rows, 1, precision, [0; 32]);
            assert_eq!(codes.nearest(&[1.0], 9, |_| true), [0; 0]);
            assert_eq!(codes.cosines(&[1.0]), vec![f32::NEG_INFINITY; rows.len()]);
        }
    }
}

#[test]
fn rows_that_equal_the_centre_are_estimated_exactly() {
    for (dimension, count) in [(1, 1), (384, 1), (384, 40)] {
        let mut source = Source::new(dimension);
        let rows = vec![source.unit(); count];
        let codes = build(&rows, Precision::Coarse);
        for query in [source.unit(), rows[0].clone(), vec![0.0; dimension]] {
            assert!((codes.cosines(&query)[0] - exact(&rows, &query)[0]).abs() < 1e-5);
            assert!(codes.nearest(&query, 99, |_| true).into_iter().eq(0..count as u32));
        }
    }
}

#[test]
fn a_query_that_is_not_finite_finds_nothing() {
    let codes = build(&Source::new(3).units(20), Precision::Coarse);
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        assert_eq!(codes.nearest(&[0.0, value, 1.0], 5, |_| true), [0; 0]);
    }
}

#[test]
#[should_panic(expected = "a row is not finite")]
fn a_row_that_would_spoil_the_centre_is_refused() {
    Codes::build(&[Some(&[f16::NAN])], 1, Precision::Coarse, [0; 32]);
}

#[test]
fn a_coarse_row_of_384_dimensions_takes_104_bytes() {
    let size = |rows| build(&Source::new(384).units(rows), Precision::Coarse).resident_bytes();
    assert_eq!(size(176) - size(16), 160 * 104);
}

#[test]
fn debug_output_shows_sizes_alone() {
    assert_eq!(
        format!("{:?}", build(&Source::new(3).units(2), Precision::Fine)),
        "Codes { layout: Layout { rows: 2, dimension: 3, bits: 8 }, .. }"
    );
}

#[test]
fn a_stored_index_answers_as_before_and_a_misshapen_one_is_refused() {
    let mut source = Source::new(100);
    let (codes, query) = (build(&source.units(33), Precision::Coarse), source.unit());
    let stored = postcard::to_vec(&codes).unwrap();
    let load = |bytes: &[u8]| postcard::from_bytes::<Codes>(bytes);
    assert_eq!(load(&stored).unwrap().cosines(&query), codes.cosines(&query));

    assert!(load(&stored[..stored.len() - 1]).is_err());
    for (rows, bits) in [(32, 4), (49, 4), (33, 0), (33, 2), (33, 5)] {
        assert!(load(&[&[rows, bits], &stored[2..]].concat()).is_err());
    }
}

#[test]
fn rows_can_be_added_replaced_and_wiped() {
    let (east, north) = ([f16::ONE, f16::ZERO], [f16::ZERO, f16::ONE]);
    let mut codes = Codes::build(&[Some(&east), None], 2, Precision::Coarse, [7; 32]);
    let before = postcard::to_vec(&codes).unwrap();
    let [code_of_east, code_of_north] = codes.encode(&[&east, &north]).try_into().unwrap();

    codes.set(1, Some(&code_of_north));
    assert_eq!(codes.nearest(&[0.6, 0.8], 5, |_| true), [1, 0]);
    codes.set(1, None);
    assert_eq!(postcard::to_vec(&codes).unwrap(), before);

    codes.set(0, Some(&code_of_north));
    codes.set(40, Some(&code_of_east));
    assert_eq!(codes.nearest(&[0.8, 0.6], 5, |_| true), [40, 0]);
}

#[test]
fn the_stored_form_is_the_same_on_every_machine() {
    let fingerprint = |dimension| {
        let codes = build(&Source::new(dimension).units(20), Precision::Coarse);
        let stored = postcard::to_vec(&codes).unwrap();
        stored.iter().fold(0_u32, |sum, &byte| sum.wrapping_mul(31) ^ u32::from(byte))
    };
    assert_eq!([50, 200, 384].map(fingerprint), [996_771_790, 4_099_584_269, 2_957_879_144]);
}

#[test]
fn cosine_reads_unaligned_vectors_of_any_length() {
    for dimension in (1..50).chain([384, MAX_DIMENSION]) {
        let mut source = Source::new(dimension);
        let (row, query) = (halves(&source.unit()), source.unit());
        let bytes: Vec<u8> =
            [0].into_iter().chain(row.iter().flat_map(|half| half.to_le_bytes())).collect();
        let expected: f64 = row.iter().zip(&query).map(|(a, &b)| a.to_f64() * f64::from(b)).sum();
        assert!((f64::from(cosine(&query, &bytes[1..])) - expected).abs() < 1e-6);
    }
}

#[test]
fn candidates_outnumber_the_results_and_grow_with_them() {
    assert_eq!([0, 10, 40].map(candidate_count), [6, 35, 140]);
    for top_k in 1..200 {
        assert!((top_k + 1..=candidate_count(top_k + 1)).contains(&candidate_count(top_k)));
    }
}

#[test]
fn a_nudge_is_two_percent_long_and_follows_its_seed() {
    let nudge = |query: &[f32], seed| -> Vec<f32> {
        perturb(query, [seed; 32]).iter().zip(query).map(|(moved, value)| moved - value).collect()
    };
    for query in [vec![-3.0], vec![0.0; 5], Source::new(384).unit()] {
        assert!((length(&nudge(&query, 1)) - 0.02 * length(&query)).abs() < 1e-6);
        assert_eq!(nudge(&query, 1), nudge(&query, 1));
    }
    let query = Source::new(384).unit();
    let overlap: f32 = nudge(&query, 1).iter().zip(nudge(&query, 2)).map(|(a, b)| a * b).sum();
    assert!(overlap.abs() < 0.2 * 0.02 * 0.02);
}

struct Source {
    dimension: usize,
    random: ChaCha8Rng,
}

impl Source {
    fn new(dimension: usize) -> Self {
        Self { dimension, random: ChaCha8Rng::seed_from_u64(dimension as u64) }
    }

    fn unit(&mut self) -> Vec<f32> {
        let coordinates = (0..self.dimension).map(|_| self.random.next_u32().cast_signed() as f32);
        normalised(coordinates.map(|value| value / 2e9).collect())
    }

    fn units(&mut self, count: usize) -> Vec<Vec<f32>> {
        (0..count).map(|_| self.unit()).collect()
    }

    fn around(&mut self, centre: &[f32], radius: f32, count: usize) -> Vec<Vec<f32>> {
        let moved =
            |step: &Vec<f32>| step.iter().zip(centre).map(|(s, c)| c + radius * s).collect();
        self.units(count).iter().map(moved).map(normalised).collect()
    }
}

fn length(vector: &[f32]) -> f32 {
    vector.iter().map(|value| value * value).sum::<f32>().sqrt()
}

fn normalised(vector: Vec<f32>) -> Vec<f32> {
    let length = length(&vector);
    vector.into_iter().map(|value| value / length).collect()
}

fn halves(vector: &[f32]) -> Vec<f16> {
    vector.iter().copied().map(f16::from_f32).collect()
}

fn build(rows: &[Vec<f32>], precision: Precision) -> Codes {
    let stored: Vec<_> = rows.iter().map(|row| halves(row)).collect();
    let borrowed: Vec<_> = stored.iter().map(|row| Some(&row[..])).collect();
    Codes::build(&borrowed, rows[0].len(), precision, [9; 32])
}

fn exact(rows: &[Vec<f32>], query: &[f32]) -> Vec<f32> {
    rows.iter().map(|row| cosine(query, bytemuck::cast_slice(&halves(row)))).collect()
}

/// Row numbers, best first and ties by lower row.
fn ranked(scores: &[f32]) -> Vec<u32> {
    let mut rows: Vec<u32> = (0..scores.len() as u32).collect();
    rows.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
    rows
}

fn recall_of_ten(rows: &[Vec<f32>], queries: &[Vec<f32>]) -> f32 {
    let codes = build(rows, Precision::Coarse);
    let hits = queries.iter().map(|query| {
        let candidates = codes.nearest(query, candidate_count(10), |_| true);
        ranked(&exact(rows, query))[..10].iter().filter(|row| candidates.contains(row)).count()
    });
    hits.sum::<usize>() as f32 / (10 * queries.len()) as f32
}
