//! A document's texts, as the finders are to see them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Pseudonym;
use crate::find::places;

/// One of a document's texts. What is found in any is replaced in all.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// A title or a body.
    Prose(&'a str),
    /// A file's path, whose words are joined by marks.
    Path(&'a str),
}

impl<'a> Part<'a> {
    /// What it holds.
    pub fn text(self) -> &'a str {
        let (Self::Prose(text) | Self::Path(text)) = self;
        text
    }

    pub(crate) fn with(self, text: &str) -> Part<'_> {
        if matches!(self, Self::Prose(_)) { Part::Prose(text) } else { Part::Path(text) }
    }

    /// The text at the same offsets, with the words of files' names apart.
    pub(crate) fn readable(self) -> String {
        let text = self.text();
        let mut bytes = text.as_bytes().to_vec();
        match self {
            Self::Path(_) => part_words(text, 0..text.len(), b'\n', &mut bytes),
            Self::Prose(_) => places(text).for_each(|line| {
                let inner = line.start + "<!--".len()..line.end - "-->".len();
                part_words(text, inner, b',', &mut bytes);
            }),
        }
        for (span, _) in Pseudonym::all_in(text) {
            bytes[span.clone()].copy_from_slice(text[span].as_bytes());
        }
        String::from_utf8(bytes).expect("only ASCII was changed")
    }
}

/// Puts spaces between the words of the path at `span`, and `divider` between its names.
fn part_words(text: &str, span: Range<usize>, divider: u8, bytes: &mut [u8]) {
    let extension = text[span.clone()].rfind('.').map(|dot| span.start + dot);
    let extension = extension.filter(|&dot| span.end - dot <= 9);
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    for at in span {
        bytes[at] = match bytes[at] {
            b'-' | b'.' if at > 0 && is_digit(at - 1) && is_digit(at + 1) => continue,
            b'/' | b'\\' | b'#' => divider,
            b'.' if Some(at) == extension => divider,
            b'_' | b'-' => b' ',
            other => other,
        };
    }
}

/// Typesetting puts narrow, unbreakable and invisible spaces into numbers and names.
pub(crate) fn plainly_spaced(text: &str) -> Cow<'_, str> {
    static ODD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([\u{a0}\u{2000}-\u{200a}\u{202f}])|[\u{200b}\u{2060}\u{feff}]")
            .expect("it is valid")
    });
    ODD.replace_all(text, |found: &Captures<'_>| found.get(1).map_or("", |_| " "))
}
