//! Any number of vectors at any multiple of a bundle's dimension, made from its entities'.

use std::path::Path;

use half::f16;
use rayon::prelude::*;
use veilrag::parts::graph::Vector;
use veilrag_index::cosine;

use crate::Failure;

/// A vector past the bundle's own is one of them plus this much of another.
const ADMIXTURE: f32 = 0.6;

pub struct Source {
    rows: Vec<Vector>,
    queries: Vec<Vec<f32>>,
}

pub struct Vectors {
    pub dimension: usize,
    halves: Vec<f16>,
    pub queries: Vec<Vec<f32>>,
    /// For each query, its nearest rows by brute force.
    pub truth: Vec<Vec<u32>>,
}

impl Source {
    pub fn read(bundle: &Path, queries: &[veilrag::Query]) -> Result<Self, Failure> {
        let entities = veilrag::read_import(bundle, &veilrag::Options::default())?.corpus.entities;
        let rows: Vec<_> = entities.into_iter().filter_map(|entity| entity.vector).collect();
        let asked = queries.iter().filter_map(|query| Some(query.vectors.as_ref()?[0].clone()));
        let queries: Vec<_> = asked.collect();
        if rows.is_empty() || queries.is_empty() {
            return Err("the bundle needs vectors for its entities and its queries".into());
        }
        Ok(Self { rows, queries })
    }

    /// A longer vector repeats its coordinates, so it is no harder to search than the bundle's.
    pub fn vectors(
        &self,
        count: usize,
        dimension: usize,
        top_k: usize,
    ) -> Result<Vectors, Failure> {
        let (real, own) = (self.rows.len(), self.queries[0].len());
        if !dimension.is_multiple_of(own) || count < top_k {
            return Err(format!(
                "give at least {top_k} vectors, of a multiple of {own} dimensions"
            )
            .into());
        }
        let mut halves = vec![f16::ZERO; count * dimension];
        halves.par_chunks_mut(dimension).enumerate().for_each(|(row, out)| {
            // Multiplying by a large prime spreads the rows, and the partners, over the bundle.
            let spread = |number: usize| &self.rows[number.wrapping_mul(2_654_435_761) % real];
            let (share, partner) =
                (f32::from(row >= real) * ADMIXTURE, row * (row / real + 1) + row / real);
            let pairs = spread(row).halves().iter().zip(spread(partner).halves());
            let sum =
                Vec::from_iter(pairs.map(|(one, other)| one.to_f32() + share * other.to_f32()));
            let vector = Vector::new(&sum.repeat(dimension / own)).expect("the sum is not zero");
            out.copy_from_slice(vector.halves());
        });
        let unit = |query: &Vec<f32>| Vector::unit(&query.repeat(dimension / own));
        let queries = self.queries.iter().map(unit).collect::<Result<_, _>>()?;
        let mut vectors = Vectors { dimension, halves, queries, truth: Vec::new() };
        vectors.truth = vectors.nearest(top_k);
        Ok(vectors)
    }
}

impl Vectors {
    pub fn count(&self) -> u32 {
        (self.halves.len() / self.dimension) as u32
    }

    pub fn row(&self, row: u32) -> &[f16] {
        &self.halves[row as usize * self.dimension..][..self.dimension]
    }

    /// A stripe of rows stays in the cache while every query passes over it.
    fn nearest(&self, top_k: usize) -> Vec<Vec<u32>> {
        const STRIPE: u32 = 128;
        let of_queries = |queries: &[Vec<f32>]| {
            let mut best = vec![Vec::new(); queries.len()];
            for start in (0..self.count()).step_by(STRIPE as usize) {
                for (query, best) in queries.iter().zip(&mut best) {
                    let bar = best.get(top_k - 1).map_or(f32::MIN, |it: &(u32, f32)| it.1);
                    let rows = start..self.count().min(start + STRIPE);
                    let scored =
                        rows.map(|row| (row, cosine(query, bytemuck::cast_slice(self.row(row)))));
                    best.extend(scored.filter(|it| it.1 > bar));
                    best.sort_by(|a, b| b.1.total_cmp(&a.1));
                    best.truncate(top_k);
                }
            }
            best.into_iter().map(|best| best.into_iter().map(|(row, _)| row).collect())
        };
        let share = self.queries.len().div_ceil(rayon::current_num_threads());
        self.queries.par_chunks(share).flat_map_iter(of_queries).collect()
    }
}
