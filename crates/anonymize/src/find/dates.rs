//! Dates, as people write them in several languages.

use super::{Page, form};
use crate::Kind;

const MONTH: &str = "(?:jan(?:uary|uar|vier|uari|eiro)?|feb(?:ruary|ruar|rero|ruari|braio)?|février|\
    mar(?:ch|s|zo|ço)?|märz|maart|apr(?:il|ile)?|avril|abril|may|mai|mayo|maio|mei|maggio|\
    jun(?:e|i|io|ho)?|juin|giugno|jul(?:y|i|io|ho)?|juillet|luglio|aug(?:ust|ustus)?|août|agosto|\
    sep(?:t|tember|tembre|tiembre)?|settembre|oct(?:ober|obre|ubre)?|okt(?:ober)?|ottobre|\
    nov(?:ember|embre|iembre)?|dec(?:ember)?|dez(?:ember)?|décembre|diciembre|dicembre|enero|gennaio)";
const DAY: &str = r"[0-3]?[0-9](?:st|nd|rd|th|er)?";
const YEAR: &str = r"(?:[12][0-9]{3}|['’][0-9]{2})\b";
const TIME: &str = r"(?:(?:T|,? (?:at )?)[0-2]?[0-9]:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?)?";

pub(super) fn find(page: &mut Page<'_>) {
    let in_figures = form!(
        r"\b(?:[12][0-9]{3}[-/.][01]?[0-9][-/.][0-3]?[0-9]",
        r"|[0-3]?[0-9] ?[-/.] ?[0-3]?[0-9] ?[-/.] ?[12][0-9]{3}",
        r"|[0-3]?[0-9]/[0-3]?[0-9]/[0-9]{2}|[0-3][0-9][-.][0-3][0-9][-.][0-9]{2})",
        TIME,
        r"((?:[-./]?[0-9])*)",
    );
    // With more digits after it, it is the start of some other number.
    for found in in_figures.captures_iter(page.text) {
        let whole = found.get_match().range();
        let is_range = found[1].starts_with('-') && found[1].len() > 8;
        if found[1].is_empty() || is_range {
            page.claim(whole, Some(Kind::Date));
        }
    }
    let in_words = form!(
        r"(?i)\b(?:",
        DAY,
        r"(?:\.? ?| of | de |[-/])",
        MONTH,
        r"\b\.?(?:,? |[-/]| de )",
        YEAR,
        "|",
        DAY,
        "[-/]?",
        MONTH,
        r"[-/]?[0-9]{2}(?:[0-9]{2})?\b",
        "|",
        MONTH,
        r"\.? (?:the )?",
        DAY,
        r",? ",
        YEAR,
        "|",
        MONTH,
        r"\.?,? (?:of )?",
        YEAR,
        ")",
        TIME,
    );
    page.claim_matches(in_words, |_| Some(Kind::Date));
    // With no year, only a capital tells the month from the verb.
    let in_part =
        form!(r"(?i)\b(?:", DAY, r"(?: of)? ", MONTH, "|", MONTH, r"\.? (?:the )?", DAY, r")\b");
    let is_verb = |found: &str| {
        !found.contains(" of ")
            && ["may", "march", "mar", "mars"].iter().any(|it| found.split(' ').any(|w| w == *it))
    };
    page.claim_matches(in_part, |found| (!is_verb(found)).then_some(Kind::Date));
    let born = form!(
        r"(?i)\b(?:born|dob|d\.o\.b\.?|birth)(?: on|:)? ([0-9]{1,2}[-./ ][0-9]{1,2}[-./ ][0-9]{2}|[0-9]{6,8})\b"
    );
    page.claim_matches(born, |_| Some(Kind::Date));
    let east_asian = form!(
        r"(?:(?:令和|平成|昭和)?\d{1,4}[年년] ?)?\d{1,2}[月월] ?\d{1,2}[日일号]|\d{4}[年년] ?\d{1,2}[月월]"
    );
    page.claim_matches(east_asian, |_| Some(Kind::Date));
    page.claim_matches(form!(r"\b(?:0[1-9]|1[0-2])/(?:19|20)[0-9]{2}\b"), |_| Some(Kind::Date));
}

/// A number from 1900 to 2099 that counts or measures nothing.
pub(super) fn find_years(page: &mut Page<'_>) {
    for index in 0..page.words.len() {
        let word = &page.words[index];
        let is_year = word.folded.len() == 4
            && word.folded.parse().is_ok_and(|it: u32| (1900..2100).contains(&it));
        if is_year && !super::numbers::is_quantity(page, &word.span) {
            page.claim(word.span.clone(), Some(Kind::Date));
        }
    }
}
