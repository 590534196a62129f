//! JSON of any shape, as lines of `key: value` in the order written. Numbers keep their digits.

use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use veilrag_ingest::{jsonl, text};

use crate::draft::Draft;
use crate::refusal::Refusal;

/// What lies deeper is kept as it is written.
const MAX_DEPTH: usize = 32;
/// A path is repeated on every line under it, so a long one keeps only its end.
const MAX_PATH_BYTES: usize = 80;

pub(super) fn write(draft: &mut Draft, json: &str) -> Result<(), Refusal> {
    let standard = standard(json);
    let values = values(&standard).map_err(|cause| {
        Refusal::Other(format!("it is not valid JSON ({cause}); mend it there"))
    })?;
    values.into_iter().for_each(|value| write_value(draft, value));
    Ok(())
}

pub(crate) fn write_value(draft: &mut Draft, value: &RawValue) {
    let mut lines = String::new();
    describe(value, "", 0, &mut lines);
    draft.paragraphs(&lines);
}

/// `json` without what people and Python put there and a strict parser refuses, such as comments
/// and trailing commas. Lines keep their numbers.
pub(crate) fn standard(json: &str) -> String {
    static EXTRAS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"//.*|(?m:^\s*#.*)|/\*(?s:.*?)\*/", r",(\s*(?:[\]}]|$))"].map(|extra| {
            Regex::new(&format!(r#"("(?:[^"\\]|\\.)*"?)|{extra}"#)).expect("a valid pattern")
        })
    });
    if values(json).is_ok() && !json.contains("\\u") {
        return json.to_owned();
    }
    let kept = |found: &Captures<'_>| match found.iter().skip(1).flatten().next() {
        Some(kept) => kept.as_str().to_owned(),
        None => found[0].matches('\n').collect(),
    };
    let without = |json: String, extra: &Regex| extra.replace_all(&json, kept).into_owned();
    jsonl::standardise(&EXTRAS.iter().fold(text::tidy(json).into_owned(), without))
}

/// Files are joined end to end, so there may be several.
pub(crate) fn values(json: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::Deserializer::from_str(json).into_iter().collect()
}

/// `None` unless it is an array.
pub(crate) fn items(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok()
}

/// `None` unless it is an object.
pub(crate) fn fields(value: &RawValue) -> Option<Vec<(String, &RawValue)>> {
    serde_json::Deserializer::from_str(value.get()).deserialize_map(Fields).ok()
}

fn describe(value: &RawValue, path: &str, depth: usize, lines: &mut String) {
    let is_nested = |value: &RawValue| value.get().starts_with(['{', '[']);
    let opened = (depth < MAX_DEPTH && is_nested(value)).then(|| (fields(value), items(value)));
    let text = match opened {
        Some((Some(fields), _)) => {
            let outer = &path[path.ceil_char_boundary(path.len().saturating_sub(MAX_PATH_BYTES))..];
            let dot = if path.is_empty() { "" } else { "." };
            for (key, value) in fields {
                describe(value, &format!("{outer}{dot}{key}"), depth + 1, lines);
            }
            return;
        }
        Some((_, Some(items))) if items.iter().any(|item| is_nested(item)) => {
            for item in items {
                lines.push('\n');
                describe(item, path, depth + 1, lines);
            }
            return lines.push('\n');
        }
        Some((_, Some(items))) => {
            items.into_iter().filter_map(scalar).collect::<Vec<_>>().join("; ")
        }
        _ => scalar(value).unwrap_or_default(),
    };
    if !text::is_blank(&text) {
        lines.extend([path, if path.is_empty() { "" } else { ": " }, &text, "\n"]);
    }
}

/// `None` if it is null.
pub(crate) fn scalar(value: &RawValue) -> Option<String> {
    let written = value.get();
    let string = || {
        serde_json::from_str(written)
            .or_else(|_| serde_json::from_str(&jsonl::standardise(written)))
    };
    (written != "null").then(|| string().unwrap_or_else(|_| written.to_owned()))
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
