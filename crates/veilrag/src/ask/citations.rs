//! Checks an answer's citations as it streams by.

use std::collections::BTreeSet;

/// Longer brackets are text.
const MAX_CITATION_BYTES: usize = 200;
/// A larger number is a year, as in "[2019] UKSC 5".
pub(super) const LARGEST_NUMBER: usize = 999;
const THOUGHT: [&str; 2] = ["<think>", "</think>"];

/// Some models write the second kind.
const OPENING: [char; 2] = ['[', '【'];
const CLOSING: [char; 2] = [']', '】'];

/// Passes an answer on without its citations of nothing, and without any reasoning before it.
#[derive(Default)]
pub struct Citations {
    sources: usize,
    cited: BTreeSet<usize>,
    /// What may yet turn out to be a citation or a thought.
    held: String,
    has_begun: bool,
    code: Code,
}

/// Follows a text, to tell where a bracket is code.
#[derive(Default)]
struct Code {
    is_fenced: bool,
    is_inline: bool,
    /// How many backticks the text ends in, and how many letters.
    ticks: usize,
    letters: usize,
}

impl Citations {
    /// For an answer whose sources are numbered from 1 to `sources`.
    pub fn new(sources: usize) -> Self {
        Self { sources, ..Self::default() }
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
        let is_code = self.code.step(letter);
        let open = self.held.rfind(OPENING);
        if let Some(at) = open.filter(|_| CLOSING.contains(&letter)) {
            self.held.push(letter);
            return self.close(at, shown);
        }
        let is_inside =
            open.is_some() && !"`\n".contains(letter) && self.held.len() < MAX_CITATION_BYTES;
        let opens = OPENING.contains(&letter) && !is_code;
        if !is_inside && !opens {
            shown.extend(self.held.drain(..));
        }
        let is_held = is_inside || opens || letter == ' ';
        if is_held { &mut self.held } else { shown }.push(letter);
    }

    /// Settles the brackets that open `at` a byte of what is held, and end it.
    fn close(&mut self, at: usize, shown: &mut String) {
        let Some(numbers) = citation(&self.held[at..], self.sources) else {
            return shown.extend(self.held.drain(..));
        };
        self.held.truncate(at);
        if numbers.is_empty() {
            // An outer bracket stays held, or "[[9]9]" would become a citation.
            return self.held.truncate(self.held.trim_end().len());
        }
        let listed = Vec::from_iter(numbers.iter().map(usize::to_string)).join(", ");
        shown.extend([&std::mem::take(&mut self.held), "[", &listed, "]"]);
        self.cited.extend(numbers);
    }
}

impl Code {
    /// Whether `letter` is in code, or follows a name of one letter as in "x[12]".
    fn step(&mut self, letter: char) -> bool {
        let is_code = self.is_fenced || self.is_inline || self.letters == 1;
        self.ticks = if letter == '`' { self.ticks + 1 } else { 0 };
        self.is_fenced ^= self.ticks == 3;
        // Within a word it is an apostrophe.
        self.is_inline ^= letter == '`' && (self.is_inline || self.letters == 0);
        self.is_inline &= letter != '\n';
        self.letters = match letter {
            'a'..='z' | '\'' | '’' => self.letters + 1,
            // "Ward 3[1]" and "vitamin K[1]" are no variables.
            'A'..='Z' | '0'..='9' => self.letters + 2,
            _ => 0,
        };
        is_code
    }
}

/// The real sources in a citation that opens `text`, such as `[2]`, `[^2]`, `[Source 2, page 7]`
/// or `[1, 3-5]`. `None` for other text, such as `[0, 1]`, or a dose of `[5-100]`.
pub(super) fn citation(text: &str, sources: usize) -> Option<BTreeSet<usize>> {
    let text = text[..text.floor_char_boundary(MAX_CITATION_BYTES + 4)].strip_prefix(OPENING)?;
    let inside = text.split_once(CLOSING)?.0.to_lowercase().replace(" and ", ",");
    let number = |text: &str| {
        let words =
            ["^", "#", "sources", "source", "passage", "file", "reference_id", "reference", "ref"];
        let digits = words.iter().find_map(|word| text.trim().strip_prefix(word)).unwrap_or(text);
        let digits = digits.trim_matches([' ', ':']);
        digits.parse::<usize>().ok().filter(|it| (1..=LARGEST_NUMBER).contains(it))
    };
    // The list of sources gives the true place.
    let is_place =
        |item: &str| ["page", "p.", "pp.", "slide"].iter().any(|it| item.trim().starts_with(it));
    let mut numbers = BTreeSet::new();
    for (_, item) in inside.split([',', ';']).enumerate().filter(|it| it.0 == 0 || !is_place(it.1))
    {
        match item.split_once(['-', '–']) {
            Some((first, last)) => {
                numbers.extend(number(first)?..=number(last).filter(|&it| it <= sources)?);
            }
            None => numbers.extend(Some(number(item)?).filter(|&it| it <= sources)),
        }
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_citations_of_nothing_go_however_the_answer_is_cut() {
        let text = "[é] in [2019] UKSC, `a [7]` [5-10] mg, [0, 1], x[12]\n```\nrow [8]\n```\n[sic";
        let said = format!(
            " <think>See [9].</think>\nYes [1][7], no [8]. It`s [Source 2; 9 and 2-3] so[[9]9] \
             [9, page 3]【9】 [reference_id: 1, p. 2] {text}"
        );
        let shown = &*format!("Yes [1], no. It`s [2, 3] so [1] {text}");
        for cut in (0..said.len()).filter(|&at| said.is_char_boundary(at)) {
            let mut citations = Citations::new(3);
            let passed = citations.pass(&said[..cut]) + &citations.pass(&said[cut..]);
            let (rest, cited) = citations.end();
            assert_eq!((&*(passed + &rest), cited), (shown, [1, 2, 3].into()));
        }
    }
}
