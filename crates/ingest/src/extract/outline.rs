//! A document's title, its sections, and its words without their markup.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::documents::Format;
use crate::headings::MAX_LEVEL_CHARS;
use crate::text;

/// The structure of one text.
pub(super) struct Outline<'a> {
    pub text: &'a str,
    pub title: Option<String>,
    /// In order, never blank, and at least one.
    pub sections: Vec<Section>,
    /// In order, without those inside lists and quotations.
    pub tables: Vec<Table>,
    /// For Markdown, what a reader sees and where each piece of it is written.
    visible: Option<Vec<(Range<usize>, CowStr<'a>)>>,
}

/// The text from one heading or place to the next.
pub(super) struct Section {
    /// The headings above it, outermost first, without the title.
    pub headings: Vec<String>,
    /// Where it lies in its file, such as on a page, outermost first. It names no topic.
    pub place: Vec<String>,
    pub body: Range<usize>,
}

/// Where a table is written. Its header ends where its rows start.
pub(super) struct Table {
    pub header: Range<usize>,
    pub rows: Range<usize>,
}

/// A line that says where the text after it lies in its file.
struct Marker {
    place: Vec<String>,
    line: Range<usize>,
}

struct Heading {
    level: HeadingLevel,
    text: String,
    line: Range<usize>,
}

impl<'a> Outline<'a> {
    pub fn new(text: &'a str, title: Option<&str>, format: Format) -> Self {
        let title = title.filter(|title| !text::is_blank(title)).map(str::to_owned);
        let mut outline =
            Self { text, title, sections: Vec::new(), tables: Vec::new(), visible: None };
        let mut markers = Vec::new();
        let headings = match format {
            Format::Markdown => outline.parse_markdown(&mut markers),
            Format::Plain if outline.title.is_none() => title_line(text).into_iter().collect(),
            Format::Plain => Vec::new(),
        };
        // Several top-level headings are chapters, and none of them speaks for the rest.
        if let [first, rest @ ..] = headings.as_slice()
            && outline.title.is_none()
            && markers.first().is_none_or(|marker| first.line.start < marker.line.start)
            && rest.iter().all(|other| other.level > first.level)
            && (first.level == HeadingLevel::H1 || text::is_blank(&text[..first.line.start]))
        {
            outline.title = Some(first.text.clone());
        }
        let (mut start, mut place) = (0, Vec::new());
        for marker in markers {
            outline.divide(start..marker.line.start, &place, &headings);
            (start, place) = (marker.line.end, marker.place);
        }
        outline.divide(start..text.len(), &place, &headings);
        if outline.sections.is_empty() {
            outline.sections.push(Section { headings: Vec::new(), place, body: 0..text.len() });
        }
        outline
    }

    /// The words in `span`, without markup, link targets and code blocks.
    pub fn prose(&self, span: &Range<usize>) -> Cow<'a, str> {
        let Some(visible) = &self.visible else { return self.text[span.clone()].into() };
        let first = visible.partition_point(|(at, _)| at.end <= span.start);
        let pieces = visible[first..].iter().take_while(|(at, _)| at.start < span.end);
        let shown = pieces.map(|(at, piece)| {
            let inside = at.start.max(span.start)..at.end.min(span.end);
            // Of a piece that the span cuts, only the part inside it is taken, as it is written.
            if inside == *at { piece } else { self.text.get(inside).unwrap_or_default() }
        });
        shown.collect::<String>().into()
    }

    /// Notes what is visible, tables, markers and any title in the front matter, and returns the
    /// headings.
    fn parse_markdown(&mut self, markers: &mut Vec<Marker>) -> Vec<Heading> {
        let options = Options::ENABLE_TABLES
            | Options::ENABLE_STRIKETHROUGH
            | Options::ENABLE_TASKLISTS
            | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        let (mut headings, mut visible) = (Vec::new(), Vec::new());
        let mut open: Vec<TagEnd> = Vec::new();
        let mut heading_start = 0;
        for (event, at) in Parser::new_ext(self.text, options).into_offset_iter() {
            let end = at.end..at.end;
            match event {
                Event::Start(tag) => {
                    match tag {
                        Tag::Heading { .. } => heading_start = visible.len(),
                        Tag::List(_) => visible.push((at.start..at.start, "\n\n".into())),
                        Tag::Table(_) if open.is_empty() => self.tables.push(table(self.text, at)),
                        Tag::HtmlBlock if open.is_empty() => markers.extend(marker(self.text, at)),
                        _ => {}
                    }
                    open.push(tag.to_end());
                }
                Event::End(tag) => {
                    open.pop();
                    if let (TagEnd::Heading(level), []) = (tag, open.as_slice()) {
                        let text = visible[heading_start..]
                            .iter()
                            .map(|(_, piece): &(_, CowStr<'_>)| &**piece);
                        headings.push(Heading { level, text: text.collect(), line: at });
                    }
                    match tag {
                        TagEnd::TableCell => visible.push((end, " | ".into())),
                        TagEnd::Paragraph
                        | TagEnd::Heading(_)
                        | TagEnd::Item
                        | TagEnd::TableHead
                        | TagEnd::TableRow => {
                            visible.push((end, "\n\n".into()));
                        }
                        _ => {}
                    }
                }
                Event::Text(piece) | Event::Code(piece) => match open.last() {
                    Some(TagEnd::CodeBlock) => {}
                    Some(TagEnd::MetadataBlock(_)) if at.start <= "---\n".len() => {
                        self.title = self.title.take().or_else(|| front_matter_title(&piece));
                    }
                    _ => visible.push((at, piece)),
                },
                Event::SoftBreak | Event::HardBreak => visible.push((at, "\n".into())),
                Event::InlineHtml(_) => visible.push((at, " ".into())),
                _ => {}
            }
        }
        self.visible = Some(visible);
        headings
    }

    /// Adds the sections of `span`, which lies in one `place`.
    fn divide(&mut self, span: Range<usize>, place: &[String], headings: &[Heading]) {
        let [first, end] = [span.start, span.end]
            .map(|at| headings.partition_point(|heading| heading.line.start < at));
        // A heading too long for a chunk's path stays in the text, where none of it is lost.
        let is_short = |heading: &&Heading| heading.text.chars().count() <= MAX_LEVEL_CHARS;
        let mut headings = headings[first..end].iter().filter(is_short).peekable();
        let mut above: Vec<&Heading> = Vec::new();
        loop {
            let next = headings.peek().copied();
            let end = next.map_or(span.end, |next| next.line.start);
            let mut body = above.last().map_or(span.start, |own| own.line.end)..end;
            // A heading with nothing at all under it is its own text.
            if let Some(own) = above.last()
                && text::is_blank(&self.text[body.clone()])
                && next.is_none_or(|next| next.level <= own.level)
            {
                body.start = own.line.start;
            }
            if !text::is_blank(&self.text[body.clone()]) {
                let texts = above.iter().map(|heading| heading.text.clone());
                let headings = texts.filter(|text| Some(text) != self.title.as_ref()).collect();
                self.sections.push(Section { headings, place: place.to_vec(), body });
            }
            let Some(next) = headings.next() else { return };
            above.retain(|outer| outer.level < next.level);
            above.push(next);
        }
    }
}

/// A table's first two lines are its header and the rule under it.
fn table(text: &str, at: Range<usize>) -> Table {
    let header_bytes: usize = text[at.clone()].split_inclusive('\n').take(2).map(str::len).sum();
    Table { header: at.start..at.start + header_bytes, rows: at.start + header_bytes..at.end }
}

fn marker(text: &str, line: Range<usize>) -> Option<Marker> {
    let place = text[line.clone()].trim().strip_prefix("<!-- ")?.strip_suffix(" -->")?;
    let (kind, name) = place.split_once(' ')?;
    let is_place = match kind {
        "page" | "slide" => name.bytes().all(|byte| byte.is_ascii_digit()),
        "sheet" | "attachment" | "file" | "part" => !name.contains('\n') && !name.contains("-->"),
        _ => false,
    };
    is_place.then(|| Marker { place: place.split(" → ").map(str::to_owned).collect(), line })
}

/// A plain text's first line, if it stands apart and is not a sentence.
fn title_line(text: &str) -> Option<Heading> {
    let (line, rest) = text.trim_start().split_once('\n')?;
    let (underline, body) = rest.split_once('\n')?;
    let line = line.trim_end();
    let is_title = line.chars().count() <= MAX_LEVEL_CHARS
        && line.ends_with(|c: char| c.is_alphanumeric() || c == ')')
        && underline.trim().chars().all(|c| c == '=' || c == '-')
        && !text::is_blank(body);
    let span = 0..text.len() - body.len();
    is_title.then(|| Heading { level: HeadingLevel::H1, text: line.to_owned(), line: span })
}

fn front_matter_title(front_matter: &str) -> Option<String> {
    let title = front_matter.lines().find_map(|line| line.strip_prefix("title:"))?;
    let title = title.trim().trim_matches(['"', '\'']);
    title.contains(char::is_alphanumeric).then(|| title.to_owned())
}
