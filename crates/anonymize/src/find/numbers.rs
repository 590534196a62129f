//! Numbers that identify: by their checks, by the words before them, or by their length.

use std::ops::Range;

use super::{Page, form};
use crate::Kind;
use crate::words::within;

/// What a number is called when it is someone's.
pub(super) const NUMBERED: &str = "mrn|nhs|ssn|nino|npi|dea|tin|ein|vin|imei|dni|nie|cpf|bsn|pesel|uhid|id|\
    identifier|passport|licen[cs]e|social security|national insurance|medicare|medicaid|patient|record|\
    chart|hospital|encounter|admission|accession|specimen|case|matter|docket|claim|policy|member|\
    membership|subscriber|customer|client|employee|staff|student|account|acct|a/c|sort code|routing|\
    invoice|reference|ref|file|serial|registration|plate|badge|tax|cvv|pin";
/// What may stand between such a word and its number.
const LINK: &str = r"(?:'s)?\.?(?:[ _-]?(?:id|no|nr|num|number|ref|code)\b\.?)*(?:\s*(?:[:#=-]|\bis\b|\bwas\b|№|\*\*))*\s*";
const UNITS: &str = "mg mcg g kg ml l iu units mm cm m km miles kb mb gb hz kw kcal calories percent \
                     dollars euros pounds usd eur gbp people patients times words hours days years";
const DOCKET: &str = r"\b[0-9]:[0-9]{2}-[a-zA-Z]{2}-[0-9]{3,6}(?:-[A-Z]{2,4})*";
const PLATE: &str = r"\b[A-Z]{2}[0-9]{2} [A-Z]{3}\b";
const MASKED: &str = r"(?:\\?[*xX]){3}-(?:\\?[*xX]){2}-([0-9]{4})";

pub(super) fn find_checked(page: &mut Page<'_>) {
    for found in form!(r"(?i)\b[a-z]{2}[0-9]{2}(?:[ -]?[a-z0-9]){11,30}\b").find_iter(page.text) {
        // The match may run on into the next words, so each end is tried.
        let words = &page.words[within(&page.words, &found.range())];
        let mut spans = words.iter().rev().map(|word| found.start()..word.span.end);
        if let Some(span) = spans.find(|span| is_iban(&page.text[span.clone()])) {
            page.claim(span, Some(Kind::Iban));
        }
    }
    let card = form!(
        r"\b(?:[0-9]{12,19}|[0-9]{4}(?:[ .-][0-9]{4}){3}|[0-9]{4}[ -][0-9]{6}[ -][0-9]{4,5})\b"
    );
    page.claim_matches(card, |found| Some(if passes_luhn(found) { Kind::Card } else { Kind::Id }));
    let national = form!(
        r"\b(?:[0-9]{3}-[0-9]{2}-[0-9]{4}",        // United States
        r"|(?i:[a-z]{2} ?(?:[0-9]{2} ?){3}[a-d])", // United Kingdom
        r"|[XYZ]?[0-9]{7,8}-?[A-Z]|[0-9]{17}X",    // Spain, China
        r"|[A-Z]{6}[0-9]{2}[A-Z][0-9]{2}[A-Z][0-9]{3}[A-Z]", // Italy
        r"|[A-Z]{5}[0-9]{4}[A-Z])\b",              // India
    );
    page.claim_matches(national, |_| Some(Kind::Id));
    page.claim_matches(form!(DOCKET, "|", PLATE, "|", MASKED), |_| Some(Kind::Id));
    let position = form!(r"-?\b[0-9]{1,2}\.[0-9]{4,8}, ?-?[0-9]{1,3}\.[0-9]{4,8}\b");
    page.claim_matches(position, |_| Some(Kind::Address));
}

pub(super) fn find_labelled(page: &mut Page<'_>) {
    let labelled = form!(
        r"(?i)\b(?:",
        NUMBERED,
        ")",
        LINK,
        r"((?:[a-z]{1,6}[-/:]?)?[0-9](?:[a-z0-9]|[-/.:][a-z0-9]| [0-9]{2})*)"
    );
    for groups in labelled.captures_iter(page.text) {
        let Some(number) = groups.get(1).filter(|it| it.len() >= 3) else { continue };
        let is_label = page.is_harmless(within(&page.words, &number.range()).start);
        if !is_label && !is_quantity(page, &number.range()) {
            page.claim_rest(&number.range(), Kind::Id);
        }
    }
    let east_asian = form!(r"(?:番号|编号|編號|号码|번호)\s*[:：]?\s*([A-Za-z]*\d[\dA-Za-z-]{2,})");
    page.claim_matches(east_asian, |_| Some(Kind::Id));
    let postcode = form!(
        r"(?i)\b(?:zip|post ?code|postal code|plz)(?: code)?",
        LINK,
        r"([a-z0-9]*[0-9][a-z0-9-]*(?: [0-9][a-z0-9]+)?)"
    );
    page.claim_matches(postcode, |_| Some(Kind::Address));
    let phone = form!(
        r"(?i)(?:\b(?:tel|phone|telephone|mobile|cell|fax|desk|pager|bleep|ext|extension)",
        LINK,
        r"|[^0-9]|^)(\+ ?\d(?:[ .()/\u{2010}-\u{2015}－-]{0,3}\d){6,16}(?: ?(?:x|ext\.?) ?\d{1,6})?)",
        r"|\b(?:tel|phone|telephone|mobile|cell|fax|pager|bleep|ext|extension)",
        LINK,
        r"(\(?\d(?:[ .()/\u{2010}-\u{2015}－-]{0,2}\d){2,16}(?: ?(?:x|ext\.?) ?\d{1,6})?)",
    );
    page.claim_matches(phone, |_| Some(Kind::Phone));
    let last_four = form!(r"(?i)(?:\bending(?: in| with)? |[x*•]{4}[ -]?)([0-9]{4})\b");
    page.claim_matches(last_four, |_| Some(Kind::Card));
}

/// Few quantities are written with seven digits and no commas.
pub(super) fn find_long(page: &mut Page<'_>) {
    let number = form!(
        r"(?:\b[A-Z]{1,4}-?)?\(?\d(?:(?:[ ./\u{2010}-\u{2015}－-]|\) ?| ?\(| - )?\d)+(?: ?(?:x|ext\.?) ?\d{1,6})?"
    );
    for found in number.find_iter(page.text) {
        let (text, span) = (found.as_str(), found.range());
        let groups =
            Vec::from_iter(text.split(|it: char| !it.is_numeric()).filter(|it| !it.is_empty()));
        let is_year = |group: &&str| {
            group.len() == 4 && ["18", "19", "20"].iter().any(|it| group.starts_with(it))
        };
        let is_decimal = text.matches('.').count() == 1 && groups.len() == 2;
        let is_round = groups[1..].iter().all(|it| it.len() == 3) && text.ends_with("000");
        let is_list = groups.iter().all(is_year)
            || groups.len() > 3 && text.split(' ').all(|it| it.len() == 3)
            || groups.iter().all(|it| it.len() == 1);
        let digits = text.chars().filter(|it| it.is_numeric()).count();
        let is_coded = text.starts_with(char::is_alphabetic);
        if digits + usize::from(is_coded) >= 7
            && !(is_decimal || is_round || is_list || is_quantity(page, &span))
        {
            let kind = if !is_coded && (groups.len() > 1 || digits == 10) {
                Kind::Phone
            } else {
                Kind::Id
            };
            if page.is_free(&span) && text.starts_with('(') && text.contains(')') {
                page.claim(span, Some(kind));
            } else {
                page.claim_rest(&span, kind);
            }
        }
    }
}

/// Whether a currency comes before the number, or a unit or more of a decimal after it.
pub(super) fn is_quantity(page: &Page<'_>, span: &Range<usize>) -> bool {
    let (before, after) = (&page.text[..span.start], &page.text[span.end..]);
    let next = page.words.get(within(&page.words, span).end);
    let has_unit = next.is_some_and(|next| next.span.start <= span.end + 1 && next.is_among(UNITS));
    let is_digit = |letter: char| letter.is_ascii_digit();
    has_unit
        || before.strip_suffix(' ').unwrap_or(before).ends_with(['$', '£', '€', '¥'])
        || before.strip_suffix('.').is_some_and(|whole| whole.ends_with(is_digit))
        || after.starts_with('%')
        || after.strip_prefix('.').is_some_and(|fraction| fraction.starts_with(is_digit))
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10)).enumerate();
    let weighed = digits
        .map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit });
    weighed.sum::<u32>() % 10 == 0
}

fn is_iban(text: &str) -> bool {
    let values = Vec::from_iter(text.chars().filter_map(|letter| letter.to_digit(36)));
    let append = |rest: u32, &value: &u32| (rest * if value < 10 { 10 } else { 100 } + value) % 97;
    values.len() >= 15 && values[4..].iter().chain(&values[..4]).fold(0, append) == 1
}
