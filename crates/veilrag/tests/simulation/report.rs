//! What a run did, and what it found.

use std::collections::BTreeMap;
use std::fmt;

/// A promise that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// The vault does not open, lacks what it acknowledged, or holds part of an update.
    LostWrite,
    WrongAnswer,
    /// An error blames something that did not happen.
    WrongError,
    /// The store gave a false reply, and the call did not report tampering.
    UnnoticedLie,
    NonceReused,
    /// Two transactions read from one position map, which shows its leaves twice.
    StateReadTwice,
    SlotReadTwice,
    Panic,
}

/// How often each kind of thing happened.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tally(pub BTreeMap<String, u64>);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub tally: Tally,
    /// The operations, faults and results, in order.
    pub story: Vec<String>,
    pub violations: Vec<(Violation, String)>,
    /// Depends on every slot that was written.
    pub ciphertext_digest: u128,
}

impl Report {
    pub fn note(&mut self, happening: impl Into<String>) {
        let happening = happening.into();
        self.count(&happening);
        self.story.push(happening);
    }

    /// Leaves it out of the story: it is too common, or has no fixed place among the requests.
    pub fn count(&mut self, happening: &str) {
        *self.tally.0.entry(happening.to_owned()).or_default() += 1;
    }

    /// Keeps the first of each kind, since one bug can spoil thousands of slots.
    pub fn violate(&mut self, violation: Violation, detail: impl fmt::Display) {
        if !self.shows(violation) {
            self.violations.push((violation, detail.to_string()));
        }
    }

    pub fn shows(&self, violation: Violation) -> bool {
        self.violations.iter().any(|(found, _)| *found == violation)
    }
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, count)| *self.0.entry(name).or_default() += count);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, count)| writeln!(formatter, "{count:>9}  {name}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (violation, detail) in &self.violations {
            writeln!(formatter, "{violation:?}: {detail}")?;
        }
        write!(formatter, "after: {}", self.story.join("; "))
    }
}
