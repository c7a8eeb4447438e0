//! A file as rows of cells, numbered as its author sees them.

use std::error::Error;
use std::io::{Cursor, Read};
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, SheetVisible, Xlsx};

use super::cell::Cell;
use super::xlsx::{CellNote, Layout, Tab};
use super::{SheetError, xlsx};

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;
const MAX_ROW_BYTES: u64 = 1 << 20;
/// A workbook's cells further right than this are not read.
const COLUMNS_READ: usize = 256;
/// A spreadsheet's cell holds 32,767 characters.
const MAX_CELL_BYTES: usize = 128 << 10;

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
            return Self::tabs(bytes, tab);
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            let row = bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count() + 1;
            SheetError::File(format!("row {row} is not UTF-8: save the file as \"CSV UTF-8\" or as .xlsx"))
        })?;
        Ok(b",;\t".map(|separator| Self::Text(text, separator)).into())
    }

    /// Those that are visible, or the one that is named.
    fn tabs(bytes: &'a [u8], tab: Option<&str>) -> Result<Vec<Self>, SheetError> {
        if let Some(problem) = xlsx::is_too_large(bytes).map_err(not_a_workbook)? {
            return Err(SheetError::File(format!("{problem}: save the tab as \"CSV UTF-8\", or split it")));
        }
        let workbook = Xlsx::new(Cursor::new(bytes)).map_err(not_a_workbook)?;
        let names = workbook.sheet_names();
        if let Some(tab) = tab.filter(|tab| !names.iter().any(|name| name == tab)) {
            return Err(SheetError::File(format!("there is no sheet {tab:?}, only {names:?}")));
        }
        let sheets = workbook.sheets_metadata().iter();
        let wanted = sheets.filter(|sheet| tab.map_or(sheet.visible == SheetVisible::Visible, |tab| tab == sheet.name));
        Ok(wanted.map(|sheet| Self::Tab(bytes, sheet.name.clone())).collect())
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

    pub fn tab(&self) -> Option<&str> {
        match self {
            Self::Text(..) => None,
            Self::Tab(_, name) => Some(name),
        }
    }

    pub fn layout(&self) -> Result<Layout, SheetError> {
        match self {
            Self::Text(..) => Ok(Layout::default()),
            Self::Tab(bytes, name) => Tab::open(bytes, name).and_then(|mut tab| tab.layout()).map_err(not_a_workbook),
        }
    }
}

fn visit_text(
    text: &str,
    separator: u8,
    each: &mut impl FnMut(GridRow<'_>) -> ControlFlow<()>,
) -> Result<(), SheetError> {
    // The reader gets its bytes one allowance at a time, because it would hold a row of any length.
    let bytes = text.as_bytes().take(MAX_ROW_BYTES);
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(bytes);
    let line_end = if text.contains('\n') { b'\n' } else { b'\r' };
    let mut record = csv::StringRecord::new();
    let mut row = 1;
    let mut counted_to = 0;
    loop {
        let read = reader.read_record(&mut record);
        // The reader's own line numbers leave out empty rows.
        let from = record.position().map_or(0, |position| position.byte() as usize);
        let start = from + text.as_bytes()[from..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        row += text.as_bytes()[counted_to..start].iter().filter(|byte| **byte == line_end).count();
        counted_to = start;
        if reader.get_ref().limit() == 0 || record.len() > MAX_COLUMNS {
            let limit = MAX_ROW_BYTES >> 20;
            return Err(SheetError::File(format!(
                "row {row} has more than {MAX_COLUMNS} cells or {limit} MiB, or a quote (\") that is never closed"
            )));
        }
        if !read.map_err(|error| SheetError::File(error.to_string()))? {
            return Ok(());
        }
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let cells: Vec<Cell> = record.iter().map(Cell::text).collect();
        let text = text.get(start..reader.position().byte() as usize).unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        if each(GridRow { number: row, cells: &cells, text }).is_break() {
            return Ok(());
        }
    }
}

/// Cell by cell, since one forgotten cell far away would make the whole range enormous.
fn visit_tab(
    bytes: &[u8],
    name: &str,
    each: &mut impl FnMut(GridRow<'_>) -> ControlFlow<()>,
) -> Result<(), Box<dyn Error>> {
    let mut workbook = Xlsx::new(Cursor::new(bytes))?;
    let mut reader = match workbook.worksheet_cells_reader(name) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(()),
        reader => reader?,
    };
    let mut tab = Tab::open(bytes, name)?;
    let mut notes = tab.cell_notes()?;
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
        let note = notes.next()?;
        if (column as usize) < COLUMNS_READ {
            cells.resize(column as usize, Cell::text(""));
            cells.push(cell(next.get_value(), note));
        }
    }
}

fn cell(value: &DataRef<'_>, CellNote { was_never_calculated, format }: CellNote) -> Cell {
    let text = |text: &str| match text.len() {
        1.. if format.changes_text => Cell::Other("shown with more text than it holds, because of its format"),
        ..=MAX_CELL_BYTES => Cell::text(text),
        _ => Cell::Other("longer than a spreadsheet's cell can be"),
    };
    let number = |number: f64| {
        // A spreadsheet shows 15 digits, so 100 times 1.1 is 110 there.
        let shown = format!("{number:.14e}").parse().unwrap_or(number);
        if format.changes_numbers { Cell::FormattedNumber(shown) } else { Cell::Number(shown) }
    };
    match value {
        _ if was_never_calculated => Cell::NeverCalculated,
        DataRef::Empty => Cell::text(""),
        DataRef::String(value) => text(value),
        DataRef::SharedString(value) => text(value),
        DataRef::Int(value) => number(*value as f64),
        DataRef::Float(value) => number(*value),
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
