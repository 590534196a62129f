//! The one place where the bytes of a file become text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Fault};
use crate::limits::MAX_FILE_BYTES;
use crate::progress::{Metered, Progress};

const STREAM_BUFFER_BYTES: usize = 256 << 10;

/// Reads a file that a person saved, in whatever encoding and with whatever line ends.
pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let file = File::open(path).map_err(Error::io(path))?;
    let stated_bytes = file.metadata().map_err(Error::io(path))?.len();
    let mut bytes = Vec::new();
    if stated_bytes <= MAX_FILE_BYTES {
        // A pipe states no length, so the read has its own bound.
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    }
    if stated_bytes.max(bytes.len() as u64) > MAX_FILE_BYTES {
        let cause = format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Fault::new(cause, "split it into smaller files").in_file(path));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(&bytes, true);
    let (text, _, _) = detector.guess(None, Utf8Detection::Allow).decode(&bytes);
    Ok(with_line_feeds(&text).into_owned())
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

/// Turns CRLF and CR line ends into LF.
pub(crate) fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Whether there is nothing to see in `text`.
pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c == '\u{feff}')
}
