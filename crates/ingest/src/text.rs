//! The one place where the bytes of a file become text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::{Captures, Regex};

use crate::error::{Error, Fault};
use crate::progress::{Metered, Progress};

const STREAM_BUFFER_BYTES: usize = 256 << 10;

/// Reads a file that a person saved, in whatever encoding and with whatever line ends.
pub fn read(path: &Path, limit_bytes: u64) -> Result<String, Error> {
    Ok(decode(&read_bytes(path, limit_bytes)?))
}

/// Reads a whole file, unless it is over the limit.
pub fn read_bytes(path: &Path, limit_bytes: u64) -> Result<Vec<u8>, Error> {
    let file = File::open(path).map_err(Error::io(path))?;
    let stated_bytes = file.metadata().map_err(Error::io(path))?.len();
    let mut bytes = Vec::new();
    if stated_bytes <= limit_bytes {
        // A pipe states no length, so the read has its own bound.
        file.take(limit_bytes + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    }
    if stated_bytes.max(bytes.len() as u64) > limit_bytes {
        let cause = format!("it is over the limit of {} MiB", limit_bytes >> 20);
        return Err(Fault::new(cause, "split it into smaller files").in_file(path));
    }
    Ok(bytes)
}

/// The text that a person saved, in whatever encoding and with whatever line ends.
pub fn decode(bytes: &[u8]) -> String {
    let (text, _, _) = guess(bytes).expect("a slice can be read").decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Opens a file that a person saved and that may be too large to hold, as UTF-8.
pub fn open(path: &Path) -> Result<impl BufRead + Send + use<>, Error> {
    let mut file = File::open(path).map_err(Error::io(path))?;
    let encoding = guess(BufReader::new(&file)).map_err(Error::io(path))?;
    file.rewind().map_err(Error::io(path))?;
    let mut builder = DecodeReaderBytesBuilder::new();
    let decoded = builder.encoding(Some(encoding)).bom_override(true).build(file);
    Ok(BufReader::with_capacity(STREAM_BUFFER_BYTES, decoded))
}

fn guess(mut bytes: impl BufRead) -> std::io::Result<&'static encoding_rs::Encoding> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    loop {
        let piece = bytes.fill_buf()?;
        let length = piece.len();
        detector.feed(piece, length == 0);
        if length == 0 {
            return Ok(detector.guess(None, Utf8Detection::Allow));
        }
        bytes.consume(length);
    }
}

/// Opens a file that a program wrote and that may be too large to hold: UTF-8, unless a
/// byte-order mark says otherwise. Invalid UTF-8 passes through, for the parser to refuse.
pub(crate) fn stream<'a>(
    path: &Path,
    progress: &'a Progress<'a>,
) -> Result<impl BufRead + use<'a>, Error> {
    let file = File::open(path).map_err(Error::io(path))?;
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(Metered(file, progress));
    Ok(BufReader::with_capacity(STREAM_BUFFER_BYTES, decoded))
}

/// A document's text without what copying and exporting leave in it: other line ends, no-break
/// spaces, byte-order marks, padding NULs and a terminal's colour codes.
pub fn tidy(text: &str) -> Cow<'_, str> {
    static DEBRIS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\r\n?|\u{a0}|\u{feff}|\x00|\x1b\[[0-9;]*m").expect("a valid pattern")
    });
    DEBRIS.replace_all(text, |found: &Captures<'_>| match &found[0] {
        "\r\n" | "\r" => "\n",
        "\u{a0}" => " ",
        _ => "",
    })
}

/// Whether there is nothing to see in `text`.
pub fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Text may have a stray control character. In images and archives, one byte in ten is one.
pub fn is_binary(text: &str) -> bool {
    let controls = text.bytes().filter(|byte| matches!(byte, 0..=0x07 | 0x0e..=0x1a)).count();
    controls > 1 + text.len() / 64
}
