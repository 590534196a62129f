//! Replaces identifiers in text with keyed pseudonyms, without I/O.
//!
//! An identifier's pseudonym follows from the key and from its letters and digits, so documents
//! that are scrubbed apart still link. Text that is scrubbed again keeps its pseudonyms.

#![forbid(unsafe_code)]

mod find;
mod part;
mod pseudonym;
mod question;
mod rules;
mod scrub;
mod sweep;
mod words;

pub use part::Part;
pub use pseudonym::{Alias, Key, Kind, Mark, Pseudonym};
pub use question::Directory;
pub use rules::{BadRule, Rules, StoredRules};
pub use scrub::{Anonymizer, Scrubbed};
pub use sweep::{Doubt, Suspect};
