//! A document in the making: Markdown, and what could not be put into it.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use veilrag_ingest::text;

use crate::escape;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub title: Option<String>,
    /// Blocks, each of which ends with a blank line. Plain text if `is_plain`.
    pub text: String,
    pub is_plain: bool,
    /// Parts that hold no text to read, each as a clause.
    pub skipped: Vec<String>,
    /// Parts that could not be read.
    pub failed: Vec<String>,
    /// The places that hold all that is written now, such as attachments.
    #[serde(skip)]
    within: Vec<String>,
    /// A marker that waits for some text to mark.
    #[serde(skip)]
    marker: Option<String>,
}

impl Draft {
    /// How many messages and archives hold what is written now.
    pub fn depth(&self) -> usize {
        self.within.len()
    }

    /// Only the outermost file names the document.
    pub fn entitle(&mut self, title: &str) {
        if self.title.is_none() && self.within.is_empty() {
            self.title = Some(escape::one_line(title)).filter(|title| !title.is_empty());
        }
    }

    /// Says that what follows lies on a page, a slide or the like.
    pub fn mark(&mut self, kind: &str, name: &str) {
        self.marker = Some(self.placed(Some(&format!("{kind} {}", escape::place(name)))));
    }

    /// Lets `write` add a file that this one holds.
    pub fn enclose(&mut self, kind: &str, name: &str, write: impl FnOnce(&mut Self)) {
        self.mark(kind, name);
        self.within.push(format!("{kind} {}", escape::place(name)));
        write(self);
        self.within.pop();
    }

    pub fn skip(&mut self, reason: &str) {
        self.skipped.push(self.explained(reason));
    }

    pub fn fail(&mut self, reason: &str) {
        self.failed.push(self.explained(reason));
    }

    /// `level` is from 1.
    pub fn heading(&mut self, level: usize, text: &str) {
        let text = escape::one_line(text);
        if !text.is_empty() {
            let hashes = "#".repeat(level.clamp(1, 6));
            // Markdown would take a last `#` for the end of the heading.
            let end = if text.ends_with('#') { " #" } else { "" };
            self.block(&format!("{hashes} {}{end}", escape::inline(&text)));
        }
    }

    /// Blank lines in `text` part its paragraphs.
    pub fn paragraphs(&mut self, text: &str) {
        let text = text::tidy(text);
        let lines: Vec<_> = text.split(['\n', '\u{b}', '\u{c}']).map(str::trim).collect();
        for paragraph in lines.split(|line| line.is_empty()) {
            let lines: Vec<_> = paragraph.iter().map(|line| escape::line(line)).collect();
            self.block(&lines.join("\n"));
        }
    }

    /// An item of a list, after a label such as `-` or `2.`.
    pub fn item(&mut self, label: &str, text: &str) {
        if !text::is_blank(text) {
            self.paragraphs(&format!("{label} {}", text.trim_start()));
        }
    }

    /// Markdown that is escaped already.
    pub fn block(&mut self, markdown: &str) {
        if text::is_blank(markdown) {
            return;
        }
        if let Some(marker) = self.marker.take() {
            writeln!(self.text, "<!-- {marker} -->\n").expect("a string takes any text");
        }
        self.text.extend([markdown.trim_end(), "\n\n"]);
    }

    fn placed(&self, innermost: Option<&str>) -> String {
        self.within.iter().map(String::as_str).chain(innermost).collect::<Vec<_>>().join(" → ")
    }

    fn explained(&self, reason: &str) -> String {
        if self.within.is_empty() {
            reason.to_owned()
        } else {
            format!("{}: {reason}", self.placed(None))
        }
    }
}
