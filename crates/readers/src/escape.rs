//! Keeps users' text from being read as Markdown's structure. Only what could start a block, a
//! tag or a cell is escaped, so that phrases stay as they were typed.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use veilrag_ingest::text;

/// `text` as one line of visible characters, with single spaces.
pub(crate) fn one_line(text: &str) -> String {
    let is_gap = |c: char| c.is_whitespace() || c.is_control();
    text::tidy(text).split(is_gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A line of a paragraph, which must have no spaces before it.
pub(crate) fn line(line: &str) -> String {
    // A list is harmless, but its item may start a block too.
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let item = r"(?:(?:[-+*]|[0-9]{1,9}[.)])[ \t]+)*?";
        let start = r"#{1,6}(?:\s|$)|>|```|~~~|\[.*\]:|=+$|[|:][-|:\s]*-[-|:\s]*$|-[-|:\s]*$";
        Regex::new(&format!("^({item})(?:{start})")).expect("a valid pattern")
    });
    // After a list's mark, a wide gap would start a block of code.
    static GAP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[ \t]*(\t)[ \t]*|( ) +").expect("a valid pattern"));
    let mut escaped = inline(&GAP.replace_all(line, "$1$2")).into_owned();
    if let Some(at) = BLOCK.captures(&escaped).map(|found| found[1].len()) {
        escaped.insert(at, '\\');
    }
    escaped
}

/// Text within a line. An address in angle brackets is no tag, and stays as it is.
pub(crate) fn inline(text: &str) -> Cow<'_, str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\\*)(<(?:[!?]|/?[A-Za-z][A-Za-z0-9-]*(?:[\s/>]|$)))")
            .expect("a valid pattern")
    });
    TAG.replace_all(text, |found: &Captures<'_>| format!("{0}{0}\\{1}", &found[1], &found[2]))
}

/// The text of a table's cell, which must be one line.
pub(crate) fn cell(text: &str) -> String {
    inline(text).replace('|', "\\|")
}

/// A name within a marker, which can neither end it nor add a level to it.
pub(crate) fn place(name: &str) -> String {
    one_line(&name.replace('→', " ").replace("-->", "- ->"))
}
