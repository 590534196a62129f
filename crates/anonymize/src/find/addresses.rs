//! Postal addresses: a sure sign of one, grown both ways over all that could belong to it.

use veilrag_models::{NameKind, Tag, Tagger};

use super::{Page, form};
use crate::Kind;
use crate::words::{Word, span_of, within};

const STREETS: &str = "street st road rd avenue ave av lane ln drive dr boulevard blvd bd way court ct \
    place pl square sq terrace crescent close circle highway hwy parkway pkwy alley row grove gardens \
    walk quay wharf mews hill trail plaza loop rue quai chemin allée impasse route via viale corso \
    piazza vicolo strada calle carrer avenida avda paseo camino rua praça travessa alameda ul ulica \
    aleja al u utca út tér krt rkp str platz gasse allee weg gate vei vej gade terrasse cesta náměstí";
/// Languages that join the kind of street to its name.
const STREET_ENDINGS: [&str; 24] = [
    "strasse", "straße", "gasse", "platz", "weg", "allee", "damm", "straat", "laan", "plein",
    "gracht", "gatan", "vägen", "gata", "veien", "vegen", "vej", "gade", "katu", "tie", "stræti",
    "braut", "vegur", "ova",
];
const UNITS: &str = "apt apartment suite ste unit flat floor box postbox postboks postfach psc pob";
const MILITARY: &str = "apo fpo dpo uss usns usnv uscgc";
const PARTICLES: &str =
    "de del della di da do dos das la le les des du van von der den am an nad pod na y e";
const CUES: &str = "address addresses live lives lived living resides located residing";
/// An address of more words than this has run on into something else.
const MAX_WORDS: usize = 24;

struct Reader<'a, 'b> {
    page: &'a Page<'b>,
    tagger: &'a dyn Tagger,
    /// What the tagger took each word for.
    kinds: Vec<Option<NameKind>>,
}

pub(super) fn find(page: &mut Page<'_>, tags: &[Tag], tagger: &dyn Tagger) {
    let east_asian = form!(
        r"(?:〒 ?\d{3}-\d{4} ?)?\p{Han}{2,3}[都道府県省市](?:\p{Han}{1,5}[市区町村郡县镇])+[\p{Han}\d－-]*\d[\d丁目番地号室楼－-]*",
        r"|(?:\p{Hangul}{2,8}[시도군구] )+\p{Hangul}{1,8}[로길동] ?\d[\d-]*|〒 ?\d{3}-\d{4}",
    );
    page.claim_matches(east_asian, |_| Some(Kind::Address));

    let mut kinds = vec![None; page.words.len()];
    tags.iter().for_each(|tag| kinds[within(&page.words, &tag.span)].fill(Some(tag.kind)));
    let (reader, mut spans, mut done) = (Reader { page, tagger, kinds }, Vec::new(), 0);
    for index in 0..page.words.len() {
        if index >= done && reader.is_sign(index) {
            let words = reader.grow(index, done);
            done = words.end;
            spans.push(span_of(&page.words[words]));
        }
    }
    spans.iter().for_each(|span| page.claim_rest(span, Kind::Address));
    let postcode = form!(
        r"\b(?:[A-Z]{1,2}[0-9][0-9A-Z]? ?[0-9][ABD-HJLNP-UW-Z]{2}|[A-Z][0-9][A-Z] [0-9][A-Z][0-9]|[A-Z]{2},? [0-9]{5}(?:-[0-9]{4})?)\b"
    );
    page.claim_matches(postcode, |_| Some(Kind::Address));
}

impl Reader<'_, '_> {
    fn word(&self, index: usize) -> &Word {
        &self.page.words[index]
    }

    fn gap_before(&self, index: usize) -> &str {
        &self.page.text[self.word(index - 1).span.end..self.word(index).span.start]
    }

    /// The free word that follows `index` with only a space or an abbreviation's stop between.
    fn next(&self, index: usize) -> Option<usize> {
        let next = Some(index + 1).filter(|&next| next < self.page.words.len())?;
        let is_near = match self.gap_before(next) {
            " " | "-" | "'" | "’" | " #" => true,
            ". " | "." => self.word(index).folded.chars().count() <= 3 && !self.is_number(index),
            ", " => self.is_number(index) && self.is_street(next),
            _ => false,
        };
        (is_near && self.page.is_free(&self.word(next).span)).then_some(next)
    }

    fn is_number(&self, index: usize) -> bool {
        let Word { folded, span, .. } = self.word(index);
        folded.starts_with(|it: char| it.is_ascii_digit())
            && folded.len() <= 6
            && folded.matches(char::is_alphabetic).count() <= 2
            && !super::numbers::is_quantity(self.page, span)
    }

    fn is_year(&self, index: usize) -> bool {
        self.word(index).folded.parse().is_ok_and(|number: u32| (1000..2100).contains(&number))
    }

    fn is_street(&self, index: usize) -> bool {
        let word = self.word(index);
        let is_compound =
            |ending: &&str| word.folded.ends_with(ending) && word.folded.len() > ending.len() + 3;
        word.is_among(STREETS) || STREET_ENDINGS.iter().any(is_compound) && self.is_rare(index)
    }

    fn is_rare(&self, index: usize) -> bool {
        let word = self.word(index);
        word.folded.starts_with(|it: char| it.is_lowercase())
            && !self.tagger.is_ordinary(&word.folded)
    }

    fn is_name(&self, index: usize) -> bool {
        self.word(index).is_capitalised && self.word(index).folded != "i"
            || self.kinds[index].is_some()
    }

    fn is_sign(&self, index: usize) -> bool {
        let word = self.word(index);
        let following = std::iter::successors(self.next(index), |&at| self.next(at));
        let following = Vec::from_iter(following.take(6));
        let is_named = |&&at: &&usize| {
            !self.is_number(at) && (self.is_name(at) || self.word(at).is_among(PARTICLES))
        };
        let names = following.iter().take_while(is_named).count();
        let number_after_names = following.get(names).filter(|&&at| self.is_number(at));
        if !self.page.is_free(&word.span) {
            return false;
        }
        if !self.is_number(index) {
            let is_foreign = !word.is_among(
                "street road way place court close drive dr square route row hill gate walk",
            );
            let is_numbered = number_after_names.is_some_and(|&at| !self.is_year(at));
            return word.is_among(UNITS)
                && word.folded != "unit"
                && word.folded != "floor"
                && names == 0
                && is_numbered
                || word.is_among(MILITARY) && word.is_capitalised && names > 0
                || self.is_street(index)
                    && is_foreign
                    && is_numbered
                    && (names > 0 || self.is_name(index) || index > 0 && self.is_name(index - 1))
                || self.is_name(index)
                    && self.is_rare(index)
                    && is_numbered
                    && self.is_cued(index);
        }
        let has_street = (0..following.len().min(names + 2)).any(|place| {
            let (at, is_after_name) = (following[place], place > 0);
            let is_plain = self.is_name(at)
                || place <= names && names > 0
                || self.word(at).is_among("street st road rd avenue ave rue");
            self.is_street(at) && is_plain && (is_after_name || names > 1 || self.is_rare(at))
        });
        let is_located = names > 0 && self.kinds[following[0]] == Some(NameKind::Location);
        let is_postcode =
            word.folded.len() == 5 && word.folded.bytes().all(|it| it.is_ascii_digit());
        let has_rare = following[..names].iter().any(|&at| self.is_rare(at));
        has_street
            || word.folded.len() > 2
                && has_rare
                && number_after_names.is_some()
                && !(self.is_year(index) && self.is_year(following[names]))
            || is_postcode
                && (is_located
                    || has_rare
                    || index > 0 && self.kinds[index - 1] == Some(NameKind::Location))
            || names > 0 && !self.is_year(index) && self.is_cued(index)
    }

    /// Whether the words just before `index` say that an address follows.
    fn is_cued(&self, index: usize) -> bool {
        let before = &self.page.words[index.saturating_sub(6)..index];
        before.iter().any(|word| word.is_among(CUES))
    }

    /// Whether the word at `index` can be in an address with its neighbour across `gap`.
    fn belongs(&self, index: usize, gap: &str, is_abbreviated: bool, goes_back: bool) -> bool {
        let (word, marks) = (self.word(index), gap.replace([' ', '\n', '\t', '>', '?'], ""));
        let is_new_line = gap.contains('\n');
        let is_joined = match &*marks {
            "" | "," | "-" | "/" | "'" | "’" | "#" | "(" | ")" | ")," => {
                !gap.contains('?') || is_new_line
            }
            "." | ".," => is_abbreviated || marks == ".,",
            _ => false,
        };
        let after = &self.page.text[word.span.end..];
        let is_listed = self.is_street(index) || word.is_among(UNITS) || word.is_among(MILITARY);
        let is_place = self.kinds[index] == Some(NameKind::Location);
        let is_between =
            |list| word.is_among(list) && self.next(index).is_some_and(|next| self.is_name(next));
        let fits = if word.has_digit() {
            self.is_number(index) || word.folded.len() <= 4 && word.is_capitalised
        } else if goes_back {
            !is_new_line
                && marks != ","
                && (self.is_name(index) && (self.is_rare(index) || self.kinds[index].is_some())
                    || is_listed
                    || is_between(PARTICLES))
        } else if is_new_line || marks.starts_with('.') {
            is_place
                || self.is_rare(index)
                || is_listed
                || word.folded.len() == 2
                    && after.starts_with([' ', '\n'])
                    && self.page.text[word.span.clone()] == word.folded.to_uppercase()
        } else {
            self.is_name(index)
                || self.is_rare(index)
                || is_listed && word.folded.len() != 3
                || word.is_among(UNITS)
                || is_between(PARTICLES)
        };
        is_joined
            && fits
            && gap.matches('\n').count() < 3
            && !after.starts_with(':')
            && self.page.is_free(&word.span)
    }

    fn grow(&self, sign: usize, floor: usize) -> std::ops::Range<usize> {
        let is_abbreviated = |at: usize| {
            let is_short = self.word(at).folded.chars().count() <= 3 && !self.is_number(at);
            is_short
                && !(self.word(at).is_among("st rd ave dr ln")
                    && self.word(at + 1).is_capitalised
                    && !self.word(at + 1).is_among(UNITS))
                || self.word(at + 1).is_among(UNITS)
        };
        let mut words = sign..sign + 1;
        while words.start > floor && words.len() < MAX_WORDS / 3 {
            if !self.belongs(
                words.start - 1,
                self.gap_before(words.start),
                is_abbreviated(words.start - 1),
                true,
            ) {
                break;
            }
            words.start -= 1;
        }
        while words.end < self.page.words.len() && words.len() < MAX_WORDS {
            if !self.belongs(
                words.end,
                self.gap_before(words.end),
                is_abbreviated(words.end - 1),
                false,
            ) {
                break;
            }
            words.end += 1;
        }
        words
    }
}
