//! Word documents: headings, lists and tables, then notes, comments, headers and footers.

use roxmltree::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Job;
use super::numbering::Numbering;
use super::package::{Package, attribute, child, name, outermost, text_of, value};
use crate::draft::Draft;
use crate::refusal::Refusal;
use crate::table::{self, MAX_SPAN, Row};

/// How far a chain of styles is followed, since it may be a circle.
const MAX_STYLE_DEPTH: usize = 10;

/// What a paragraph's own properties or a style say of its role.
#[derive(Clone, Default)]
struct Style {
    parent: Option<String>,
    is_title: bool,
    /// From 0. Word's 9 is body text.
    outline_level: Option<usize>,
    list: Option<String>,
    list_level: Option<usize>,
}

#[derive(Default)]
struct Writer {
    styles: FxHashMap<String, Style>,
    numbering: Numbering,
}

pub(super) fn write(draft: &mut Draft, bytes: &[u8], job: &mut Job<'_>) -> Result<(), Refusal> {
    let (mut package, main) = Package::open(bytes, job)?;
    let links = package.links(&main, job)?;
    let parts = |kind: &'static str| links.iter().filter(move |link| link.kind == kind);
    let mut writer = Writer::default();
    for link in parts("styles") {
        writer.styles = package.read(&link.part, job, styles)?;
    }
    for link in parts("numbering") {
        writer.numbering = package.read(&link.part, job, Numbering::new)?;
    }
    let body = |root: Node<'_, '_>| child(root, &["body"]).map(|body| writer.blocks(draft, body));
    package.read(&main, job, body)?.ok_or_else(|| Refusal::damaged("it is not from Word"))?;

    for kind in ["footnotes", "endnotes", "comments"] {
        draft.mark("part", kind);
        for link in parts(kind) {
            package.read(&link.part, job, |root| write_notes(draft, root))?;
        }
    }
    draft.mark("part", "headers and footers");
    let mut written = FxHashSet::default();
    for link in parts("header").chain(parts("footer")) {
        let text = package.read(&link.part, job, text_of)?;
        // Sections repeat them, and many hold only a page number.
        if text.contains(char::is_alphabetic) && written.insert(text.clone()) {
            draft.paragraphs(&text);
        }
    }
    Ok(())
}

impl Writer {
    fn blocks(&mut self, draft: &mut Draft, parent: Node<'_, '_>) {
        for block in outermost(parent, &["p", "tbl"]) {
            if name(block) == "p" {
                self.paragraph(draft, block);
            } else if outermost(block, &["tr"]).iter().all(|&row| outermost(row, &["tc"]).len() < 2)
            {
                // One column is a frame around text.
                self.blocks(draft, block);
            } else {
                table::write(draft, rows(block));
            }
        }
    }

    fn paragraph(&mut self, draft: &mut Draft, paragraph: Node<'_, '_>) {
        let own = Style::new(paragraph, value(paragraph, &["pPr", "pStyle"]));
        let chain =
            std::iter::successors(Some(&own), |style| self.styles.get(style.parent.as_ref()?));
        let chain: Vec<_> = chain.take(MAX_STYLE_DEPTH).collect();
        let list = chain.iter().find_map(|style| style.list.as_deref());
        let list_level = chain.iter().find_map(|style| style.list_level).unwrap_or(0);
        let label = list.and_then(|list| self.numbering.next(list, list_level));
        let text = text_of(paragraph);
        match (chain.iter().find_map(|style| style.outline_level), label) {
            _ if chain.get(1).is_some_and(|style| style.is_title) => {
                draft.entitle(&text);
                draft.heading(1, &text);
            }
            (Some(level @ 0..9), label) => {
                draft.heading(level + 1, &format!("{} {text}", label.unwrap_or_default()));
            }
            (_, Some(label)) => draft.item(&label, &text),
            _ => draft.paragraphs(&text),
        }
    }
}

impl Style {
    fn new(node: Node<'_, '_>, parent: Option<&str>) -> Self {
        let number = |path| value(node, path)?.parse().ok();
        // A style's id is in the user's language, but a built-in one's name is in English.
        let name = value(node, &["name"]).unwrap_or_default().to_ascii_lowercase();
        let named_level = || name.strip_prefix("heading ")?.parse::<usize>().ok()?.checked_sub(1);
        Self {
            parent: parent.map(str::to_owned),
            is_title: name == "title",
            outline_level: number(&["pPr", "outlineLvl"]).or_else(named_level),
            list: value(node, &["pPr", "numPr", "numId"]).map(str::to_owned),
            list_level: number(&["pPr", "numPr", "ilvl"]),
        }
    }
}

fn styles(root: Node<'_, '_>) -> FxHashMap<String, Style> {
    let style = |node| {
        Some((attribute(node, "styleId")?.to_owned(), Style::new(node, value(node, &["basedOn"]))))
    };
    root.children().filter_map(style).collect()
}

fn rows(table: Node<'_, '_>) -> Vec<Row> {
    let count = |node, path| value(node, path)?.parse().ok().map(|n: usize| n.min(MAX_SPAN));
    let mut rows = Vec::new();
    for row in outermost(table, &["tr"]) {
        let mut cells = vec![String::new(); count(row, &["trPr", "gridBefore"]).unwrap_or(0)];
        for cell in outermost(row, &["tc"]) {
            let merge = child(cell, &["tcPr", "vMerge"]);
            let continues = merge.is_some_and(|merge| attribute(merge, "val") != Some("restart"));
            let end = cells.len() + count(cell, &["tcPr", "gridSpan"]).unwrap_or(1).max(1);
            cells.push(if continues { table::cell_above(&rows, &cells) } else { text_of(cell) });
            cells.resize(end, String::new());
        }
        rows.push(cells);
    }
    rows
}

/// Each note after its number, and each comment after its author.
fn write_notes(draft: &mut Draft, root: Node<'_, '_>) {
    for note in root.children().filter(Node::is_element) {
        let label = match attribute(note, "author") {
            Some(author) => format!("{author}:"),
            None => format!("[{}]", attribute(note, "id").unwrap_or_default()),
        };
        draft.item(&label, &text_of(note));
    }
}
