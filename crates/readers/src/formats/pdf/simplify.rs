//! Rewrites a PDF in the terms that the text extractor knows. It passes over some operators that
//! show text, runs a picture's pixels as operators, and panics on many colours and fonts.

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream};

/// All that places or shows text.
const KEPT: [&str; 18] = [
    "q", "Q", "cm", "Do", "BT", "ET", "T*", "Td", "TD", "Tm", "Tf", "Tj", "TJ", "Tc", "Tw", "Tz",
    "TL", "Ts",
];

/// Maps each code of two bytes to the character of that number.
const UNICODE_MAP: &[u8] =
    b"2 beginbfrange\n<0000> <d7ff> <0000>\n<e000> <ffff> <e000>\nendbfrange\n";

/// Simplifies what pages share: pictures, reused drawings and fonts.
pub(super) fn resources(document: &mut Document) {
    let unicode_map = document.add_object(Stream::new(Dictionary::new(), UNICODE_MAP.to_vec()));
    for object in document.objects.values_mut() {
        match object {
            Object::Stream(stream) => match stream.dict.get(b"Subtype").and_then(Object::as_name) {
                Ok(b"Image") => stream.set_plain_content(Vec::new()),
                Ok(b"Form") => {
                    if let Ok(simple) = stream.get_plain_content().and_then(|it| text_only(&it)) {
                        stream.set_plain_content(simple);
                    }
                }
                _ => {}
            },
            // Chinese, Japanese and Korean fonts that are not embedded, such as `UniJIS-UCS2-H`.
            Object::Dictionary(font) if font.get(b"Encoding").is_ok_and(is_unicode) => {
                font.set("Encoding", "Identity-H");
                font.set("ToUnicode", unicode_map);
            }
            _ => {}
        }
    }
}

pub(super) fn page(document: &mut Document, page: ObjectId) -> Result<(), pdf_extract::Error> {
    let simple = text_only(&document.get_page_content(page)?)?;
    let contents = document.add_object(Stream::new(Dictionary::new(), simple));
    document.get_dictionary_mut(page)?.set("Contents", contents);
    Ok(())
}

fn is_unicode(encoding: &Object) -> bool {
    let mut parts = encoding.as_name().unwrap_or_default().split(|&byte| byte == b'-');
    parts.any(|part| matches!(part, b"UCS2" | b"UTF16"))
}

fn text_only(content: &[u8]) -> Result<Vec<u8>, pdf_extract::Error> {
    let mut operations = Vec::new();
    for mut operation in Content::decode(content)?.operations {
        match operation.operator.as_str() {
            // Each moves to the next line, and shows its last operand.
            "'" | "\"" => {
                let text = operation.operands.pop().into_iter().collect();
                operations.extend([Operation::new("T*", Vec::new()), Operation::new("Tj", text)]);
            }
            operator if KEPT.contains(&operator) => operations.push(operation),
            _ => {}
        }
    }
    Content { operations }.encode()
}
