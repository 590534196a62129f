//! Identifiers that only their table's header, or a label before them, gives away.

use std::ops::Range;

use super::numbers::NUMBERED;
use super::{Page, form};
use crate::Kind;
use crate::words::within;

const PARTIES: &str = "patient|client|customer|employee|member|insured|holder|owner|contact|doctor|\
    physician|provider|nurse|author|applicant|tenant|plaintiff|defendant|payee|beneficiary|guardian|\
    spouse|mother|father";
/// A value of more words than this is a remark.
const MAX_NAME_WORDS: usize = 5;

/// What a label says of its value.
#[derive(Clone, Copy)]
enum Meaning {
    Sure(Kind),
    /// Such as "Patient", which may head names or numbers, and may also open a sentence.
    Party,
}

pub(super) fn find(page: &mut Page<'_>) {
    let (mut start, mut previous, mut columns) = (0, (0, ""), Vec::new());
    for line in page.text.split_inclusive('\n') {
        let is_rule =
            line.contains('|') && line.contains('-') && !line.contains(char::is_alphanumeric);
        if is_rule {
            columns = header(page, previous);
        } else if line.contains('\t') && !previous.1.contains('\t') {
            columns = header(page, (start, line));
        } else if line.contains(['|', '\t']) {
            for (cell, meaning) in cells(start, line).zip(&columns) {
                meaning.iter().for_each(|&meaning| claim(page, &cell, meaning));
            }
        } else {
            columns.clear();
        }
        (start, previous) = (start + line.len(), (start, line));
    }
    find_labelled(page);
    let mailbox = form!(
        r#"(?im)(?:^(?:from|to|cc|bcc):|>[,;]|›[,;]) *"?([\p{L}][\p{L}\p{M}'’., -]{1,60}?)"? *\\?[<‹]"#
    );
    page.claim_matches(mailbox, |_| Some(Kind::Person));
    let account = form!(r"(?i)(?:[a-z]:\\+users\\+|/home/|/users/)([\w.-]{3,})");
    page.claim_matches(account, |_| Some(Kind::Id));
}

/// `label: value`, where the value ends at the next label or with its clause.
fn find_labelled(page: &mut Page<'_>) {
    let label = form!(r"(\p{L}[\w.']{0,80}(?: [\w']{1,20}){0,3})\**[:：][* ]*");
    let labels = Vec::from_iter(label.captures_iter(page.text));
    for (index, found) in labels.iter().enumerate() {
        // The label may have run back into the value before it.
        let mut starts = [0].into_iter().chain(found[1].match_indices(' ').map(|(at, _)| at + 1));
        let Some((start, meaning)) = starts.find_map(|at| Some((at, meaning(&found[1][at..])?)))
        else {
            continue;
        };
        let whole = found.get_match();
        let next = labels.get(index + 1).and_then(|it| it.get(1));
        let end =
            next.map_or(page.text.len(), |it| it.start() + it.as_str().rfind(' ').unwrap_or(0));
        let value = page.text.get(whole.end()..end).unwrap_or_default();
        let stop = form!(r"[\n\t|;(<，。、]|\w\w\w(\. )|\.$").captures(value);
        let stop = stop.map(|it| it.get(1).unwrap_or(it.get_match()).start());
        let value = whole.end()..whole.end() + stop.unwrap_or(value.len());
        let words = &page.words[within(&page.words, &value)];
        let is_titled = words.iter().all(|word| word.is_capitalised || word.has_digit());
        if matches!(meaning, Meaning::Sure(_)) || is_titled && words.len() > 1 {
            claim(page, &value, meaning);
        }
        page.spare_label(whole.start() + start..whole.start() + found[1].len());
    }
}

fn claim(page: &mut Page<'_>, value: &Range<usize>, meaning: Meaning) {
    let words = &page.words[within(&page.words, value)];
    let digits = words.iter().position(|word| word.folded.contains(char::is_numeric));
    let kind = match (meaning, digits) {
        (Meaning::Party, Some(0)) | (Meaning::Sure(Kind::Label), _) if words.len() <= 3 => Kind::Id,
        (Meaning::Party | Meaning::Sure(Kind::Person), _) => {
            let name = &words[..digits.unwrap_or(words.len())];
            if (1..=MAX_NAME_WORDS).contains(&name.len()) {
                page.claim_rest(&crate::words::span_of(name), Kind::Person);
            }
            return;
        }
        (Meaning::Sure(Kind::Address), _) => Kind::Address,
        (Meaning::Sure(kind), Some(_)) if words.len() <= 4 && kind != Kind::Label => kind,
        _ => return,
    };
    page.claim_rest(value, kind);
}

fn header(page: &mut Page<'_>, (start, line): (usize, &str)) -> Vec<Option<Meaning>> {
    let read =
        |cell: Range<usize>| meaning(&page.text[cell.clone()]).inspect(|_| page.spare_label(cell));
    cells(start, line).map(read).collect()
}

/// An escaped bar is part of its cell.
fn cells(offset: usize, line: &str) -> impl Iterator<Item = Range<usize>> {
    let bars = line.match_indices(['|', '\t']).map(|(at, _)| at);
    let mut start = 0;
    let ends = bars.filter(|&at| !line[..at].ends_with('\\')).chain([line.len()]);
    ends.map(move |end| offset + std::mem::replace(&mut start, end + 1)..offset + end)
}

/// Reads a label however it is typed: `Date of birth`, `date_of_birth` or `patient.dateOfBirth`.
/// [`Kind::Label`] here is an id that need have no digit.
fn meaning(label: &str) -> Option<Meaning> {
    let label = label.trim_matches([' ', '*', '.', '\n', ':']).rsplit('.').next()?;
    let apart = form!(r"(\p{Ll})(\p{Lu})|[_\\ -]+").replace_all(label, "$1 $2").to_lowercase();
    let forms = [
        (form!("^(?:user ?name|login|user id|handle)$"), Meaning::Sure(Kind::Label)),
        (
            form!(
                "^(?:(?:(?:full|first|last|given|family|middle|maiden|legal|",
                PARTIES,
                ")(?:'s)? ?)*name",
                "|surname|forename|next of kin|名前|氏名|姓名|患者|患者名|患者姓名|이름|성명)$"
            ),
            Meaning::Sure(Kind::Person),
        ),
        (form!("^(?:", PARTIES, ")$"), Meaning::Party),
        (
            form!(
                r"^(?:dob|born|(?:date of |year of )(?:birth|death)|birth ?(?:date|day|year))$|生年月日|出生日期"
            ),
            Meaning::Sure(Kind::Date),
        ),
        (
            form!(
                r"^(?:(?:home |street |postal |billing )?address(?: ?\d)?|street|zip(?: ?code)?|post(?:al)? ?code|住所|地址|住址|주소)$"
            ),
            Meaning::Sure(Kind::Address),
        ),
        (
            form!(r"^(?:\w+ )?(?:tel|phone|telephone|mobile|fax)\b|電話|电话|전화"),
            Meaning::Sure(Kind::Phone),
        ),
        (
            form!(
                r"^(?:[a-z]+ )?(?:",
                NUMBERED,
                r")(?: ?(?:id|no|nr|number|#|last ?4))?$|番号$|编号$|번호$"
            ),
            Meaning::Sure(Kind::Id),
        ),
    ];
    forms.into_iter().find(|(form, _)| form.is_match(&apart)).map(|(_, meaning)| meaning)
}
