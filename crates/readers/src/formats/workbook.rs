//! Spreadsheets: each sheet's values, with dates as dates.

use std::io::Cursor;

use calamine::{Data, ExcelDateTime, Reader, Sheets, Xls, XlsError};

use super::archive::{Archive, COMPOUND_FILE, is_protected_office_file};
use super::{Job, decoded, delimited, html};
use crate::draft::Draft;
use crate::refusal::Refusal;
use crate::table::{self, Row};

pub(super) fn write(draft: &mut Draft, bytes: &[u8], job: &mut Job<'_>) -> Result<(), Refusal> {
    let mut workbook = if bytes.starts_with(COMPOUND_FILE) && !is_protected_office_file(bytes) {
        Sheets::Xls(Xls::new(Cursor::new(bytes)).map_err(|error| match error {
            XlsError::Password => Refusal::Protected,
            other => Refusal::damaged(other),
        })?)
    } else if bytes.starts_with(COMPOUND_FILE) || bytes.starts_with(b"PK") {
        // The library unpacks without a bound, so each part is tried within ours first.
        let mut archive = Archive::open(bytes)?;
        (0..archive.names.len()).try_for_each(|index| archive.unpack(index, job).map(drop))?;
        calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(Refusal::damaged)?
    } else {
        return write_export(draft, bytes);
    };
    for name in workbook.sheet_names() {
        draft.mark("sheet", &name);
        match rows(&mut workbook, &name) {
            Ok(rows) => table::write_sheet(draft, rows),
            Err(cause) => draft.fail(&format!("sheet {name}: {}", Refusal::damaged(cause))),
        }
    }
    Ok(())
}

/// Many programs export a web page or delimited text under a spreadsheet's name.
fn write_export(draft: &mut Draft, bytes: &[u8]) -> Result<(), Refusal> {
    let text = decoded(bytes).map_err(|_| Refusal::damaged("it is no spreadsheet"))?;
    if text.contains("urn:schemas-microsoft-com:office:spreadsheet") {
        return Err(Refusal::Unsupported(".xlsx".to_owned()));
    }
    if !text.trim_start().starts_with('<') {
        return delimited::write(draft, &text);
    }
    html::write(draft, &text);
    Ok(())
}

fn rows(workbook: &mut Sheets<Cursor<&[u8]>>, sheet: &str) -> Result<Vec<Row>, calamine::Error> {
    let Sheets::Xlsx(xlsx) = workbook else {
        let range = workbook.worksheet_range(sheet)?;
        return Ok(range.rows().map(|row| row.iter().map(shown).collect()).collect());
    };
    // Cell by cell, since one stray value far away would make a whole range take gigabytes.
    let mut cells = match xlsx.worksheet_cells_reader(sheet) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(Vec::new()),
        cells => cells?,
    };
    let mut rows = std::collections::BTreeMap::<u32, Row>::new();
    while let Some(cell) = cells.next_cell()? {
        let ((row, column), text) = (cell.get_position(), shown(&cell.get_value().clone().into()));
        if !text.is_empty() {
            let (row, column) = (rows.entry(row).or_default(), column as usize);
            row.resize(row.len().max(column + 1), String::new());
            row[column] = text;
        }
    }
    Ok(rows.into_values().collect())
}

fn shown(cell: &Data) -> String {
    match cell {
        // A spreadsheet shows 15 digits, which hides the error of binary fractions.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::Bool(truth) => truth.to_string().to_uppercase(),
        Data::DateTime(moment) => shown_moment(moment),
        Data::DateTimeIso(moment) => moment.trim_end_matches("T00:00:00").replace('T', " "),
        other => other.to_string(),
    }
}

fn shown_moment(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    let seconds = (days.abs() * 86_400.0).round() as u64;
    let clock = |seconds: u64| match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (hours, minutes, 0) => format!("{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{hours:02}:{minutes:02}:{seconds:02}"),
    };
    if moment.is_duration() || days < 1.0 {
        return format!("{}{}", if days < 0.0 { "-" } else { "" }, clock(seconds));
    }
    let (year, month, day, hours, minutes, seconds, _) = moment.to_ymd_hms_milli();
    match u64::from(hours) * 3600 + u64::from(minutes) * 60 + u64::from(seconds) {
        0 => format!("{year:04}-{month:02}-{day:02}"),
        seconds => format!("{year:04}-{month:02}-{day:02} {}", clock(seconds)),
    }
}
