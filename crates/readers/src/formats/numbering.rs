//! Word's automatic numbers. They are not in a paragraph's text, yet contracts cite by them.

use roxmltree::Node;
use rustc_hash::FxHashMap;

use super::package::{attribute, child, name, value};

const LEVELS: usize = 9;

#[derive(Default)]
pub(super) struct Numbering {
    lists: FxHashMap<String, List>,
    /// Lists that share a definition count on from each other.
    definitions: FxHashMap<String, [Level; LEVELS]>,
}

struct List {
    definition: String,
    /// The numbers that its levels start again at, when each is first used.
    restarts: [Option<u32>; LEVELS],
}

#[derive(Default)]
struct Level {
    format: String,
    /// Such as `%1.%2`.
    pattern: String,
    start: u32,
    current: Option<u32>,
}

impl Numbering {
    pub fn new(root: Node<'_, '_>) -> Self {
        let definition = |node| {
            let levels = by_level(node, "lvl").map(|level| level.map_or_default(Level::new));
            Some((attribute(node, "abstractNumId")?.to_owned(), levels))
        };
        let list = |node| {
            let definition = attribute(child(node, &["abstractNumId"])?, "val")?.to_owned();
            let restart = |level: Option<_>| value(level?, &["startOverride"])?.parse().ok();
            let restarts = by_level(node, "lvlOverride").map(restart);
            Some((attribute(node, "numId")?.to_owned(), List { definition, restarts }))
        };
        Self {
            lists: root.children().filter_map(list).collect(),
            definitions: root.children().filter_map(definition).collect(),
        }
    }

    /// Counts one more item, and returns its label.
    pub fn next(&mut self, list: &str, depth: usize) -> Option<String> {
        let list = self.lists.get_mut(list)?;
        let levels = self.definitions.get_mut(&list.definition)?;
        let own = levels.get_mut(depth)?;
        let following = own.current.map_or(own.start, |number| number.saturating_add(1));
        own.current = Some(list.restarts[depth].take().unwrap_or(following));
        if own.format == "bullet" {
            return Some("-".to_owned());
        }
        let mut label = own.pattern.clone();
        levels[depth + 1..].iter_mut().for_each(|deeper| deeper.current = None);
        for (place, level) in (1..).zip(levels) {
            label = label.replace(&format!("%{place}"), &level.spelled());
        }
        Some(label)
    }
}

impl Level {
    fn new(node: Node<'_, '_>) -> Self {
        let [format, pattern, start] =
            ["numFmt", "lvlText", "start"].map(|field| value(node, &[field]).unwrap_or_default());
        let start = start.parse().unwrap_or(0);
        Self { format: format.to_owned(), pattern: pattern.to_owned(), start, current: None }
    }

    fn spelled(&self) -> String {
        let number = self.current.unwrap_or(self.start);
        let spelled = match (self.format.as_str(), number) {
            ("none", _) => String::new(),
            ("lowerLetter" | "upperLetter", 1..=780) => {
                let letter = char::from(b'a' + ((number - 1) % 26) as u8);
                letter.to_string().repeat(number.div_ceil(26) as usize)
            }
            ("lowerRoman" | "upperRoman", 1..=399) => roman(number as usize),
            ("decimalZero", _) => format!("{number:02}"),
            _ => number.to_string(),
        };
        if self.format.starts_with("upper") { spelled.to_uppercase() } else { spelled }
    }
}

fn by_level<'a, 'x>(parent: Node<'a, 'x>, element: &str) -> [Option<Node<'a, 'x>>; LEVELS] {
    std::array::from_fn(|depth| {
        let is_at_depth =
            |node| attribute(node, "ilvl").and_then(|it| it.parse().ok()) == Some(depth);
        parent.children().find(|&node| name(node) == element && is_at_depth(node))
    })
}

fn roman(number: usize) -> String {
    const TENS: [&str; 10] = ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"];
    const UNITS: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    "c".repeat(number / 100) + TENS[number / 10 % 10] + UNITS[number % 10]
}
