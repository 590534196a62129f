//! What stands in for an identifier.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use veilrag_crypto::Secret;

use crate::words::{Word, words};

/// Crockford's, which has no letters that pass for digits.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/// With 50 bits, two of a million identifiers share a pseudonym in one vault out of 2,000.
const LENGTH: u32 = 10;

/// What an identifier is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Kind {
    Person,
    Org,
    Place,
    Address,
    Date,
    Phone,
    Email,
    Url,
    Ip,
    Card,
    Iban,
    /// A national, record or account number.
    Id,
    /// A document's label.
    Label,
    /// What the user's own terms and patterns hide.
    Hidden,
}

/// A keyed hash of an identifier's letters and digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Mark(u64);

/// Such as `PERSON_7K2MQ9XA4T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pseudonym {
    /// What it stands for.
    pub kind: Kind,
    /// Which one.
    pub mark: Mark,
}

/// Words by which a question may mean a pseudonym: its identifier, or a part of a person's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Alias {
    /// Of those words.
    pub mark: Mark,
    /// What they mean.
    pub pseudonym: Pseudonym,
    /// Whether they are also an ordinary word, and so count only with a capital.
    pub needs_capital: bool,
}

/// Makes marks. Whoever has it can test a guess at what a pseudonym stands for.
#[derive(Clone)]
pub struct Key(pub Secret);

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 14] = [
        Self::Person,
        Self::Org,
        Self::Place,
        Self::Address,
        Self::Date,
        Self::Phone,
        Self::Email,
        Self::Url,
        Self::Ip,
        Self::Card,
        Self::Iban,
        Self::Id,
        Self::Label,
        Self::Hidden,
    ];

    pub(crate) fn is_name(self) -> bool {
        matches!(self, Self::Person | Self::Org | Self::Place)
    }

    /// Whether it is the same however its digits are grouped.
    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Phone | Self::Card | Self::Iban | Self::Id)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let kind = Self::ALL.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(name));
        kind.ok_or_else(|| format!("give one of {}", Self::ALL.map(|it| it.to_string()).join(", ")))
    }
}

impl Key {
    /// The mark of `text`, whatever its case, its punctuation and the encoding of its accents.
    pub fn mark(&self, text: &str) -> Mark {
        self.mark_of(&words(text), " ")
    }

    /// A label's pseudonym. Labels are compared exactly, so this folds nothing.
    pub fn label(&self, label: &str) -> Pseudonym {
        Pseudonym { kind: Kind::Label, mark: self.hash(&format!("\0{label}")) }
    }

    pub(crate) fn mark_of(&self, words: &[Word], joint: &str) -> Mark {
        self.hash(&Vec::from_iter(words.iter().map(|word| &*word.folded)).join(joint))
    }

    fn hash(&self, text: &str) -> Mark {
        let tag = self.0.authenticate(text.as_bytes());
        let number = u64::from_le_bytes(*tag.expose().first_chunk().expect("a tag has 32 bytes"));
        Mark(number >> (u64::BITS - 5 * LENGTH))
    }
}

impl Pseudonym {
    /// Each pseudonym in `text`, in either case and with or without Markdown's escape, and where it is.
    pub fn all_in(text: &str) -> impl Iterator<Item = (Range<usize>, Self)> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let kinds = Kind::ALL.map(|kind| kind.to_string()).join("|");
            Regex::new(&format!("(?i-u)({kinds})\\\\?_([0-9a-hjkmnp-tv-z]{{{LENGTH}}})"))
                .expect("it is valid")
        });
        FORM.captures_iter(text).filter_map(|found| {
            let value =
                |digit: u8| DIGITS.iter().position(|&own| own == digit.to_ascii_uppercase());
            let mark =
                found[2].bytes().try_fold(0, |sum, digit| Some(sum << 5 | value(digit)? as u64))?;
            Some((found.get(0)?.range(), Self { kind: found[1].parse().ok()?, mark: Mark(mark) }))
        })
    }
}

impl fmt::Display for Pseudonym {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |place| char::from(DIGITS[(self.mark.0 >> (5 * place)) as usize % 32]);
        let digits: String = (0..LENGTH).rev().map(digit).collect();
        write!(formatter, "{}_{digits}", self.kind.to_string().to_uppercase())
    }
}
