//! Web pages: what a reader sees, without navigation. Nothing that a page links to is fetched.

use std::sync::LazyLock;

use regex::Regex;
use scraper::{ElementRef, Html};

use crate::draft::Draft;
use crate::table::{self, MAX_SPAN, Row};

/// Below this depth only the words are kept, so that no page can exhaust the stack.
const MAX_DEPTH: usize = 256;
const UNSEEN: [&str; 11] = [
    "head", "title", "script", "style", "template", "nav", "svg", "noscript", "iframe", "rt",
    "datalist",
];
const BLOCKS: [&str; 30] = [
    "address",
    "article",
    "aside",
    "blockquote",
    "caption",
    "center",
    "dd",
    "details",
    "div",
    "dl",
    "dt",
    "fieldset",
    "figcaption",
    "figure",
    "footer",
    "form",
    "header",
    "hr",
    "legend",
    "main",
    "ol",
    "option",
    "p",
    "section",
    "summary",
    "table",
    "td",
    "th",
    "tr",
    "ul",
];

/// Gathers running text until a block ends it.
struct Writer<'a> {
    /// With none, as within a cell or a heading, blocks only part words.
    draft: Option<&'a mut Draft>,
    text: String,
    /// The label of the list item whose first words are still to come.
    label: Option<String>,
    is_preformatted: bool,
}

pub(super) fn write(draft: &mut Draft, html: &str) {
    // Browsers show `&copy=2` in a URL as `©=2`, which its writer never meant.
    static PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"&([[:word:]]+=)").expect("a valid pattern"));
    let page = Html::parse_document(&PARAMETER.replace_all(html, "&amp;$1"));
    let named = |name| page.root_element().descendent_elements().filter(move |it| tag(*it) == name);
    // The window's title often adds the site's name, so a lone top heading is the better one.
    if let [heading] = named("h1").collect::<Vec<_>>()[..] {
        draft.entitle(&words(heading, 0));
    }
    if let Some(title) = named("head").flat_map(|head| children(head, &["title"])).next() {
        draft.entitle(&title.text().collect::<String>());
    }
    let mut writer = Writer::new(Some(draft));
    writer.contents(page.root_element(), 0);
    writer.end_block();
}

impl<'a> Writer<'a> {
    fn new(draft: Option<&'a mut Draft>) -> Self {
        Self { draft, text: String::new(), label: None, is_preformatted: false }
    }

    fn contents(&mut self, parent: ElementRef<'_>, depth: usize) {
        if depth > MAX_DEPTH {
            return parent.text().for_each(|text| self.push(&format!("{text} ")));
        }
        let mut number = parent.attr("start").and_then(|start| start.parse().ok()).unwrap_or(1_u32);
        for node in parent.children() {
            if let Some(text) = node.value().as_text() {
                self.push(text);
            }
            let Some(element) = ElementRef::wrap(node).filter(|it| is_seen(*it)) else { continue };
            if tag(element) == "li" {
                self.end_block();
                self.label =
                    Some(if tag(parent) == "ol" { format!("{number}.") } else { "-".to_owned() });
                number = number.saturating_add(1);
                self.block(element, depth + 1);
                self.label = None;
            } else {
                self.element(element, depth + 1);
            }
        }
    }

    fn element(&mut self, element: ElementRef<'_>, depth: usize) {
        match tag(element) {
            "br" => self.text.push('\n'),
            "img" => self.push(&format!(" {} ", element.attr("alt").unwrap_or_default())),
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                self.end_block();
                match &mut self.draft {
                    Some(draft) => draft
                        .heading(usize::from(name.as_bytes()[1] - b'0'), &words(element, depth)),
                    None => self.block(element, depth),
                }
            }
            "pre" => {
                let outer = std::mem::replace(&mut self.is_preformatted, true);
                self.block(element, depth);
                self.is_preformatted = outer;
            }
            "table" if self.draft.is_some() && holds_data(element) => {
                self.end_block();
                children(element, &["caption"]).for_each(|caption| self.block(caption, depth));
                if let Some(draft) = &mut self.draft {
                    table::write(draft, rows(element, depth));
                }
            }
            name if BLOCKS.contains(&name) => self.block(element, depth),
            _ => self.contents(element, depth),
        }
    }

    fn block(&mut self, element: ElementRef<'_>, depth: usize) {
        self.end_block();
        self.contents(element, depth);
        self.end_block();
    }

    fn push(&mut self, text: &str) {
        for c in text.chars().filter(|c| !matches!(c, '\u{ad}' | '\u{200b}')) {
            if self.is_preformatted || !c.is_whitespace() {
                self.text.push(c);
            } else if !self.text.ends_with(' ') {
                self.text.push(' ');
            }
        }
    }

    fn end_block(&mut self) {
        let Some(draft) = &mut self.draft else { return self.text.push(' ') };
        let text = std::mem::take(&mut self.text);
        match self.label.take_if(|_| !text.trim().is_empty()) {
            Some(label) => draft.item(&label, &text),
            None => draft.paragraphs(&text),
        }
    }
}

fn words(element: ElementRef<'_>, depth: usize) -> String {
    let mut writer = Writer::new(None);
    writer.contents(element, depth);
    writer.text
}

fn tag(element: ElementRef<'_>) -> &str {
    element.value().name()
}

fn children<'a>(parent: ElementRef<'a>, tags: &'a [&str]) -> impl Iterator<Item = ElementRef<'a>> {
    parent.child_elements().filter(|child| tags.contains(&tag(*child)))
}

fn is_seen(element: ElementRef<'_>) -> bool {
    !UNSEEN.contains(&tag(element))
        && element.attr("hidden").is_none()
        && element.attr("role") != Some("navigation")
}

fn row_elements(table: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    children(table, &["thead", "tbody", "tfoot"]).flat_map(|group| children(group, &["tr"]))
}

/// Mail and old pages are laid out with tables, which hold other tables and headings.
fn holds_data(table: ElementRef<'_>) -> bool {
    let mut inner = table.descendent_elements().skip(1);
    table.attr("role") != Some("presentation")
        && row_elements(table).nth(1).is_some()
        && row_elements(table).any(|row| children(row, &["td", "th"]).nth(1).is_some())
        && !inner.any(|element| matches!(tag(element), "table" | "h1" | "h2"))
}

fn rows(table: ElementRef<'_>, depth: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    // For each column, the first row that no cell from above reaches.
    let mut free_from: Vec<usize> = Vec::new();
    for row in row_elements(table).filter(|row| is_seen(*row)) {
        let mut cells = Row::new();
        for cell in children(row, &["td", "th"]).map(Some).chain([None]) {
            while free_from.get(cells.len()).is_some_and(|&free| free > rows.len()) {
                cells.push(table::cell_above(&rows, &cells));
            }
            let Some(cell) = cell else { break };
            let [across, down] = ["colspan", "rowspan"].map(|span| {
                cell.attr(span)
                    .and_then(|it| it.trim().parse().ok())
                    .unwrap_or(1)
                    .clamp(1, MAX_SPAN)
            });
            let columns = cells.len()..cells.len() + across;
            cells.push(words(cell, depth));
            cells.resize(columns.end, String::new());
            free_from.resize(free_from.len().max(columns.end), 0);
            free_from[columns].fill(rows.len() + down);
        }
        rows.push(cells);
    }
    rows
}
