//! A file as rows of cells, numbered as its author sees them.

use std::io::Cursor;
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, Xlsx};

use super::cell::Cell;
use super::{SheetError, hidden};

/// A workbook's cells further right than this are not read.
const MAX_COLUMNS: usize = 256;

/// One way to read a file: a text with one separator, or one tab of a workbook.
#[derive(Clone)]
pub enum Grid<'a> {
    Text(&'a str, u8),
    Tab(&'a [u8], String),
}

pub struct GridRow<'a> {
    pub number: usize,
    pub cells: &'a [Cell],
    /// As it stands in a text file, where it may span lines. Empty in a workbook.
    pub text: &'a str,
}

impl<'a> Grid<'a> {
    pub fn candidates(bytes: &'a [u8], tab: Option<&str>) -> Result<Vec<Self>, SheetError> {
        if bytes.starts_with(b"PK\x03\x04") {
            let names = Xlsx::new(Cursor::new(bytes)).map_err(not_a_workbook)?.sheet_names();
            if let Some(tab) = tab.filter(|tab| !names.iter().any(|name| name == tab)) {
                return Err(SheetError::File(format!("there is no sheet {tab:?}, only {names:?}")));
            }
            return Ok(names
                .into_iter()
                .filter(|name| tab.is_none_or(|tab| tab == name))
                .map(|name| Self::Tab(bytes, name))
                .collect());
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            let row = bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count() + 1;
            SheetError::File(format!("row {row} is not UTF-8: save the file as \"CSV UTF-8\" or as .xlsx"))
        })?;
        Ok(b",;\t".map(|separator| Self::Text(text, separator)).into())
    }

    pub fn visit(&self, mut each: impl FnMut(GridRow<'_>) -> ControlFlow<()>) -> Result<(), SheetError> {
        match self {
            Self::Text(text, separator) => visit_text(text, *separator, &mut each),
            Self::Tab(bytes, name) => visit_tab(bytes, name, &mut each).map_err(not_a_workbook),
        }
    }

    pub fn separator(&self) -> Option<char> {
        match self {
            Self::Text(_, separator) => Some(char::from(*separator)),
            Self::Tab(..) => None,
        }
    }

    /// In rising order.
    pub fn hidden_rows(&self) -> Result<Vec<usize>, SheetError> {
        match self {
            Self::Text(..) => Ok(Vec::new()),
            Self::Tab(bytes, name) => hidden::rows(bytes, name).map_err(not_a_workbook),
        }
    }
}

fn visit_text(
    text: &str,
    separator: u8,
    each: &mut impl FnMut(GridRow<'_>) -> ControlFlow<()>,
) -> Result<(), SheetError> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let line_end = if text.contains('\n') { b'\n' } else { b'\r' };
    let mut record = csv::StringRecord::new();
    let mut row = 1;
    let mut counted_to = 0;
    while reader.read_record(&mut record).map_err(|error| SheetError::File(error.to_string()))? {
        // The reader's own line numbers leave out empty rows.
        let from = record.position().map_or(0, |position| position.byte() as usize);
        let start = from + text.as_bytes()[from..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        row += text.as_bytes()[counted_to..start].iter().filter(|byte| **byte == line_end).count();
        counted_to = start;
        let cells: Vec<Cell> = record.iter().map(Cell::text).collect();
        let text = text.get(start..reader.position().byte() as usize).unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        if each(GridRow { number: row, cells: &cells, text }).is_break() {
            break;
        }
    }
    Ok(())
}

/// Cell by cell, since one forgotten cell far away would make the whole range enormous.
fn visit_tab(
    bytes: &[u8],
    name: &str,
    each: &mut impl FnMut(GridRow<'_>) -> ControlFlow<()>,
) -> Result<(), calamine::XlsxError> {
    let mut workbook = Xlsx::new(Cursor::new(bytes))?;
    let mut reader = match workbook.worksheet_cells_reader(name) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(()),
        reader => reader?,
    };
    let mut cells = Vec::new();
    let mut current = 0;
    loop {
        let next = reader.next_cell()?;
        if next.as_ref().is_none_or(|cell| cell.get_position().0 != current)
            && each(GridRow { number: current as usize + 1, cells: &std::mem::take(&mut cells), text: "" }).is_break()
        {
            return Ok(());
        }
        let Some(next) = next else { return Ok(()) };
        let (row, column) = next.get_position();
        current = row;
        if (column as usize) < MAX_COLUMNS {
            cells.resize(column as usize, Cell::text(""));
            cells.push(cell(next.get_value()));
        }
    }
}

fn cell(value: &DataRef<'_>) -> Cell {
    match value {
        DataRef::Empty => Cell::text(""),
        DataRef::String(text) => Cell::text(text),
        DataRef::SharedString(text) => Cell::text(text),
        DataRef::Int(number) => Cell::Number(*number as f64),
        DataRef::Float(number) => Cell::Number(*number),
        DataRef::Bool(truth) => Cell::Truth(*truth),
        DataRef::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            Cell::Date(format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}"))
        }
        DataRef::DateTimeIso(text) => Cell::Date(text.clone()),
        DataRef::DateTime(_) | DataRef::DurationIso(_) => Cell::Other("a length of time"),
        DataRef::Error(_) => Cell::Other("a formula's error"),
    }
}

fn not_a_workbook(error: impl std::fmt::Display) -> SheetError {
    SheetError::File(format!("it cannot be read as a workbook ({error}): save it as .xlsx or as \"CSV UTF-8\""))
}
