//! JSON Lines, one row at a time.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::io::BufRead;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use serde_json::error::Category;

use crate::error::{Error, Fault, MEND_THE_ROW, Place};
use crate::limits::{MAX_LINE_BYTES, MAX_TABLE_BYTES};

/// A line that is not blank.
pub struct Line<'a> {
    /// Counted from 1, blank lines included.
    pub number: u64,
    text: &'a str,
    standard: OnceCell<String>,
}

/// What `read` makes of each row of a file that a person saved.
pub fn read_all<T>(
    path: &Path,
    read: impl Fn(&Line<'_>) -> Result<T, Fault>,
) -> Result<Vec<T>, Error> {
    let (text, mut rows) = (crate::text::read(path, MAX_TABLE_BYTES)?, Vec::new());
    for_each_line(text.as_bytes(), path, |line| read(line).map(|row| rows.push(row)))?;
    Ok(rows)
}

/// Shows `visit` each row, and places any fault that it finds at that row's line.
pub(crate) fn for_each_line(
    mut reader: impl BufRead,
    path: &Path,
    mut visit: impl FnMut(&Line<'_>) -> Result<(), Fault>,
) -> Result<(), Error> {
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let mut bounded = std::io::Read::take(&mut reader, MAX_LINE_BYTES + 1);
        if bounded.read_until(b'\n', &mut bytes).map_err(Error::io(path))? == 0 {
            break;
        }
        let visited =
            Line::new(number, &bytes).and_then(|line| line.as_ref().map_or(Ok(()), &mut visit));
        visited.map_err(|fault| fault.at(Place::Line(path.to_owned(), number)))?;
    }
    Ok(())
}

impl<'t> Line<'t> {
    /// `None` for a blank line.
    pub fn new(number: u64, bytes: &'t [u8]) -> Result<Option<Self>, Fault> {
        let text = row_text(bytes)?;
        Ok((!text.is_empty()).then(|| Self { number, text, standard: OnceCell::new() }))
    }

    /// Reads the row as a `T`, which may borrow from it.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        // serde would also take an array for a struct, field by field.
        if !self.text.starts_with('{') {
            return Err(Fault::new("the row is not a JSON object", ONE_OBJECT_A_LINE));
        }
        self.parse_any()
    }

    /// As [`Line::parse`], for a row that need not be an object.
    pub fn parse_any<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        serde_json::from_str(self.text).or_else(|_| {
            let standard = self.standard.get_or_init(|| standardise(self.text));
            serde_json::from_str(standard).map_err(|error| explain(&error, standard))
        })
    }
}

/// A name or an id, which exporters write as a string or as a number.
pub struct Name<'a>(pub Cow<'a, str>);

/// A list of strings. A lone string is a list of one.
#[derive(Deserialize)]
#[serde(untagged, expecting = "keywords must be a string or a list of strings")]
pub(crate) enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(string) => vec![string],
            Self::Many(strings) => strings,
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Name<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameVisitor).map(Name)
    }
}

struct NameVisitor;

impl<'de> Visitor<'de> for NameVisitor {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_borrowed_str<E>(self, name: &'de str) -> Result<Self::Value, E> {
        Ok(name.into())
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(name.to_owned().into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        if number.abs() < 1e15 {
            Ok(number.to_string().into())
        } else {
            Err(E::custom("a number this long loses digits unless it is in quotes"))
        }
    }
}

const ONE_OBJECT_A_LINE: &str = "write one whole JSON object on each line";

fn row_text(bytes: &[u8]) -> Result<&str, Fault> {
    if bytes.len() as u64 > MAX_LINE_BYTES {
        let cause = format!("the line is over the limit of {} MiB", MAX_LINE_BYTES >> 20);
        return Err(Fault::new(cause, "split it into smaller rows"));
    }
    match str::from_utf8(bytes) {
        // Files joined end to end bring their byte-order marks along.
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim()),
        Err(error) if error.error_len().is_none() => Err(cut_short()),
        Err(_) => Err(Fault::new("the line is not UTF-8", "save the file as UTF-8")),
    }
}

fn cut_short() -> Fault {
    Fault::new(
        "the row stops before its closing brace",
        "keep each row on one line, or if the file was cut short, copy it again",
    )
}

/// Rewrites what Python's `json` writes and serde refuses: half a surrogate pair becomes
/// U+FFFD, and a number that is not finite becomes null.
pub fn standardise(row: &str) -> String {
    static SPELLINGS: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        let half = r"\\u[dD][89a-fA-F][[:xdigit:]]{2}";
        Regex::new(&format!(r#"{pair}|({half})|\\.|"|(NaN|-?Infinity)"#)).expect("a valid pattern")
    });
    let mut in_string = false;
    let rewritten = SPELLINGS.replace_all(row, |found: &Captures<'_>| {
        in_string ^= &found[0] == "\"";
        match (found.get(1), found.get(2)) {
            (Some(_), _) => r"\ufffd".to_owned(),
            (_, Some(_)) if !in_string => "null".to_owned(),
            _ => found[0].to_owned(),
        }
    });
    rewritten.into_owned()
}

fn explain(error: &serde_json::Error, row: &str) -> Fault {
    // serde saw this line alone, so its own line number is always 1.
    let cause = error.to_string().replace(" at line 1 column ", " at column ");
    let read = &row[..row.floor_char_boundary(error.column())];
    let last_key = read.rsplit_once("\":").and_then(|(before, _)| before.rsplit('"').next());
    match (error.classify(), last_key) {
        (Category::Eof, _) => cut_short(),
        (Category::Data, Some(key)) if cause.starts_with("invalid") => {
            Fault::new(format!("`{key}` has an {cause}"), MEND_THE_ROW)
        }
        (Category::Data, _) => Fault::new(cause, MEND_THE_ROW),
        (Category::Syntax | Category::Io, _) => Fault::new(cause, ONE_OBJECT_A_LINE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_serde_refuses_is_rewritten() {
        assert_eq!(
            standardise(r#"{"a": "\udc9a \ud83d\ude00 \\udc9a \" NaN", "b": [NaN, -Infinity]}"#),
            r#"{"a": "\ufffd \ud83d\ude00 \\udc9a \" NaN", "b": [null, null]}"#
        );
    }

    #[test]
    fn an_endless_line_is_refused_at_the_limit() {
        let endless = std::io::BufReader::new(std::io::repeat(b'x'));
        let error = for_each_line(endless, Path::new("rows"), |_| Ok(())).unwrap_err();
        assert!(error.to_string().starts_with("rows, line 1: the line is over the limit"));
    }
}
