//! PowerPoint decks: each slide's title, text, tables, diagrams and speaker's notes.

use roxmltree::Node;

use super::Job;
use super::package::{Package, attribute, child, name, outermost, text_of};
use crate::draft::Draft;
use crate::refusal::Refusal;
use crate::table::{self, Row};

pub(super) fn write(draft: &mut Draft, bytes: &[u8], job: &mut Job<'_>) -> Result<(), Refusal> {
    let (mut package, main) = Package::open(bytes, job)?;
    let links = package.links(&main, job)?;
    let order = package.read(&main, job, slide_order)?;
    for (number, id) in (1..).zip(order.ok_or_else(|| Refusal::damaged("it is not a deck"))?) {
        let Some(slide) = links.iter().find(|link| link.id == id) else {
            draft.fail(&format!("slide {number}: {}", Refusal::damaged("the slide is missing")));
            continue;
        };
        draft.mark("slide", &u32::to_string(&number));
        package.read(&slide.part, job, |root| write_shapes(draft, root))?;
        for link in package.links(&slide.part, job)? {
            match link.kind.as_str() {
                "notesSlide" => package.read(&link.part, job, |root| write_shapes(draft, root))?,
                "diagramData" => package.read(&link.part, job, |root| write_text(draft, root))?,
                _ => {}
            }
        }
    }
    Ok(())
}

/// The ids of the links to the slides, as they are shown. The parts' names say nothing of that.
fn slide_order(root: Node<'_, '_>) -> Option<Vec<String>> {
    let link = |slide: Node<'_, '_>| {
        let id = slide.attributes().find(|it| it.name() == "id" && it.namespace().is_some());
        id.map(|id| id.value().to_owned())
    };
    let slides = child(root, &["sldIdLst"]).into_iter().flat_map(|list| list.children());
    (name(root) == "presentation").then(|| slides.filter_map(link).collect())
}

fn write_shapes(draft: &mut Draft, root: Node<'_, '_>) {
    let mut shapes = outermost(root, &["sp", "tbl"]);
    let role = |shape| attribute(child(shape, &["nvSpPr", "nvPr", "ph"])?, "type");
    let is_title = |shape| matches!(role(shape), Some("title" | "ctrTitle"));
    shapes.sort_by_key(|&shape| !is_title(shape));
    for shape in shapes {
        match role(shape) {
            _ if name(shape) == "tbl" => table::write(draft, rows(shape)),
            _ if is_title(shape) => draft.heading(2, &text_of(shape)),
            Some("sldNum" | "sldImg") => {}
            _ => write_text(draft, shape),
        }
    }
}

/// Points on a slide seldom end with a stop, so each is a paragraph.
fn write_text(draft: &mut Draft, node: Node<'_, '_>) {
    outermost(node, &["p"]).into_iter().for_each(|point| draft.paragraphs(&text_of(point)));
}

fn rows(table: Node<'_, '_>) -> Vec<Row> {
    let mut rows = Vec::new();
    for row in outermost(table, &["tr"]) {
        let mut cells = Row::new();
        for cell in outermost(row, &["tc"]) {
            let continues = matches!(attribute(cell, "vMerge"), Some("1" | "true"));
            cells.push(if continues { table::cell_above(&rows, &cells) } else { text_of(cell) });
        }
        rows.push(cells);
    }
    rows
}
