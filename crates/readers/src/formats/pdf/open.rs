//! Loads a PDF, with a password if it needs one.

use pdf_extract::encryption::PasswordAlgorithm;
use pdf_extract::{Document, LoadOptions, Object};
use regex::bytes::Regex;

use crate::refusal::Refusal;

/// From this revision of encryption on, passwords are UTF-8 and the owner's gives the key too.
const UNICODE_REVISION: i64 = 5;

/// One that only forbids printing or copying opens with no password.
pub(super) fn open(bytes: &[u8], passwords: &[&str]) -> Result<Document, Refusal> {
    // Transfers pad files, and the library looks for the end only in the last few bytes.
    let end = bytes.iter().rposition(|&byte| byte > b' ');
    let bytes = end.map_or(bytes, |end| &bytes[..=end]);
    let locked = Document::load_mem(bytes).map_err(Refusal::damaged)?;
    let Ok(encryption) = locked.get_encrypted() else { return Ok(locked) };
    let revision = encryption.get(b"R").and_then(Object::as_i64).map_err(Refusal::damaged)?;
    // Of an older revision, the library accepts the owner's password and then decrypts to noise.
    let opens = |password: &&&str| {
        locked.authenticate_user_password(password).is_ok()
            || revision >= UNICODE_REVISION && locked.authenticate_password(password).is_ok()
    };
    let opened = match passwords.iter().find(opens) {
        None if passwords.is_empty() => return Err(Refusal::PasswordNeeded),
        None => return Err(Refusal::WrongPassword),
        Some(password) if password.is_ascii() || revision >= UNICODE_REVISION => {
            let password = Some((*password).to_owned());
            Document::load_mem_with_options(
                bytes,
                LoadOptions { password, ..LoadOptions::default() },
            )
        }
        Some(password) => decrypt_after_loading(bytes, &locked, password),
    };
    opened.map_err(Refusal::damaged)
}

/// The loader derives the key from a password's UTF-8, where older revisions take a byte for each
/// letter. So the names that make it decrypt and unpack are hidden from it until it is done.
fn decrypt_after_loading(
    bytes: &[u8],
    locked: &Document,
    password: &str,
) -> Result<Document, pdf_extract::Error> {
    let names = Regex::new(r"(?-u)/[EO](ncrypt|bjStm)\b").expect("a valid pattern");
    let mut document = Document::load_mem(&names.replace_all(bytes, b"/_$1"))?;
    for stream in document.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        if stream.dict.has_type(b"_bjStm") {
            stream.dict.set("Type", "ObjStm");
        }
    }
    document.trailer.set("Encrypt", locked.trailer.get(b"Encrypt")?.clone());
    document.decrypt_raw(PasswordAlgorithm::try_from(locked)?.sanitize_password(password)?)?;
    Ok(document)
}
