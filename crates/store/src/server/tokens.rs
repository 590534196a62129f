//! The file of named tokens. It holds only their digests.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::SetupError;
use crate::{Area, Token};

pub(super) type Digest = [u8; 32];

/// What one token may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    /// The most that it may store. By default there is no limit.
    pub quota: Option<ByteSize>,
    /// The most requests a second. By default 2,000.
    pub rate: Option<NonZeroU32>,
    /// Whether it may only read, as a snapshot's readers do.
    pub read_only: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    #[serde(with = "hex::serde")]
    pub(super) sha256: Digest,
    /// A second token, which may only read.
    pub(super) reader: Option<Reader>,
    #[serde(default, serialize_with = "exactly")]
    quota: Option<ByteSize>,
    rate: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Reader(#[serde(with = "hex::serde")] pub(super) Digest);

impl Entry {
    pub(super) fn allowance(&self, otherwise: Allowance) -> Allowance {
        Allowance {
            quota: self.quota.or(otherwise.quota),
            rate: self.rate.or(otherwise.rate),
            ..otherwise
        }
    }
}

/// Makes a token for `name` in the file `path`. One that it had before stops working, and its
/// vaults, and any allowance that is not given again, stay. A read-only token is a second one for
/// a name that has its first.
pub fn issue_token(path: &Path, name: &str, allowance: Allowance) -> Result<Token, SetupError> {
    check_name(name)?;
    let failed = |cause: io::Error| SetupError(format!("cannot write {}: {cause}", path.display()));
    let path = std::path::absolute(path).map_err(failed)?;
    let folder = path.parent().unwrap_or(&path);
    // Two commands at once must not lose each other's token.
    let turn = std::fs::File::open(folder).map_err(failed)?;
    turn.lock().map_err(failed)?;

    let mut entries = if path.exists() { read(&path)? } else { BTreeMap::new() };
    let mut random = Zeroizing::new([0; 32]);
    aws_lc_rs::rand::fill(&mut *random).expect("the system has a random generator");
    let token = Token::new(&Zeroizing::new(hex::encode(*random)));
    let before = entries.get(name).map_or(allowance, |old| old.allowance(Allowance::default()));
    let (quota, rate) = (allowance.quota.or(before.quota), allowance.rate.or(before.rate));
    let new = digest_of(token.expose().as_bytes());
    let (sha256, reader) = match (entries.get(name), allowance.read_only) {
        (old, false) => (new, old.and_then(|old| old.reader)),
        (Some(old), true) => (old.sha256, Some(Reader(new))),
        (None, true) => {
            return Err(SetupError(format!("{name} has no token yet; make its own one first")));
        }
    };
    entries.insert(name.to_owned(), Entry { sha256, reader, quota, rate });

    let text = toml::to_string(&entries).expect("entries can be written");
    let mut draft =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path));
    let file = draft.as_mut().map_err(|cause| failed(cause.kind().into()))?;
    file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all()).map_err(failed)?;
    draft.map_err(failed)?.persist(&path).map_err(|failure| failed(failure.error))?;
    turn.sync_all().map_err(failed)?;
    Ok(token)
}

pub(super) fn read(path: &Path) -> Result<BTreeMap<String, Entry>, SetupError> {
    let shown = path.display();
    let text = std::fs::read_to_string(path).map_err(|cause| {
        SetupError(format!(
            "cannot read {shown}: {cause}; `veilrag-store token` makes it, in UTF-8"
        ))
    })?;
    // The parser's own report quotes the line, where someone may have pasted a token.
    let entries: BTreeMap<String, Entry> = toml::from_str(&text).map_err(|cause| {
        let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        SetupError(format!(
            "{shown} is malformed at line {}; each [name] has sha256 = \"HEX\", and may have \
             quota = \"10 GB\" and rate = 100",
            before.matches('\n').count() + 1
        ))
    })?;
    entries.keys().try_for_each(|name| check_name(name))?;
    Ok(entries)
}

pub(super) fn digest_of(token: &[u8]) -> Digest {
    digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// A size's own text is rounded.
#[expect(clippy::ref_option, reason = "serde passes a reference")]
fn exactly<S: serde::Serializer>(size: &Option<ByteSize>, out: S) -> Result<S::Ok, S::Error> {
    size.map(|size| size.as_u64()).serialize(out)
}

fn check_name(name: &str) -> Result<(), SetupError> {
    let mend = "a token's name must have 1 to 40 of a-z, 0-9 and the hyphen";
    (Area::is_name(name) && name.len() <= 40).then_some(()).ok_or(SetupError(mend.to_owned()))
}
