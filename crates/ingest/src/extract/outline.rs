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
    /// For Markdown, what a reader sees and where each piece of it is written.
    visible: Option<Vec<(Range<usize>, CowStr<'a>)>>,
}

/// The text from one heading to the next.
pub(super) struct Section {
    /// The headings above it, outermost first, without the title.
    pub headings: Vec<String>,
    pub body: Range<usize>,
}

struct Heading {
    level: HeadingLevel,
    text: String,
    line: Range<usize>,
}

impl<'a> Outline<'a> {
    pub fn new(text: &'a str, title: Option<&str>, format: Format) -> Self {
        let title = title.filter(|title| !text::is_blank(title)).map(str::to_owned);
        let mut outline = Self { text, title, sections: Vec::new(), visible: None };
        let headings = match format {
            Format::Markdown => outline.parse_markdown(),
            Format::Plain if outline.title.is_none() => title_line(text).into_iter().collect(),
            Format::Plain => Vec::new(),
        };
        // Several top-level headings are chapters, and none of them speaks for the rest.
        if let [first, rest @ ..] = headings.as_slice()
            && outline.title.is_none()
            && rest.iter().all(|other| other.level > first.level)
            && (first.level == HeadingLevel::H1 || text::is_blank(&text[..first.line.start]))
        {
            outline.title = Some(first.text.clone());
        }
        outline.divide(&headings);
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

    /// Notes what is visible and any title in the front matter, and returns the headings.
    fn parse_markdown(&mut self) -> Vec<Heading> {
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

    fn divide(&mut self, headings: &[Heading]) {
        // A heading too long for a chunk's path stays in the text, where none of it is lost.
        let is_short = |heading: &&Heading| heading.text.chars().count() <= MAX_LEVEL_CHARS;
        let mut headings = headings.iter().filter(is_short).peekable();
        let mut above: Vec<&Heading> = Vec::new();
        loop {
            let next = headings.peek().copied();
            let end = next.map_or(self.text.len(), |next| next.line.start);
            let mut body = above.last().map_or(0, |own| own.line.end)..end;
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
                self.sections.push(Section { headings, body });
            }
            let Some(next) = headings.next() else { return };
            above.retain(|outer| outer.level < next.level);
            above.push(next);
        }
    }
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
