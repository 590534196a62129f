//! LightRAG's JSON files, each of which is one object that may be too large to hold.

use std::io::{self, BufRead};
use std::path::Path;

use serde_json::Value;
use struson::reader::{JsonReader, JsonStreamReader, ReaderError, SyntaxErrorKind};
use struson::serde::DeserializerError;

use crate::error::{COPY_AGAIN, Error, Fault, MEND_THE_ROW, Place};
use crate::progress::Progress;
use crate::text;

/// A reader that stands before a member's value.
pub(super) type Json<'a> = JsonStreamReader<Box<dyn BufRead + 'a>>;

/// Why a visitor gave up on a file.
pub(super) enum Stop {
    /// The fault is where the reader stands.
    Here(Fault),
    /// The fault has a better place than a line.
    Placed(Error),
}

/// Shows `visit` the key of each member. It must read or skip that member's value.
pub(super) fn for_each_member(
    path: &Path,
    progress: &Progress<'_>,
    mut visit: impl FnMut(String, &mut Json<'_>) -> Result<(), Stop>,
) -> Result<(), Error> {
    let mut stream = text::stream(path, progress)?;
    if stream.fill_buf().map_err(Error::io(path))?.is_empty() {
        return Err(Fault::new("the file is empty", COPY_AGAIN).in_file(path));
    }
    let mut json: Json<'_> = JsonStreamReader::new(Box::new(stream));
    let mut walk = || {
        json.begin_object()?;
        while json.has_next()? {
            visit(json.next_name_owned()?, &mut json)?;
        }
        Ok(json.end_object()?)
    };
    let walked: Result<(), Stop> = walk();
    let line = json.current_position(false).line_pos.map_or(0, |position| position.line) + 1;
    let ended = walked.and_then(|()| Ok(json.consume_trailing_whitespace()?));
    ended.map_err(|stop| match stop {
        Stop::Here(fault) => fault.at(Place::Line(path.to_owned(), line)),
        Stop::Placed(error) => error,
    })
}

/// A number, which some exporters write with a point or in quotes.
pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Here(fault)
    }
}

impl From<ReaderError> for Stop {
    fn from(error: ReaderError) -> Self {
        let cause = match error {
            ReaderError::SyntaxError(error)
                if error.kind == SyntaxErrorKind::IncompleteDocument =>
            {
                "the file is cut short".to_owned()
            }
            ReaderError::SyntaxError(error) => format!("it is not valid JSON ({})", error.kind),
            ReaderError::UnexpectedValueType { expected, actual, .. } => {
                format!("it has a JSON {actual} where LightRAG writes a JSON {expected}")
            }
            ReaderError::IoError { error, .. } => error.to_string(),
            other => other.to_string(),
        };
        Fault::new(cause, COPY_AGAIN).into()
    }
}

impl From<DeserializerError> for Stop {
    fn from(error: DeserializerError) -> Self {
        match error {
            DeserializerError::ReaderError(error) => error.into(),
            other => Fault::new(other.to_string(), MEND_THE_ROW).into(),
        }
    }
}

impl From<io::Error> for Stop {
    /// A streamed string gives its errors as I/O errors.
    fn from(error: io::Error) -> Self {
        let cause = format!("a string is cut short or damaged ({error})");
        Fault::new(cause, COPY_AGAIN).into()
    }
}
