//! Two vector indexes: a SIMD scan of RaBitQ codes, and the [`compass`] walk.
//!
//! [`Codes`] keeps a few bits for each coordinate of each vector, and estimates from them every
//! row's cosine with a query (Gao and Long, SIGMOD 2024). A search takes [`candidate_count`] rows
//! from [`Codes::nearest`], fetches their vectors, and ranks those by [`cosine`].
//!
//! Codes compress and hide nothing, so they are as secret as the vectors. A scan reads all of them
//! whatever the query, and every kernel gives the same bits, so an answer depends on neither the
//! processor nor the number of threads.
//!
//! ```
//! use half::f16;
//! use veilrag_index::{Codes, Precision};
//!
//! let east = [f16::ONE, f16::ZERO];
//! let north = [f16::ZERO, f16::ONE];
//! let codes = Codes::build(&[Some(&east), None, Some(&north)], 2, Precision::Coarse, [7; 32]);
//! assert_eq!(codes.nearest(&[0.6, 0.8], 5, |_| true), [2, 0]);
//! ```

mod centre;
mod codes;
pub mod compass;
mod encode;
mod exact;
mod halves;
mod kernel;
mod layout;
mod perturb;
mod probe;
mod rotation;
mod shortlist;
mod space;
mod stored;

pub use centre::Centre;
pub use codes::Codes;
pub use exact::{candidate_count, cosine};
pub use halves::Halves;
pub use kernel::kernel_name;
pub use layout::{MAX_DIMENSION, Precision, code_bytes};
pub use perturb::perturb;
