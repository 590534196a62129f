//! ZIP archives, unpacked in memory and within the job's room.

use std::io::{Cursor, Read};
use std::path::Path;

use zip::ZipArchive;
use zip::result::ZipError;

use super::Job;
use crate::draft::Draft;
use crate::kind::Kind;
use crate::refusal::Refusal;
use crate::walk::is_clutter;

/// How old Office files start, and new ones that have a password.
pub(super) const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub(super) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// The members' names, by index.
    pub names: Vec<String>,
}

/// Writes each member as a part of one document.
pub(super) fn write(draft: &mut Draft, bytes: &[u8], job: &mut Job<'_>) -> Result<(), Refusal> {
    let mut archive = Archive::open(bytes)?;
    for (index, name) in archive.names.clone().iter().enumerate() {
        let is_hidden = |part: &str| !matches!(part, "." | "..") && is_clutter(part.as_bytes());
        if name.ends_with('/') || name.split('/').any(is_hidden) {
            continue;
        }
        super::enclose(draft, "file", name, |draft| {
            let kind = Kind::of(Path::new(name))?;
            super::write(draft, kind, &archive.unpack(index, job)?, job)
        });
        if job.room_bytes == 0 {
            return Err(Refusal::UnpacksTooLarge);
        }
    }
    Ok(())
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Refusal> {
        if is_protected_office_file(bytes) {
            return Err(Refusal::Protected);
        }
        let zip = ZipArchive::new(Cursor::new(bytes)).map_err(Refusal::damaged)?;
        let names = zip.file_names().map(|name| Ok(name?.replace('\\', "/")));
        let names = names.collect::<Result<_, ZipError>>().map_err(Refusal::damaged)?;
        Ok(Self { zip, names })
    }

    pub fn unpack(&mut self, index: usize, job: &mut Job<'_>) -> Result<Vec<u8>, Refusal> {
        if self.zip.by_index_raw(index).is_ok_and(|member| member.encrypted()) {
            return Err(Refusal::Protected);
        }
        let member = self.zip.by_index(index).map_err(Refusal::damaged)?;
        let stated_bytes = member.size();
        job.room_bytes = job.room_bytes.saturating_sub(stated_bytes);
        if job.room_bytes == 0 {
            return Err(Refusal::UnpacksTooLarge);
        }
        let mut bytes = Vec::with_capacity(stated_bytes as usize);
        member.take(stated_bytes + 1).read_to_end(&mut bytes).map_err(Refusal::damaged)?;
        if bytes.len() as u64 > stated_bytes {
            return Err(Refusal::damaged("a part is larger than it says"));
        }
        Ok(bytes)
    }
}

/// Office wraps such a file in a compound file, in a stream of this name.
pub(super) fn is_protected_office_file(bytes: &[u8]) -> bool {
    let name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    bytes.starts_with(COMPOUND_FILE) && bytes.windows(name.len()).any(|window| window == name)
}
