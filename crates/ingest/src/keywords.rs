//! A question's keywords, with no LLM.

use indexmap::IndexSet;

use crate::language::{Kind, Usage, find_mentions, sentences};

/// As many as LightRAG's API takes at each level.
const MAX_KEYWORDS: usize = 64;

/// What a query searches the graph for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Keywords {
    /// Names and key phrases, which find entities.
    pub low_level: Vec<String>,
    /// Themes, which find relations.
    pub high_level: Vec<String>,
}

/// Finds the names, key phrases and themes of `question`. Unless it is blank, neither list is
/// empty: a level with nothing of its own borrows the other, or the question itself.
pub fn keywords(question: &str) -> Keywords {
    let sentences = sentences(question);
    let usage = Usage::of(&sentences);
    let (mut mentioned, mut themes) = (Vec::new(), Vec::new());
    for sentence in &sentences {
        let mentions = find_mentions(&sentence.words, &usage, None);
        let mut is_theme = vec![true; sentence.words.len()];
        for name in mentions.iter().filter(|mention| mention.kind != Kind::Concept) {
            is_theme[name.words.clone()].fill(false);
        }
        let words = sentence.words.iter().zip(is_theme);
        let words = words.filter(|(word, is_theme)| *is_theme && word.has_meaning());
        themes.extend(words.map(|(word, _)| word.folded.to_string()));
        mentioned.extend(mentions);
    }
    mentioned.sort_by_key(|mention| mention.kind == Kind::Concept);

    let mut low_level = distinct(mentioned.into_iter().map(|mention| mention.name));
    let mut high_level = distinct(themes);
    if low_level.is_empty() {
        low_level.clone_from(&high_level);
    }
    if low_level.is_empty() && !question.trim().is_empty() {
        low_level.push(question.trim().to_owned());
    }
    if high_level.is_empty() {
        high_level.clone_from(&low_level);
    }
    Keywords { low_level, high_level }
}

/// Whether `question` leans on an earlier one: it names nothing, and has a pronoun or goes on from
/// what was said.
pub fn is_follow_up(question: &str) -> bool {
    const POINTERS: [&str; 18] = [
        "he", "she", "it", "they", "him", "her", "them", "his", "its", "their", "this", "these",
        "those", "there", "then", "他", "她", "它",
    ];
    let sentences = sentences(question);
    let usage = Usage::of(&sentences);
    let mut mentions = sentences.iter().flat_map(|it| find_mentions(&it.words, &usage, None));
    let words = Vec::from_iter(sentences.iter().flat_map(|it| &it.words).map(|it| &*it.folded));
    let is_personal = words.iter().take(4).any(|word| POINTERS[..2].contains(word));
    let points_back = words.iter().any(|word| POINTERS.contains(word))
        || words.len() <= 2
        || words.contains(&"that") && words.len() <= 6;
    matches!(words[..], ["and", ..] | ["what" | "how", "about", ..])
        || is_personal
        || points_back && mentions.all(|mention| mention.kind == Kind::Concept)
}

fn distinct(keywords: impl IntoIterator<Item = String>) -> Vec<String> {
    keywords.into_iter().collect::<IndexSet<_>>().into_iter().take(MAX_KEYWORDS).collect()
}
