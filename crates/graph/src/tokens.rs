//! Token counts in `o200k_base`, which LightRAG's budgets use whatever the model.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// The tokens in `text`. Spellings of special tokens count as plain text.
///
/// The first call loads the vocabulary.
pub fn count_tokens(text: &str) -> u32 {
    bpe_openai::o200k_base().count(text) as u32
}

/// What one JSON line takes from a budget.
///
/// LightRAG tokenises its lines joined by newlines. A token never spans a newline and the `{`
/// after it, so that total is a sum over the lines, and retrieval needs no text to find it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C, packed)]
pub struct Cost {
    alone: u32,
    /// A newline merges with the punctuation before it, so it may cost nothing, or even save.
    newline: i8,
}

/// Counts the tokens of many lines, and remembers the words that they share.
#[derive(Default)]
pub struct Counter(HashMap<Box<str>, u32>);

impl Counter {
    /// The cost of `line`.
    pub fn cost(&mut self, line: &str) -> Cost {
        // No token reaches from a printed character over the space after it, so words add up.
        let (mut alone, mut start) = (0, 0);
        for (end, pair) in (1..).zip(line.as_bytes().windows(2)) {
            if pair[0].is_ascii_graphic() && pair[1] == b' ' {
                alone += self.count(&line[start..end]);
                start = end;
            }
        }
        let last = &line[start..];
        let (bare, ended) = (self.count(last), self.count(&format!("{last}\n")));
        Cost { alone: alone + bare, newline: ended.wrapping_sub(bare) as i8 }
    }

    fn count(&mut self, word: &str) -> u32 {
        const MAX_WORDS: usize = 200_000;
        const MAX_WORD_BYTES: usize = 32;
        if let Some(&count) = self.0.get(word) {
            return count;
        }
        let count = count_tokens(word);
        if word.len() <= MAX_WORD_BYTES && self.0.len() < MAX_WORDS {
            self.0.insert(word.into(), count);
        }
        count
    }
}

impl Cost {
    /// As the last line.
    pub fn alone(self) -> u32 {
        self.alone
    }

    /// With another line after it.
    pub fn joined(self) -> u32 {
        self.alone.saturating_add_signed(self.newline.into())
    }
}

/// No less than the cost of one line that says all that these do.
impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        Self { alone: costs.map(|cost| cost.alone().max(cost.joined())).sum(), newline: 0 }
    }
}

/// How many leading lines stay within `budget`, and their tokens. A first line that is too long
/// is kept, at the price of the whole budget, for the caller to cut.
pub(crate) fn fit(costs: impl IntoIterator<Item = Cost>, budget: u32) -> (usize, u32) {
    let (mut count, mut before, mut total) = (0, 0, 0);
    for cost in costs {
        if before + cost.alone() > budget {
            return if count == 0 && budget > 0 { (1, budget) } else { (count, total) };
        }
        (count, total, before) = (count + 1, before + cost.alone(), before + cost.joined());
    }
    (count, total)
}

/// The length of a long prefix of `text` whose `line` stays within `budget`, or `None` if even
/// the empty prefix is too long.
pub(crate) fn cut(text: &str, budget: u32, line: impl Fn(&str) -> String) -> Option<usize> {
    let fits = |end| count_tokens(&line(&text[..text.floor_char_boundary(end)])) <= budget;
    if !fits(0) {
        return None;
    }
    // Doubling first keeps the work in proportion to the budget, however long the text is.
    let (mut fitting, mut too_long) = (0, 4 * budget as usize);
    while fits(too_long) {
        if too_long >= text.len() {
            return Some(text.len());
        }
        (fitting, too_long) = (too_long, 2 * too_long);
    }
    while too_long - fitting > 1 {
        let middle = fitting.midpoint(too_long);
        if fits(middle) { fitting = middle } else { too_long = middle }
    }
    Some(text.floor_char_boundary(fitting))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::text::json_line;

    fn line(text: &str) -> String {
        json_line(&[("entity", "A"), ("description", text)])
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn costs_add_up_to_the_joined_text(
            texts in prop::collection::vec("([a-zA-Z0-9]{0,6}|[ \n./'\")}é中\u{301}\u{a0}]){0,12}", 1..6),
        ) {
            let lines: Vec<_> = texts.iter().map(|text| line(text)).collect();
            let total = count_tokens(&lines.join("\n"));
            let costs = || lines.iter().map(|line| Counter::default().cost(line));
            prop_assert_eq!(fit(costs(), total), (lines.len(), total));
            prop_assert_eq!(fit(costs(), total - 1).0, (lines.len() - 1).max(1));
        }
    }

    #[test]
    fn a_special_token_is_plain_text() {
        assert_eq!(count_tokens("<|endoftext|>"), 7);
    }

    #[test]
    fn a_cut_keeps_whole_characters_and_nearly_fills_the_budget() {
        let text = "病院 records, ".repeat(50_000);
        let end = cut(&text, 500, line).unwrap();
        assert!((498..=500).contains(&count_tokens(&line(&text[..end]))));
        assert_eq!(cut("short", 500, line), Some(5));
        assert_eq!(cut(&text, 3, line), None);
    }
}
