//! What a sentence mentions, and the one name that each mention goes by.

use std::ops::Range;

use veilrag_models::{NameKind, Tag};

use super::lexicon::{Class, classify, joins_names};
use super::names::{Usage, name_end};
use super::phrases::{chinese_name_end, key_phrases};
use super::words::{MAX_WORD_BYTES, Word, pseudonym_kind, tidy, words};

/// A longer run of capitalised words is a headline or a list.
const MAX_NAME_WORDS: usize = 10;
/// A longer title is a sentence. With the bound on words, this also bounds a name.
const MAX_TITLE_WORDS: usize = 24;

/// Words of a sentence that stand for an entity.
#[derive(Clone, Debug)]
pub(crate) struct Mention {
    /// Empty for a subject that the sentence leaves to a pronoun or a heading.
    pub words: Range<usize>,
    pub name: String,
    pub kind: Kind,
}

/// An entity's type. Later ones say more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Concept,
    Name,
    Code,
    Location,
    Organization,
    Person,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Concept => "concept",
            Self::Name => "name",
            Self::Code => "code",
            Self::Location => "location",
            Self::Organization => "organization",
            Self::Person => "person",
        }
    }
}

/// A title that names an entity, however it is capitalised.
pub(crate) struct Title<'a> {
    words: Vec<Word<'a>>,
    /// With no words, ready to be a sentence's implied subject.
    pub mention: Mention,
}

impl<'a> Title<'a> {
    /// `None` for a title that names nothing, such as "Introduction".
    pub fn new(title: &'a str) -> Option<Self> {
        // Other documents say "Mercury", not "Mercury (planet)".
        let qualified = title.trim_end().strip_suffix(')').and_then(|title| title.rsplit_once('('));
        let bare = qualified.map(|(bare, _)| bare).filter(|bare| !bare.trim().is_empty());
        let mut words = words(bare.unwrap_or(title));
        let is_word = |word: &Word<'_>| word.class != Class::Mark;
        words.truncate(words.iter().rposition(is_word)? + 1);
        words.drain(..words.iter().position(is_word)?);
        let is_generic = matches!(words.as_slice(), [word] if word.class == Class::Generic);
        if is_generic
            || words.len() > MAX_TITLE_WORDS
            || words.iter().any(|word| word.text.len() > MAX_WORD_BYTES)
        {
            return None;
        }
        let (name, kind) = canonical(&words);
        Some(Self { words, mention: Mention { words: 0..0, name, kind } })
    }

    /// Whether `mention`, which opens the document, is a longer or shorter form of the title.
    pub fn is_paraphrased(&self, mention: &Mention, words: &[Word<'_>]) -> bool {
        let (ours, theirs) = (self.mention.name.as_str(), mention.name.as_str());
        let same_first = ours.split(' ').next() == theirs.split(' ').next();
        let same_last = ours.rsplit(' ').next() == theirs.rsplit(' ').next();
        let has_dates = words.get(mention.words.end).is_some_and(|next| next.text == "(");
        let epithet = ours.strip_prefix(theirs).unwrap_or_default();
        let lacks_epithet = [" of ", " the ", ", "].iter().any(|link| epithet.starts_with(link));
        mention.words.start == 0
            && ((same_first && same_last)
                || ((same_first || same_last) && has_dates)
                || lacks_epithet)
    }

    fn is_at(&self, words: &[Word<'_>], at: usize) -> bool {
        let same = |(ours, theirs): (&Word<'_>, &Word<'_>)| ours.folded == theirs.folded;
        words.len() - at >= self.words.len() && self.words.iter().zip(&words[at..]).all(same)
    }
}

/// Lets the rules take tagged words for names, with or without capitals.
pub(crate) fn note_tags<'a: 'b, 'b>(words: impl Iterator<Item = &'b mut Word<'a>>, tags: &[Tag]) {
    for word in words.filter(|word| word.has_meaning() && !word.is_east_asian()) {
        let next = tags.get(tags.partition_point(|tag| tag.span.end <= word.start));
        word.tagged = next.filter(|tag| tag.span.start < word.end()).map(|tag| match tag.kind {
            NameKind::Person => Kind::Person,
            NameKind::Organization => Kind::Organization,
            NameKind::Location => Kind::Location,
            NameKind::Other => Kind::Name,
        });
        word.is_capitalised |= word.tagged.is_some();
    }
}

/// The names and key phrases of one sentence, in order and never overlapping.
pub(crate) fn find_mentions(
    words: &[Word<'_>],
    usage: &Usage<'_>,
    title: Option<&Title<'_>>,
) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let phrases = |gap| key_phrases(words, gap).into_iter().map(|phrase| key_phrase(words, phrase));
    let (mut gap_start, mut at) = (0, 0);
    while at < words.len() {
        let name_end = name_end(words, at, usage);
        let title = title.filter(|title| {
            title.is_at(words, at) && name_end.is_none_or(|end| end <= at + title.words.len())
        });
        let (end, mention) = match (title, name_end) {
            (Some(title), _) => {
                let end = at + title.words.len();
                let kind = tagged_kind(&words[at..end]).unwrap_or(title.mention.kind);
                (end, Some(Mention { words: at..end, kind, ..title.mention.clone() }))
            }
            (None, Some(end)) => (end, name(words, at..end)),
            (None, None) => {
                at += 1;
                continue;
            }
        };
        mentions.extend(phrases(gap_start..at).chain(mention));
        (gap_start, at) = (end, end);
    }
    mentions.extend(phrases(gap_start..words.len()));
    mentions
}

fn name(words: &[Word<'_>], span: Range<usize>) -> Option<Mention> {
    let named = &words[span.clone()];
    let is_specific = |word: &Word<'_>| {
        let is_nationality =
            word.folded.split('-').any(|part| classify(part) == Class::Nationality);
        matches!(word.class, Class::Content | Class::Code | Class::Verb)
            && word.folded.len() > 1
            && !is_nationality
    };
    let is_compound =
        named.len() > 1 && named.iter().any(|word| word.is_nominal() && word.has_meaning());
    if named.len() > MAX_NAME_WORDS || !(is_compound || named.iter().any(is_specific)) {
        return None;
    }
    let (name, kind) = canonical(named);
    let is_located = span.start > 0 && ["in", "near"].contains(&words[span.start - 1].text);
    let kind =
        if kind == Kind::Name && is_located && named.len() <= 2 { Kind::Location } else { kind };
    Some(Mention { words: span, name, kind: tagged_kind(named).unwrap_or(kind) })
}

/// The head of a name decides: "Otto of Saxony" is a person, and "Leeds Castle" a place.
fn tagged_kind(words: &[Word<'_>]) -> Option<Kind> {
    let head = words.split(|word| word.folded == "of").next()?;
    head.iter().rev().find_map(|word| word.tagged).filter(|&kind| kind != Kind::Name)
}

fn key_phrase(words: &[Word<'_>], span: Range<usize>) -> Mention {
    let (name, kind) = canonical(&words[span.clone()]);
    let is_addressed = words.get(span.end).is_some_and(|next| next.class == Class::Honorific);
    let kind = match kind {
        _ if !words[span.start].is_east_asian() => Kind::Concept,
        _ if is_addressed || chinese_name_end(&words[..span.end], span.start) == Some(span.end) => {
            Kind::Person
        }
        Kind::Organization | Kind::Location if span.len() > 1 => kind,
        _ => Kind::Concept,
    };
    Mention { words: span, name, kind }
}

/// The name and type that these words have wherever they occur. It looks at nothing else, so
/// documents that are extracted apart agree.
fn canonical(mut words: &[Word<'_>]) -> (String, Kind) {
    let mut kind = kind_of(words);
    while let [first, rest @ ..] = words
        && let Some(next) = rest.first()
    {
        let is_address = kind != Kind::Organization
            && kind != Kind::Location
            && next.class == Class::Content
            && (first.class == Class::Honorific || (first.class == Class::Role && rest.len() > 1));
        if is_address && first.is_capitalised {
            kind = Kind::Person;
        } else if !["the", "a", "an"].contains(&&*first.folded) || first.text.ends_with('.') {
            break;
        }
        words = rest;
    }
    let is_shouted = words.iter().filter(|word| word.is_nominal() && word.text.len() > 3).count()
        > 1
        && words.iter().all(|word| !word.text.contains(char::is_lowercase));
    let mut name = String::new();
    for (at, word) in words.iter().enumerate() {
        if at > 0 && words[at - 1].end() < word.start {
            name.push(' ');
        }
        name.push_str(&spelling(word, at > 0 && at + 1 < words.len(), is_shouted));
    }
    (name, kind)
}

fn kind_of(words: &[Word<'_>]) -> Kind {
    // The head of "University of Leeds" comes before its "of".
    let head = words.split(|word| word.folded == "of").next().and_then(<[_]>::last);
    match head.map(|head| head.class) {
        Some(Class::Code) if words.len() == 1 => match pseudonym_kind(&words[0].folded) {
            Some("person") => Kind::Person,
            Some("org") => Kind::Organization,
            Some("place" | "address") => Kind::Location,
            _ => Kind::Code,
        },
        Some(Class::Institution) => Kind::Organization,
        Some(Class::Landmark) => Kind::Location,
        _ => Kind::Name,
    }
}

/// Title case, except that acronyms, codes and names such as `iPhone` keep their capitals.
fn spelling(word: &Word<'_>, is_inner: bool, is_shouted: bool) -> String {
    const MAX_ACRONYM_LETTERS: usize = 6;
    let written = match word.class {
        Class::Code if word.text.contains('_') => return tidy(word.text),
        Class::Code => return word.folded.to_uppercase(),
        Class::Mark | Class::Number | Class::Possessive => return word.folded.to_string(),
        _ => tidy(word.text).replace('.', ""),
    };
    let is_minor =
        matches!(word.class, Class::Determiner | Class::Function) && word.folded.len() <= 3;
    if is_inner && written.len() > 1 && (is_minor || joins_names(&word.folded)) {
        return written.to_lowercase();
    }
    let is_capitals = !written.contains(char::is_lowercase);
    let is_loud = is_capitals && (is_shouted || written.chars().count() > MAX_ACRONYM_LETTERS);
    if word.is_capitalised && !is_loud && written.contains(char::is_uppercase) {
        return written;
    }
    let mut letters = written.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).collect::<String>()
        + &letters.as_str().to_lowercase()
}
