//! People, organisations and places: the tagger's, and those that the words around them give away.

use veilrag_models::{AFTER_CHINESE_NAMES, CHINESE_SURNAMES, NameKind, Tag, Tagger};

use super::{Page, form};
use crate::Kind;
use crate::words::{Word, span_of, within};

/// A miss costs more than a word that is replaced for nothing.
pub(super) const LEAST_CHANCE: f32 = 0.25;
const TITLES: &str =
    "mr mrs ms miss mx dr prof professor sir dame madam mme mlle herr frau señor señora";
const PARTICLES: &str =
    "de del della di da dos la le du van von der den ter bin ibn al el y of the and";
const COMPANIES: &str = "inc ltd llc llp plc gmbh ag corp co sa bv";

pub(super) fn find(page: &mut Page<'_>, tags: &[Tag], tagger: &dyn Tagger) {
    let is_rare = |word: &Word| {
        word.is_capitalised && is_name_word(word) && !tagger.is_ordinary(&word.folded)
    };
    for Tag { span, kind } in tags {
        let mut words = within(&page.words, span);
        while words.len() > 1 && page.words[words.start].is_among(TITLES) {
            words.start += 1;
        }
        // Such a word may still be a part of a longer name, as in "Jack Po" or "Acme Company".
        if words.clone().all(|at| page.is_harmless(at) || page.words[at].folded == "s") {
            continue;
        }
        let kind = match kind {
            _ if words.is_empty()
                || page.words[words.clone()].iter().all(|word| word.is_among(TITLES)) =>
            {
                continue;
            }
            NameKind::Person => Kind::Person,
            NameKind::Organization => Kind::Org,
            NameKind::Location => Kind::Place,
            NameKind::Other => continue,
        };
        // A capital that only a sentence's start explains is too little to go on.
        let first = &page.words[words.start];
        if words.len() == 1
            && (first.folded.chars().count() == 1 && kind != Kind::Person
                || !first.is_capitalised && tagger.is_ordinary(&first.folded))
        {
            continue;
        }
        let is_next = |left: usize| {
            matches!(
                &page.text[page.words[left].span.end..page.words[left + 1].span.start],
                " " | "-"
            )
        };
        while words.start > 0
            && is_next(words.start - 1)
            && kind == Kind::Person
            && is_rare(&page.words[words.start - 1])
            && !page.is_harmless(words.start - 1)
        {
            words.start -= 1;
        }
        while page.words.get(words.end).is_some_and(|word| {
            is_next(words.end - 1)
                && !page.is_harmless(words.end)
                && (is_rare(word) || kind == Kind::Org && word.is_among(COMPANIES))
        }) {
            words.end += 1;
        }
        page.claim_rest(&span_of(&page.words[words]), kind);
    }

    let introduced = form!(
        r"(?i)\b(?:(?:mr|mrs|ms|mx|dr|prof)\.? |(?:miss|name is|name's|name:|named|called|calls me|call me|dear|signed) )",
        r"(\p{L}[\p{L}\p{M}'’-]+(?: (?:\p{L}\. )?\p{L}[\p{L}\p{M}'’-]+){0,3})",
    );
    for name in introduced.captures_iter(page.text).filter_map(|groups| groups.get(1)) {
        let words = &page.words[within(&page.words, &name.range())];
        let title = words[0]
            .span
            .start
            .checked_sub(1)
            .map(|end| page.text[..=end].trim_end_matches(['.', ' ']));
        let is_titled = title
            .is_some_and(|before| ["Mr", "Mrs", "Ms", "Dr"].iter().any(|it| before.ends_with(it)));
        let is_part = |word: &&Word| {
            !word.is_among(TITLES)
                && word.folded != "s"
                && word.folded != "i"
                && (is_titled && word.is_capitalised || !tagger.is_ordinary(&word.folded))
        };
        let count = words.iter().take_while(is_part).count();
        if count > 0 {
            page.claim_rest(&span_of(&words[..count]), Kind::Person);
        }
    }
    let addressed = form!(
        r"(\p{Han}{2,4}|\p{Katakana}{2,12})(?:さん|様|氏|殿|先生|女士|小姐|医生|醫生|医師)",
        r"|(\p{Hangul}{3}) ?(?:씨|님|환자|선생)",
    );
    let introduced = form!(
        "(?:患者|病人|医生|醫生|医师|护士|律师|原告|被告|客户)([",
        CHINESE_SURNAMES,
        r"]\p{Han})(\p{Han}?)"
    );
    for found in introduced.captures_iter(page.text) {
        let name = found.get(1).map_or(0..0, |name| name.range());
        let more = if AFTER_CHINESE_NAMES.contains(&found[2]) { 0 } else { found[2].len() };
        page.claim(name.start..name.end + more, Some(Kind::Person));
    }
    let is_post = |name: &str| ["主治", "主任", "值班", "担当"].iter().any(|it| name.ends_with(it));
    page.claim_matches(addressed, |name| (!is_post(name)).then_some(Kind::Person));
}

/// Makes one name of parts that were found apart, such as a first name, an initial and a surname.
pub(crate) fn join_neighbours(page: &mut Page<'_>) {
    let findings: Vec<_> = page.findings().filter(|(_, kind)| kind.is_name()).collect();
    let between = form!(r"^(?:[ -]|\.? (?:\p{Lu}\.? )+|\. | (?:de|van|von|der|da|di|al|bin) )$");
    let is_one = |(last, first_kind): &(std::ops::Range<usize>, Kind),
                  (next, next_kind): &(std::ops::Range<usize>, Kind)| {
        // "Moss, Ada" is one person where it stands alone, and in a sentence may be two.
        let (before, after) =
            (page.text[..last.start].trim_end_matches(' '), &page.text[next.end..]);
        let stands_alone = (before.is_empty() || before.ends_with(['\n', '\t', '|', ':']))
            && form!(r"^(?:\.? *[\n\t|(]|\.? *$| {2})").is_match(after);
        let (gap, last) = (&page.text[last.end..next.start], &page.text[last.clone()]);
        if gap == ", " {
            return *first_kind == Kind::Person && stands_alone && !last.contains(' ');
        }
        let ends_in_initial =
            last.rsplit([' ', '.']).next().is_some_and(|it| it.chars().count() == 1);
        [*first_kind, *next_kind] == [Kind::Person; 2]
            && between.is_match(gap)
            && (!gap.starts_with('.') || ends_in_initial)
    };
    let names: Vec<_> = findings.chunk_by(is_one).filter(|parts| parts.len() > 1).collect();
    for parts in names {
        parts.iter().for_each(|(span, _)| page.release(span));
        page.claim(parts[0].0.start..parts[parts.len() - 1].0.end, Some(Kind::Person));
    }
}

/// Whether a word of a name could stand for it alone.
pub(crate) fn is_name_word(word: &Word) -> bool {
    word.folded.chars().count() > 1
        && !word.has_digit()
        && !word.is_among(PARTICLES)
        && !word.is_among(TITLES)
}
