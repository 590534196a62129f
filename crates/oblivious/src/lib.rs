//! Batched Ring ORAM, and the XorMM [`MultiMap`], without I/O.
//!
//! An [`Oram`] is a fixed array of equal blocks. It yields requests and consumes replies, and
//! takes its randomness as an argument. One transaction is:
//!
//! 1. for each round, [`Oram::read`], then [`Oram::absorb`] on the store's reply;
//! 2. any use of [`Oram::block`] and [`Oram::replace`] on the blocks that were read;
//! 3. [`Oram::drain`], [`Oram::absorb`] on its reply, then [`Oram::refill`], whose cells the
//!    caller must make durable before the next transaction's refill.
//!
//! Invariants:
//! - Every block is in the stash, or in a bucket on the path to its leaf.
//! - A leaf is uniform, and is shown once: reading a block draws its next leaf.
//! - No slot is asked for twice between two writes of its bucket.
//! - A dummy slot is a sealed block of zeros, so it is verified like any other.
//! - Eviction never lifts a block out of the tree. So the blocks that a transaction read, with
//!   its random stream, are enough to [replay](Oram::replay_read) it.

#![forbid(unsafe_code)]

mod bucket;
mod build;
mod geometry;
mod keys;
mod layout;
mod multimap;
mod oram;
mod plan;
mod snapshot;

pub use build::{BlockSource, Builder};
pub use geometry::{BUCKET_SLOTS, Geometry, PARAMETERS};
pub use multimap::{MapShape, MultiMap};
pub use oram::{Cells, Oram};
pub use plan::Fetch;
pub use snapshot::StashOverflow;

/// A block's index in its ORAM.
pub type BlockId = u32;
