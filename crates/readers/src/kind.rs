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

impl Kind {
    pub fn of(path: &Path) -> Result<Self, Refusal> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let unsupported = |instead: &str| Err(Refusal::Unsupported(instead.to_owned()));
        Ok(match extension.to_str().unwrap_or_default() {
            "txt" | "text" | "log" => Self::Text,
            "md" | "markdown" => Self::Markdown,
            "csv" | "tsv" | "tab" | "psv" => Self::Csv,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "html" | "htm" | "xhtml" => Self::Html,
            "eml" => Self::Mail,
            "pdf" => Self::Pdf,
            "docx" | "docm" | "dotx" => Self::Word,
            "pptx" | "pptm" | "ppsx" => Self::Slides,
            "xlsx" | "xlsm" | "xlsb" | "xltx" | "xls" | "ods" => Self::Workbook,
            "zip" => Self::Zip,
            "doc" | "odt" | "rtf" | "pages" => return unsupported(".docx"),
            "ppt" | "odp" => return unsupported(".pptx"),
            "msg" | "mbox" | "pst" => return unsupported(".eml files"),
            _ => return unsupported(".pdf, .docx, .xlsx, .html, .md or .txt"),
        })
    }

    /// Whether a small file can make its parser take much time, memory or stack.
    pub fn needs_confining(self) -> bool {
        !matches!(self, Self::Text | Self::Markdown | Self::Csv | Self::Json | Self::JsonLines)
    }
}
