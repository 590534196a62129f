//! Office Open XML: parts in a ZIP archive, and the relationships between them. Elements are
//! known by their local names, which the strict and the transitional form share.

use roxmltree::{Document, Node};
use veilrag_ingest::text;

use super::Job;
use super::archive::Archive;
use crate::refusal::Refusal;

pub(super) struct Package<'a>(Archive<'a>);

/// A relationship from one part to another.
pub(super) struct Link {
    pub id: String,
    /// The last word of its type, such as `slide`.
    pub kind: String,
    pub part: String,
}

impl<'a> Package<'a> {
    /// Also returns the name of the main part.
    pub fn open(bytes: &'a [u8], job: &mut Job<'_>) -> Result<(Self, String), Refusal> {
        let mut package = Self(Archive::open(bytes)?);
        let main = package.links("", job)?.into_iter().find(|link| link.kind == "officeDocument");
        Ok((package, main.ok_or_else(|| Refusal::damaged("it has no main part"))?.part))
    }

    /// Shows `visit` the root element of `part`.
    pub fn read<T>(
        &mut self,
        part: &str,
        job: &mut Job<'_>,
        visit: impl FnOnce(Node<'_, '_>) -> T,
    ) -> Result<T, Refusal> {
        let index = self.find(part).ok_or_else(|| Refusal::Damaged(format!("it lacks {part}")))?;
        let xml = text::decode(&self.0.unpack(index, job)?);
        let document =
            Document::parse(&xml).map_err(|cause| Refusal::Damaged(format!("{part}: {cause}")))?;
        Ok(visit(document.root_element()))
    }

    /// The links from `part` to parts that the package has.
    pub fn links(&mut self, part: &str, job: &mut Job<'_>) -> Result<Vec<Link>, Refusal> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let list = resolve(folder, &format!("_rels/{name}.rels"));
        if self.find(&list).is_none() {
            return Ok(Vec::new());
        }
        let link = |node: Node<'_, '_>| {
            Some(Link {
                id: attribute(node, "Id")?.to_owned(),
                kind: attribute(node, "Type")?.rsplit('/').next()?.to_owned(),
                part: resolve(folder, attribute(node, "Target")?),
            })
        };
        let mut links: Vec<_> =
            self.read(&list, job, |root| root.children().filter_map(link).collect())?;
        links.retain(|link| self.find(&link.part).is_some());
        Ok(links)
    }

    fn find(&self, part: &str) -> Option<usize> {
        self.0.names.iter().position(|name| name.eq_ignore_ascii_case(part))
    }
}

pub(super) fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub(super) fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|found| found.value())
}

/// Follows `path` down through the first child of each name.
pub(super) fn child<'a, 'x>(node: Node<'a, 'x>, path: &[&str]) -> Option<Node<'a, 'x>> {
    path.iter().try_fold(node, |node, step| node.children().find(|&child| name(child) == *step))
}

/// The `val` of the element at `path`.
pub(super) fn value<'a>(node: Node<'a, '_>, path: &[&str]) -> Option<&'a str> {
    attribute(child(node, path)?, "val")
}

/// The elements called `wanted` under `node`, through any wrappers, but not within each other.
pub(super) fn outermost<'a, 'x>(node: Node<'a, 'x>, wanted: &[&str]) -> Vec<Node<'a, 'x>> {
    let shown = node.children().filter(|&child| !is_unseen(child));
    shown
        .flat_map(|child| {
            if wanted.contains(&name(child)) { vec![child] } else { outermost(child, wanted) }
        })
        .collect()
}

/// The text under `node` as its reader sees it, with a line for each paragraph.
pub(super) fn text_of(node: Node<'_, '_>) -> String {
    let mut text = String::new();
    gather(node, &mut text);
    text
}

fn gather(node: Node<'_, '_>, text: &mut String) {
    for child in node.children().filter(|&child| !is_unseen(child)) {
        match name(child) {
            "t" => *text += child.text().unwrap_or_default(),
            "tab" | "ptab" => text.push('\t'),
            "br" | "cr" => text.push('\n'),
            "noBreakHyphen" => text.push('-'),
            "footnoteReference" | "endnoteReference" => {
                text.extend([" [", attribute(child, "id").unwrap_or_default(), "]"]);
            }
            "pPr" | "rPr" | "lstStyle" => {}
            "p" => {
                text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
                gather(child, text);
                text.push('\n');
            }
            _ => gather(child, text),
        }
    }
}

/// Tracked deletions, readings above Japanese text, and second copies for older programs.
fn is_unseen(node: Node<'_, '_>) -> bool {
    matches!(name(node), "del" | "moveFrom" | "rt" | "Fallback")
}

fn resolve(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut steps = Vec::new();
    for step in start.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}
