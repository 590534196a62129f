//! Follows a person from their full name to a later "Moss" or "Dr Moss".

use rustc_hash::FxHashMap;

use crate::language::{Class, Kind, Mention, Sentence};

/// A title with one of these, or with a pseudonym, is about someone and is not their name.
const PHRASE_WORDS: [&str; 9] = ["to", "for", "on", "by", "in", "and", "From", "With", "About"];

/// The full names met so far, by the single word that may stand for each. A word that two names
/// share, or that was a name by itself first, stands for nothing else.
#[derive(Default)]
pub(super) struct Surnames(FxHashMap<String, Option<(String, Kind)>>);

impl Surnames {
    /// A first word is more often a maker or a town, so it counts only for a known person.
    pub fn introduce(&mut self, full: &Mention, is_person: bool) {
        let words: Vec<&str> = full.name.split(' ').collect();
        let (first, last) = (words[0], words[words.len() - 1]);
        let is_proper =
            |word: &&str| word.starts_with(char::is_uppercase) && Class::is_unlisted(word);
        let is_phrase = words.iter().any(|word| PHRASE_WORDS.contains(word) || word.contains('_'));
        if !matches!(full.kind, Kind::Name | Kind::Person) || !is_proper(&first) || is_phrase {
            return;
        }
        let surname =
            (words.len() <= 3 && is_proper(&last) && !words.contains(&"of")).then_some(last);
        for short in surname.into_iter().chain(is_person.then_some(first)) {
            let bearer = || (words.len() > 1).then(|| (full.name.clone(), full.kind));
            let known = self.0.entry(short.to_owned()).or_insert_with(bearer);
            // "Ada Mary Moss" is still "Ada Moss".
            known.take_if(|(name, _)| {
                words.len() > 1 && !(name.starts_with(first) && name.ends_with(last))
            });
        }
    }

    /// Makes a lone surname a mention of its bearer, and remembers any other name.
    pub fn resolve(&mut self, mention: &mut Mention, sentence: &Sentence<'_>) {
        let before = mention.words.start.checked_sub(1).map(|before| sentence.words[before].class);
        let may_be_person =
            matches!(mention.kind, Kind::Name | Kind::Person) && before != Some(Class::Determiner);
        match self.0.get(&mention.name) {
            Some(Some((name, kind))) if may_be_person => {
                mention.name.clone_from(name);
                mention.kind = mention.kind.max(*kind);
            }
            _ => self.introduce(mention, mention.kind == Kind::Person),
        }
    }
}
