//! Reads a document's chunks in the light of their neighbours: what each sentence mentions, and
//! whom its pronouns stand for.

use rayon::prelude::*;
use veilrag_models::Tagger;

use super::Window;
use super::chunks::Cut;
use super::findings::{self, Finding};
use super::outline::Outline;
use super::selection::Selector;
use super::surnames::Surnames;
use crate::Error;
use crate::language::{
    Class, Kind, Mention, Sentence, Title, Usage, find_mentions, note_tags, sentences,
};

/// Chunks are read in stretches of this many, so that a long document is read in parallel and in
/// bounded memory.
const STRETCH_CHUNKS: usize = 64;
const LEAST_CHANCE: f32 = 0.5;
const PERSONAL_PRONOUNS: [&str; 10] =
    ["he", "she", "his", "her", "他", "她", "彼", "彼女", "그", "그녀"];
const OTHER_PRONOUNS: [&str; 3] = ["it", "its", "它"];

/// A chunk's sentences and what they mention.
pub(super) struct Passage<'a> {
    pub prose: &'a str,
    pub statements: Vec<Statement<'a>>,
    /// Whether its first sentence is the document's first, which is taken to define the title.
    pub is_opening: bool,
}

/// A sentence and its mentions, the first of which is taken for its subject.
pub(super) struct Statement<'a> {
    pub sentence: &'a Sentence<'a>,
    pub mentions: Vec<Mention>,
}

impl Passage<'_> {
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.statements.iter().flat_map(|statement| &statement.mentions)
    }
}

/// What each of `cuts` says.
pub(super) fn read(
    outline: &Outline<'_>,
    cuts: &[Cut],
    window: Window<'_>,
    tagger: Option<&dyn Tagger>,
) -> Result<Vec<Vec<Finding>>, Error> {
    let title = outline.title.as_deref().and_then(Title::new);
    let stretches = cuts.par_chunks(STRETCH_CHUNKS).enumerate();
    let read =
        |(index, cuts)| read_stretch(outline, title.as_ref(), cuts, index == 0, (window, tagger));
    Ok(stretches.map(read).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn read_stretch(
    outline: &Outline<'_>,
    title: Option<&Title<'_>>,
    cuts: &[Cut],
    is_first: bool,
    (window, tagger): (Window<'_>, Option<&dyn Tagger>),
) -> Result<Vec<Vec<Finding>>, Error> {
    let prose: Vec<_> = cuts.iter().map(|cut| outline.prose(&cut.span)).collect();
    let has_words =
        |sentence: &Sentence<'_>| sentence.words.iter().any(|word| word.class != Class::Mark);
    let read = prose.par_iter().map(|prose| {
        let mut sentences: Vec<_> = sentences(prose).into_iter().filter(has_words).collect();
        let tags = tagger.map(|tagger| tagger.tag(prose, LEAST_CHANCE)).transpose()?;
        note_tags(sentences.iter_mut().flat_map(|it| &mut it.words), &tags.unwrap_or_default());
        Ok(sentences)
    });
    let sentences: Vec<Vec<_>> = read.collect::<Result<_, Error>>()?;
    let mut reader = Reader {
        title,
        usage: Usage::of(sentences.iter().flatten()),
        surnames: Surnames::default(),
        is_opening: is_first,
        is_title_in_mind: is_first,
    };
    if let Some(title) = title {
        let is_biography =
            sentences[0].iter().any(|sentence| opens_with(sentence, &PERSONAL_PRONOUNS));
        reader.surnames.introduce(&title.mention, is_biography);
    }
    let read = |(index, cut): (usize, &Cut)| {
        let heading = outline.sections[cut.section].headings.last();
        let opens_section = index == 0 || cuts[index - 1].section != cut.section;
        reader.passage(&prose[index], &sentences[index], heading, opens_section)
    };
    let passages: Vec<_> = cuts.iter().enumerate().map(read).collect();

    let title = title.map(|title| &title.mention);
    let mut selector = Selector::new(&passages, title, window);
    let describe = |passage| findings::describe(passage, &selector.select(passage), title);
    Ok(passages.iter().map(describe).collect())
}

/// What a reader carries from one chunk to the next.
struct Reader<'a> {
    title: Option<&'a Title<'a>>,
    usage: Usage<'a>,
    surnames: Surnames,
    /// Whether the document's first sentence is still to come.
    is_opening: bool,
    /// Whether the last chunk was about the title. A biography's pronouns are, and a novel's not.
    is_title_in_mind: bool,
}

impl<'a> Reader<'a> {
    fn passage(
        &mut self,
        prose: &'a str,
        sentences: &'a [Sentence<'a>],
        heading: Option<&String>,
        opens_section: bool,
    ) -> Passage<'a> {
        let title = self.title.map(|title| &title.mention);
        let topic = heading.and_then(|heading| self.topic(heading));
        let is_opening = self.is_opening && !sentences.is_empty();
        let mut names_title = false;
        let mut statements: Vec<Statement<'a>> = Vec::new();
        for sentence in sentences {
            let mut statement = self.statement(sentence);
            names_title |= title.is_some_and(|title| statement.has(title));
            let implied = match statements.last() {
                None if opens_section => topic.as_ref(),
                last if opens_with(sentence, &PERSONAL_PRONOUNS)
                    || opens_with(sentence, &OTHER_PRONOUNS) =>
                {
                    let in_mind = title.filter(|_| self.is_title_in_mind || names_title);
                    last.and_then(Statement::named_subject).or(topic.as_ref()).or(in_mind)
                }
                _ => None,
            };
            statement.imply(implied);
            if std::mem::take(&mut self.is_opening) {
                statement.imply(title);
            }
            statements.push(statement);
        }
        self.is_title_in_mind = names_title || is_opening || self.is_opening;
        Passage { prose, statements, is_opening }
    }

    fn statement(&mut self, sentence: &'a Sentence<'a>) -> Statement<'a> {
        let mut mentions = find_mentions(&sentence.words, &self.usage, self.title);
        if let (Some(title), Some(first), true) =
            (self.title, mentions.first_mut(), self.is_opening)
            && title.is_paraphrased(first, &sentence.words)
        {
            *first = Mention { words: first.words.clone(), ..title.mention.clone() };
        }
        for mention in &mut mentions {
            self.surnames.resolve(mention, sentence);
        }
        Statement { sentence, mentions }
    }

    /// What a section's heading names. One plain word, such as "History", names nothing.
    fn topic(&mut self, heading: &str) -> Option<Mention> {
        let sentences = sentences(heading);
        let mentions = find_mentions(&sentences.first()?.words, &self.usage, self.title);
        let topic =
            mentions.into_iter().find(|found| found.kind > Kind::Name || found.words.len() > 1)?;
        self.surnames.introduce(&topic, topic.kind == Kind::Person);
        Some(topic)
    }
}

impl Statement<'_> {
    fn has(&self, entity: &Mention) -> bool {
        self.mentions.iter().any(|mention| mention.name == entity.name)
    }

    /// Gives the sentence a subject that it does not spell out.
    fn imply(&mut self, subject: Option<&Mention>) {
        if let Some(subject) = subject.filter(|subject| !self.has(subject)) {
            self.mentions.insert(0, Mention { words: 0..0, ..subject.clone() });
        }
    }

    /// The name that the sentence begins with, which the next one's pronoun most likely means.
    fn named_subject(&self) -> Option<&Mention> {
        let subject = self.mentions.first().filter(|subject| subject.kind != Kind::Concept)?;
        let before = &self.sentence.words[..subject.words.start];
        before
            .iter()
            .all(|word| matches!(word.class, Class::Determiner | Class::Mark))
            .then_some(subject)
    }
}

/// The pronoun may follow a short phrase, as in "In 1911, she moved".
fn opens_with(sentence: &Sentence<'_>, pronouns: &[&str]) -> bool {
    let mut opening = sentence.words.iter().take(8).take_while(|word| word.class != Class::Verb);
    opening.any(|word| pronouns.contains(&&*word.folded))
}
