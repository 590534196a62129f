//! Reads a document's chunks in the light of their neighbours: what each sentence mentions, and
//! whom its pronouns and surnames stand for.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::chunks::Cut;
use super::outline::Outline;
use super::records::{self, Finding, Passage, Statement};
use crate::language::{Class, Kind, Mention, Sentence, Title, Usage, find_mentions, sentences};

/// Chunks are read in stretches of this many, so that a long document is read in parallel and in
/// bounded memory.
const STRETCH_CHUNKS: usize = 64;

/// What each of `cuts` says.
pub(super) fn read(outline: &Outline<'_>, cuts: &[Cut]) -> Vec<Vec<Finding>> {
    let title = outline.title.as_deref().and_then(Title::new);
    let stretches = cuts.par_chunks(STRETCH_CHUNKS).enumerate();
    stretches
        .flat_map_iter(|(index, cuts)| read_stretch(outline, title.as_ref(), cuts, index == 0))
        .collect()
}

fn read_stretch(
    outline: &Outline<'_>,
    title: Option<&Title<'_>>,
    cuts: &[Cut],
    mut is_opening: bool,
) -> Vec<Vec<Finding>> {
    let prose: Vec<_> = cuts.iter().map(|cut| outline.prose(&cut.span)).collect();
    let has_words =
        |sentence: &Sentence<'_>| sentence.words.iter().any(|word| word.class != Class::Mark);
    let sentences: Vec<Vec<_>> = prose
        .iter()
        .map(|prose| sentences(prose).into_iter().filter(has_words).collect())
        .collect();
    let usage = Usage::of(sentences.iter().flatten());
    let subject = title.map(|title| &title.mention);

    let mut surnames = Surnames::default();
    subject.inspect(|title| surnames.introduce(title, true));
    let mut passages = Vec::new();
    for (index, (prose, sentences)) in prose.iter().zip(&sentences).enumerate() {
        let heading = outline.sections[cuts[index].section].headings.last();
        let topic = heading.and_then(|heading| topic(heading, &usage, title));
        topic.as_ref().inspect(|topic| surnames.introduce(topic, false));
        let opens_section = index == 0 || cuts[index - 1].section != cuts[index].section;

        let mut statements: Vec<Statement<'_>> = Vec::new();
        for sentence in sentences {
            let mut mentions = find_mentions(&sentence.words, &usage, title);
            for mention in &mut mentions {
                surnames.resolve(mention, sentence);
            }
            let is_first = statements.is_empty();
            let mut imply = |subject: &Mention| {
                if mentions.iter().all(|mention| mention.name != subject.name) {
                    mentions.insert(0, Mention { words: 0..0, ..subject.clone() });
                }
            };
            if is_first && opens_section {
                topic.as_ref().inspect(|topic| imply(topic));
            } else if opens_with_pronoun(sentence) {
                let last_subject = statements.last().and_then(|last| last.mentions.first());
                let antecedent =
                    last_subject.filter(|last| last.kind == Kind::Person || subject.is_none());
                antecedent.or(topic.as_ref()).or(subject).inspect(|subject| imply(subject));
            }
            if is_first && is_opening {
                subject.inspect(|title| imply(title));
            }
            statements.push(Statement { sentence, mentions });
        }
        let defines_title = is_opening && !statements.is_empty();
        is_opening &= !defines_title;
        passages.push(Passage { prose, statements, defines_title });
    }

    let mut counts = FxHashMap::<&str, usize>::default();
    for mention in passages.iter().flat_map(Passage::mentions) {
        *counts.entry(&mention.name).or_default() += 1;
    }
    let mut linked = FxHashSet::default();
    passages.iter().map(|passage| records::find(passage, subject, &counts, &mut linked)).collect()
}

/// The name that a section's heading gives, if it gives one.
fn topic(heading: &str, usage: &Usage<'_>, title: Option<&Title<'_>>) -> Option<Mention> {
    let sentences = sentences(heading);
    let mentions =
        sentences.iter().flat_map(|sentence| find_mentions(&sentence.words, usage, title));
    mentions.into_iter().find(|mention| mention.kind > Kind::Name || mention.words.len() > 1)
}

fn opens_with_pronoun(sentence: &Sentence<'_>) -> bool {
    let pronouns =
        ["he", "she", "his", "her", "it", "its", "他", "她", "它", "彼", "彼女", "그", "그녀"];
    // It may follow a short phrase, as in "In 1911, she moved".
    let mut opening = sentence.words.iter().take(6).take_while(|word| word.class != Class::Verb);
    opening.any(|word| pronouns.contains(&&*word.folded))
}

/// The full names met so far, by the single word that may stand for each. A word that two
/// names share stands for neither.
#[derive(Default)]
struct Surnames(FxHashMap<String, Option<(String, Kind)>>);

impl Surnames {
    fn introduce(&mut self, mention: &Mention, is_title: bool) {
        let words: Vec<&str> = mention.name.split(' ').collect();
        let is_personal = matches!(mention.kind, Kind::Name | Kind::Person)
            && (2..=3).contains(&words.len())
            && words.iter().all(|word| word.starts_with(char::is_uppercase));
        if !is_personal {
            return;
        }
        // A first word is more often a maker or a town, unless this is known to be a person.
        let forename = (is_title || mention.kind == Kind::Person).then_some(words[0]);
        for short in forename.into_iter().chain(words.last().copied()) {
            let full = || Some((mention.name.clone(), mention.kind));
            let known = self.0.entry(short.to_owned()).or_insert_with(full);
            // "Ada Mary Moss" is still "Ada Moss".
            known.take_if(|(name, _)| {
                !name.starts_with(words[0]) || !name.ends_with(words[words.len() - 1])
            });
        }
    }

    /// Gives a lone surname its bearer's full name, and remembers a full one.
    fn resolve(&mut self, mention: &mut Mention, sentence: &Sentence<'_>) {
        let before = mention.words.start.checked_sub(1).map(|before| sentence.words[before].class);
        let may_be_person =
            matches!(mention.kind, Kind::Name | Kind::Person) && before != Some(Class::Determiner);
        match self.0.get(&mention.name) {
            Some(Some((name, kind))) if may_be_person => {
                mention.name.clone_from(name);
                mention.kind = mention.kind.max(*kind);
            }
            _ => self.introduce(mention, false),
        }
    }
}
