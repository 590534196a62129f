//! E-mail addresses, URLs and IP addresses.

use std::net::Ipv6Addr;

use super::{Page, form};
use crate::Kind;

/// Without a scheme, only these end a host's name. Many others are also files' extensions.
const DOMAINS: &str = "com|org|net|edu|gov|int|info|biz|io|co|app|dev|eu|uk|us|ca|au|nz|ie|de|fr|es|\
                       it|nl|be|ch|at|se|no|dk|fi|cz|hu|pt|br|mx|ru|jp|cn|kr|za|nhs";

const LETTER: &str = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{M}\d]";

pub(super) fn find(page: &mut Page<'_>) {
    let url = form!(r#"(?i)\b(?:(?:https?|s?ftp)://|www\.)[[:graph:]--<>"|\])]*[[:alnum:]/=#_-]"#);
    page.claim_matches(url, |_| Some(Kind::Url));

    let email = form!(
        "(?i)",
        LETTER,
        "(?:",
        LETTER,
        "|[._%+'-])*",
        r"(?:[@＠]| @ | ?[(\[]at[)\]] ?)",
        LETTER,
        "(?:",
        LETTER,
        "|-)*",
        r"(?:(?:\.| ?[(\[]dot[)\]] ?)(?:",
        LETTER,
        "|-)+)+",
        r"|\b[a-z][a-z0-9_.]* at [a-z][a-z0-9-]+(?: dot [a-z]+)+",
    );
    page.claim_matches(email, |_| Some(Kind::Email));

    let host = form!(
        r"\b(?:[A-Za-z0-9][A-Za-z0-9-]+\.)+(?:",
        DOMAINS,
        r")\b(?:/[[:alnum:]/._~%?=&-]*[[:alnum:]/])?"
    );
    page.claim_matches(host, |_| Some(Kind::Url));
    page.claim_matches(form!(r"(?:^|[\s(])(@[A-Za-z_][A-Za-z0-9_.]+[A-Za-z0-9_])"), |_| {
        Some(Kind::Id)
    });

    let is_four = |text: &str| {
        text.split('.').count() == 4 && text.split('.').all(|it| it.parse::<u8>().is_ok())
    };
    page.claim_matches(form!(r"\b[0-9]{1,3}(?:\.[0-9]{1,4}){3,}\b"), |found| {
        is_four(found).then_some(Kind::Ip)
    });
    page.claim_matches(form!(r"(?i)\b[0-9a-f]{1,4}(?:[:-]{1,2}[0-9a-f]{1,4}){2,7}\b"), |found| {
        let is_device = found.split([':', '-']).map(str::len).eq([2; 6]);
        (is_device || found.parse::<Ipv6Addr>().is_ok()).then_some(Kind::Ip)
    });
}
