//! Checks an answer's citations as it streams by.

use std::collections::BTreeSet;

/// Longer brackets are text.
const MAX_CITATION_BYTES: usize = 200;
/// A longer number is a year, as in "[2019] UKSC 5".
const MAX_DIGITS: usize = 3;
const THOUGHT: [&str; 2] = ["<think>", "</think>"];

/// Passes an answer on without its citations of nothing, and without any reasoning before it.
pub struct Citations {
    sources: usize,
    cited: BTreeSet<usize>,
    /// What may yet turn out to be a citation or a thought.
    held: String,
    has_begun: bool,
    is_in_code: bool,
}

impl Citations {
    /// For an answer whose sources are numbered from 1 to `sources`.
    pub fn new(sources: usize) -> Self {
        Self {
            sources,
            cited: BTreeSet::new(),
            held: String::new(),
            has_begun: false,
            is_in_code: false,
        }
    }

    /// Takes the answer's next piece, and returns what can now be shown.
    pub fn pass(&mut self, piece: &str) -> String {
        let mut shown = String::new();
        for letter in piece.chars() {
            if self.has_begun {
                self.step(letter, &mut shown);
            } else {
                self.open(letter, &mut shown);
            }
        }
        shown
    }

    /// What was held back at the answer's end, and the sources that it cited.
    pub fn end(self) -> (String, BTreeSet<usize>) {
        (if self.has_begun { self.held.trim_end().to_owned() } else { String::new() }, self.cited)
    }

    fn open(&mut self, letter: char, shown: &mut String) {
        self.held.push(letter);
        let held = self.held.trim_start();
        if held.starts_with(THOUGHT[0]) && held.ends_with(THOUGHT[1]) {
            self.held.clear();
        } else if !held.starts_with(THOUGHT[0]) && !THOUGHT[0].starts_with(held) {
            self.has_begun = true;
            std::mem::take(&mut self.held).trim_start().chars().for_each(|it| self.step(it, shown));
        }
    }

    /// A space is held too, so that a dropped citation takes the one before it along.
    fn step(&mut self, letter: char, shown: &mut String) {
        self.is_in_code ^= letter == '`';
        let inside = self.held.split_once('[').map(|(_, inside)| inside);
        match (inside, letter) {
            (Some(inside), ']') => {
                let Some(numbers) = numbers_in(inside, self.sources) else {
                    return shown.extend(self.held.drain(..).chain([letter]));
                };
                let listed = Vec::from_iter(numbers.iter().map(usize::to_string));
                if !numbers.is_empty() {
                    let space = if self.held.starts_with(' ') { " " } else { "" };
                    shown.extend([space, "[", &listed.join(", "), "]"]);
                }
                self.cited.extend(numbers);
                self.held.clear();
            }
            (Some(inside), _) if !"[`\n".contains(letter) && inside.len() < MAX_CITATION_BYTES => {
                self.held.push(letter);
            }
            (None, '[') if !self.is_in_code => self.held.push(letter),
            _ => {
                shown.extend(self.held.drain(..));
                let is_held = !self.is_in_code && " [".contains(letter);
                if is_held { self.held.push(letter) } else { shown.push(letter) }
            }
        }
    }
}

/// The real sources in a citation such as `2`, `^2`, `Source 2` or `1, 3-5`. `None` for other text.
fn numbers_in(inside: &str, sources: usize) -> Option<BTreeSet<usize>> {
    let number = |text: &str| {
        let text = text.trim().to_lowercase();
        let words = ["^", "#", "sources", "source", "passage", "file", "reference", "ref"];
        let digits = words.iter().find_map(|word| text.strip_prefix(word)).unwrap_or(&text).trim();
        digits.parse::<usize>().ok().filter(|_| digits.len() <= MAX_DIGITS)
    };
    let mut numbers = BTreeSet::new();
    for item in inside.split([',', ';']) {
        let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
        numbers.extend(number(first)?.max(1)..=number(last)?.min(sources));
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_citations_of_nothing_go_however_the_answer_is_cut() {
        let said = " <think>See [9].</think>\nYes [1][7], no [8]. So [Source 2; 0, 3-900] [[9] [é] \
                    in [2019] UKSC, `a[7]` [sic";
        let shown = "Yes [1], no. So [2, 3] [ [é] in [2019] UKSC, `a[7]` [sic";
        for cut in (0..said.len()).filter(|&at| said.is_char_boundary(at)) {
            let mut citations = Citations::new(3);
            let passed = citations.pass(&said[..cut]) + &citations.pass(&said[cut..]);
            let (rest, cited) = citations.end();
            assert_eq!((&*(passed + &rest), cited), (shown, [1, 2, 3].into()));
        }
    }
}
