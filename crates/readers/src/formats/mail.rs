//! E-mail. Attachments are parts of the message's own document, so they are erased with it.

use std::borrow::Cow;
use std::path::Path;

use mail_parser::{
    AddressList, Mailbox, Message, MessageParser, MessagePart, MessageRef, PartFlags, PartKind,
};
use veilrag_ingest::text;

use super::{Job, html};
use crate::draft::Draft;
use crate::escape;
use crate::kind::Kind;
use crate::refusal::Refusal;

pub(super) fn write(draft: &mut Draft, bytes: &[u8], job: &mut Job<'_>) -> Result<(), Refusal> {
    let parse = |bytes| MessageParser::default().parse(bytes).filter(has_headers);
    // One that an editor saved again may have a byte-order mark, or other line ends.
    let is_resaved = matches!(bytes, [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        || !bytes.contains(&b'\n');
    let resaved = is_resaved.then(|| text::decode(bytes));
    let message = parse(resaved.as_ref().map_or(bytes, String::as_bytes).trim_ascii_start());
    let message = message.ok_or_else(|| Refusal::damaged("it has no mail headers"))?;
    if message.parts().any(|part| part.flags().contains(PartFlags::LIMIT_REACHED)) {
        return Err(Refusal::damaged("it has too many parts, or nests them too deeply"));
    }
    write_message(draft, message.root(), job);
    Ok(())
}

fn has_headers(message: &Message<'_>) -> bool {
    message.from().or(message.to()).is_some() || message.subject().is_some()
}

fn write_message(draft: &mut Draft, message: MessageRef<'_>, job: &mut Job<'_>) {
    draft.entitle(message.subject().unwrap_or_default());
    let headers = [
        ("From", message.from().map(people)),
        ("To", message.to().map(people)),
        ("Cc", message.cc().map(people)),
        ("Bcc", message.bcc().map(people)),
        ("Date", message.date().map(|date| date.to_rfc3339())),
        ("Subject", message.subject().map(str::to_owned)),
    ];
    for (name, value) in headers {
        draft.item(&format!("{name}:"), &escape::one_line(&value.unwrap_or_default()));
    }
    for part in bodies(message) {
        write_body(draft, part);
    }
    for (number, part) in (1_u32..).zip(message.attachments()) {
        let subject = part.nested().and_then(|inner| inner.subject());
        let name = part.attachment_name().or(subject).filter(|name| !text::is_blank(name));
        let name = name.map_or_else(|| number.to_string(), str::to_owned);
        // Logos and signatures come with most mail, and are not worth a warning each.
        if is_ornament(part) {
            continue;
        }
        super::enclose(draft, "attachment", &name, |draft| {
            if let Some(inner) = part.nested() {
                write_message(draft, inner, job);
                return Ok(());
            }
            let kind =
                Kind::of(Path::new(&name)).or_else(|refusal| declared_kind(part).ok_or(refusal))?;
            super::write(draft, kind, &contents(part), job)
        });
    }
}

/// The plain form of the body, unless it is only a stub beside the HTML.
fn bodies(message: MessageRef<'_>) -> Vec<MessagePart<'_>> {
    let length = |parts: &[MessagePart<'_>]| {
        let mut draft = Draft::default();
        parts.iter().for_each(|&part| write_body(&mut draft, part));
        draft.text.len()
    };
    let plain: Vec<_> = message.text_body().collect();
    let rich: Vec<_> = message.html_body().collect();
    if 3 * length(&plain) < length(&rich) { rich } else { plain }
}

fn write_body(draft: &mut Draft, part: MessagePart<'_>) {
    let text = || text::decode(&contents(part));
    match part.kind() {
        PartKind::Html => html::write(draft, &text()),
        PartKind::Text => draft.paragraphs(&text()),
        _ => {}
    }
}

/// The library takes text that declares no character set for UTF-8, as attached files often are
/// not. Of those this gives the bytes that were sent.
fn contents(part: MessagePart<'_>) -> Cow<'_, [u8]> {
    let charset = part.content_type().and_then(|kind| kind.attribute("charset"));
    let text = charset.and_then(|_| part.text());
    text.map_or_else(|| part.decoded(), |text| text.into_owned().into_bytes().into())
}

fn declared_kind(part: MessagePart<'_>) -> Option<Kind> {
    let declared = part.content_type()?;
    match (declared.ctype(), declared.subtype()?) {
        (_, "pdf") => Some(Kind::Pdf),
        ("text", "html") => Some(Kind::Html),
        ("text", "csv") => Some(Kind::Csv),
        ("text", _) => Some(Kind::Text),
        _ => None,
    }
}

fn is_ornament(part: MessagePart<'_>) -> bool {
    part.content_type().is_some_and(|declared| {
        declared.ctype() == "image" && part.content_id().is_some()
            || declared.subtype().is_some_and(|subtype| subtype.ends_with("-signature"))
    })
}

fn people(addresses: AddressList<'_>) -> String {
    let person = |person: Mailbox<'_>| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    };
    addresses.mailboxes().map(person).collect::<Vec<_>>().join(", ")
}
