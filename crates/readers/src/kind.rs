//! The formats, as file names tell them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Text,
    Markdown,
    Csv,
    Json,
    JsonLines,
    Html,
    Mail,
    Pdf,
    Word,
    Slides,
    Workbook,
    Zip,
}

const EXTENSIONS: [(Kind, &str); 12] = [
    (Kind::Text, "txt text log"),
    (Kind::Markdown, "md markdown"),
    (Kind::Csv, "csv tsv tab psv"),
    (Kind::Json, "json"),
    (Kind::JsonLines, "jsonl ndjson"),
    (Kind::Html, "html htm xhtml"),
    (Kind::Mail, "eml"),
    (Kind::Pdf, "pdf"),
    (Kind::Word, "docx docm dotx"),
    (Kind::Slides, "pptx pptm ppsx"),
    (Kind::Workbook, "xlsx xlsm xlsb xltx xls ods"),
    (Kind::Zip, "zip"),
];

/// The extensions of the files that can be read, with no dot.
pub fn extensions() -> impl Iterator<Item = &'static str> {
    EXTENSIONS.iter().flat_map(|(_, all)| all.split(' '))
}

impl Kind {
    pub fn of(path: &Path) -> Result<Self, Refusal> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let unsupported = |instead: &str| Err(Refusal::Unsupported(instead.to_owned()));
        let extension = extension.to_str().unwrap_or_default();
        let known = EXTENSIONS.iter().find(|(_, all)| all.split(' ').any(|it| it == extension));
        if let Some(&(kind, _)) = known {
            return Ok(kind);
        }
        match extension {
            "doc" | "odt" | "rtf" | "pages" => unsupported(".docx"),
            "ppt" | "odp" => unsupported(".pptx"),
            "msg" | "mbox" | "pst" => unsupported(".eml files"),
            _ => unsupported(".pdf, .docx, .xlsx, .html, .md or .txt"),
        }
    }

    /// Whether a small file can make its parser take much time, memory or stack.
    pub fn needs_confining(self) -> bool {
        !matches!(self, Self::Text | Self::Markdown | Self::Csv | Self::Json | Self::JsonLines)
    }
}
