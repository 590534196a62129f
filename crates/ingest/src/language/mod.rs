//! Finds sentences, names and key phrases by rule, with a tagger's help if there is one.
//!
//! The rules know English, and enough Chinese, Japanese and Korean to tell content words from the
//! rest. In other languages they still find capitalised names and codes.

mod lexicon;
mod mentions;
mod names;
mod phrases;
mod sentences;
mod words;

pub(crate) use lexicon::Class;
pub(crate) use mentions::{Kind, Mention, Title, find_mentions, note_tags};
pub(crate) use names::Usage;
pub(crate) use sentences::{Sentence, sentences};
pub(crate) use words::{Word, is_east_asian};
