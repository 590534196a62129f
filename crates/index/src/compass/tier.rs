//! The rows that came or changed since the graph was built. They are scanned.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::beam::Scored;
use crate::{Centre, Codes, Precision};

#[derive(Serialize, Deserialize)]
pub(super) struct Tier {
    pub codes: Codes,
    /// Each row's place among the codes.
    places: BTreeMap<u32, u32>,
}

impl Tier {
    pub fn new(centre: &Centre, seed: [u8; 32]) -> Self {
        Self { codes: Codes::empty(centre, Precision::Coarse, seed), places: BTreeMap::new() }
    }

    pub fn set(&mut self, row: u32, code: Option<&[u8]>) {
        let next = self.places.len() as u32;
        if code.is_some() || self.places.contains_key(&row) {
            self.codes.set(*self.places.entry(row).or_insert(next), code);
        }
    }

    /// Every row's estimated cosine, by rising row.
    pub fn estimates(&self, query: &[f32]) -> Vec<Scored> {
        if self.places.is_empty() {
            return Vec::new();
        }
        let cosines = self.codes.cosines(query);
        let all =
            self.places.iter().map(|(&node, &at)| Scored { score: cosines[at as usize], node });
        all.filter(|it| it.score.is_finite()).collect()
    }
}
