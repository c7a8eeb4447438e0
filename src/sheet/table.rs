//! Finding the header in a grid, and gathering what is wrong with the rows below it.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ops::ControlFlow;

use super::cell::{Cell, quote};
use super::grid::{Grid, GridRow};
use super::number::{Evidence, Mark};
use super::problems::{Problems, SheetError};
use super::quotes;
use super::xlsx::MergedRange;

const MAX_ROWS: usize = 2_000_000;
/// Rows of title and notes that may stand above the header.
const MAX_ROWS_ABOVE: usize = 100;
const MAX_COLUMNS_LISTED: usize = 20;
const OPEN_QUOTE: &str = "has a quote (\") that its cell does not close: close it, or remove it";
const NEVER_CALCULATED: &str = "is a formula that was never calculated: open the workbook in a spreadsheet, \
    recalculate it, and save it";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Column {
    name: &'static str,
    aliases: &'static [&'static str],
    required: bool,
}

impl Column {
    pub const fn required(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { name, aliases, required: true }
    }

    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Letter case, spaces and punctuation are of no account.
    fn heads(self, cell: &Cell) -> bool {
        let letters = |text: &str| {
            text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>()
        };
        matches!(cell, Cell::Text(text) if self.aliases.iter().chain([&self.name]).any(|name| letters(name) == letters(text)))
    }
}

pub struct Table<'a, const N: usize> {
    grid: Grid<'a>,
    columns: [Column; N],
    header_row: usize,
    header: Vec<Cell>,
    places: [Option<usize>; N],
    required_places: Vec<usize>,
    problems: Problems,
    warnings: Vec<String>,
}

impl<'a, const N: usize> Table<'a, N> {
    pub fn open(bytes: &'a [u8], tab: Option<&str>, columns: [Column; N]) -> Result<Self, SheetError> {
        let required = || columns.iter().filter(|column| column.required);
        let mut missing: Vec<&str> = required().map(|column| column.name).collect();
        let mut found = Vec::new();
        let mut open_quote = None;
        let mut unreadable = None;
        let mut is_a_workbook = true;
        for grid in Grid::candidates(bytes, tab)? {
            is_a_workbook = grid.tab().is_some();
            let mut above = 0;
            let visited = grid.visit(|GridRow { number: row, cells, text }| {
                if grid.separator().is_some_and(|separator| quotes::has_open_quote(text, separator)) {
                    open_quote.get_or_insert(row);
                }
                let lacks: Vec<&str> = required()
                    .filter(|column| !cells.iter().any(|cell| column.heads(cell)))
                    .map(|column| column.name)
                    .collect();
                if lacks.is_empty() {
                    found.push((grid.clone(), row, cells.to_vec()));
                    return ControlFlow::Break(());
                }
                if lacks.len() < missing.len() {
                    missing = lacks;
                }
                above += 1;
                if above > MAX_ROWS_ABOVE { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            // Under a wrong separator, a quote may seem never to close.
            unreadable = unreadable.or(visited.err());
        }
        if let Some(error) = unreadable.filter(|_| is_a_workbook || found.is_empty()) {
            return Err(error);
        }
        if let [(Grid::Tab(_, first), ..), (Grid::Tab(_, second), ..), ..] = &found[..] {
            return Err(SheetError::TwoTabs(first.clone(), second.clone()));
        }
        // A lone `player;` is a header under any separator, and the right one splits it.
        let first = found.into_iter().min_by_key(|(_, row, header)| (*row, Reverse(header.len())));
        let Some((grid, header_row, header)) = first else {
            let all: Vec<&str> = required().map(|column| column.name).collect();
            let advice = match open_quote {
                Some(row) => format!("Row {row} {OPEN_QUOTE}"),
                None if is_a_workbook => "A hidden tab is read only if it is named".to_owned(),
                None => "Cells must be split by commas, semicolons or tabs, in UTF-8".to_owned(),
            };
            let all = all.join(", ");
            let missing = missing.join(", ");
            let place = if is_a_workbook && tab.is_none() { "visible tab" } else { "row" };
            return Err(SheetError::NoHeader(format!(
                "no {place} has the headers {all}; missing: {missing}. {advice}"
            )));
        };
        if let Some(twice) = columns.iter().find(|column| header.iter().filter(|cell| column.heads(cell)).count() > 1) {
            return Err(SheetError::File(format!("row {header_row}: the column {} is there twice", twice.name)));
        }
        let places = columns.map(|column| header.iter().position(|cell| column.heads(cell)));
        let required_places = required().filter_map(|column| header.iter().position(|cell| column.heads(cell)));
        let required_places = required_places.collect();
        let problems = Problems::default();
        let warnings = Vec::new();
        Ok(Self { grid, columns, header_row, header, places, required_places, problems, warnings })
    }

    /// `None` for a text file.
    pub fn tab(&self) -> Option<&str> {
        self.grid.tab()
    }

    pub fn has(&self, column: Column) -> bool {
        self.header.iter().any(|cell| column.heads(cell))
    }

    /// What a comma or a point means in a column. The sheet is read for this only once a cell raises the question.
    pub fn marks(&self, column: Column) -> impl Fn(char) -> Option<Mark> + use<'a, N> {
        let grid = self.grid.clone();
        let place = self.header.iter().position(|cell| column.heads(cell));
        let header_row = self.header_row;
        let evidence = LazyCell::new(move || {
            let mut evidence = Evidence::default();
            let visited = grid.visit(|row| {
                let cell = place.and_then(|place| row.cells.get(place)).filter(|_| row.number > header_row);
                cell.into_iter().for_each(|cell| evidence.add(cell));
                ControlFlow::Continue(())
            });
            visited.map(|()| evidence).unwrap_or_default()
        });
        move |mark| evidence.meaning(mark)
    }

    /// Gives each row's number and cells, in the order of the columns. Empty rows are left out.
    pub fn each_row(
        &mut self,
        mut read: impl FnMut(usize, [&Cell; N]) -> Result<(), (Column, String)>,
    ) -> Result<(), SheetError> {
        let empty = Cell::text("");
        let layout = self.grid.layout()?;
        layout.merged.iter().for_each(|range| self.check_merged(range));
        let mut rows = 0;
        let mut hidden_rows = 0;
        let mut is_filled = Vec::new();
        self.grid.clone().visit(|row| {
            let wanted = self.places.map(|place| place.and_then(|place| row.cells.get(place)).unwrap_or(&empty));
            if let Some(problem) = self.unmatched_quote(&row) {
                self.problems.add(format_args!("row {}: {problem}", row.number));
            } else if row.number <= self.header_row || wanted.iter().all(|cell| cell.is_empty()) {
                return ControlFlow::Continue(());
            } else if let Some(index) = wanted.iter().position(|cell| **cell == Cell::NeverCalculated) {
                self.complain(row.number, self.columns[index], NEVER_CALCULATED);
            } else if self.spills(row.cells) {
                let fix = "write a number such as 1,000 in plain digits";
                self.problems.add(format_args!("row {}: has more cells than the header; {fix}", row.number));
            } else if let Err((column, cause)) = read(row.number, wanted) {
                self.complain(row.number, column, &cause);
            }
            rows += 1;
            hidden_rows += usize::from(layout.hidden_rows.binary_search(&row.number).is_ok());
            is_filled.resize(row.cells.len().max(is_filled.len()), false);
            is_filled.iter_mut().zip(row.cells).for_each(|(is_filled, cell)| *is_filled |= !cell.is_empty());
            if rows > MAX_ROWS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        self.warnings.extend(self.ignored_columns(&is_filled));
        if hidden_rows > 0 {
            self.warnings.push(format!("hidden rows are read like the others: {hidden_rows} of the {rows} rows"));
        }
        match rows {
            0 => Err(SheetError::File(format!("there are no rows below the header in row {}", self.header_row))),
            1..=MAX_ROWS => Ok(()),
            _ => Err(SheetError::File(format!("there are more than {MAX_ROWS} rows: split the sheet"))),
        }
    }

    /// A workbook stores the value of merged cells in the first of them alone, and shows it in all.
    fn check_merged(&mut self, MergedRange { rows, columns }: &MergedRange) {
        let is_covered =
            |place: usize| columns.contains(&place) && (rows.start() != rows.end() || place != *columns.start());
        let covered = self.places.iter().position(|place| place.is_some_and(is_covered));
        if let Some(index) = covered.filter(|_| *rows.start() > self.header_row) {
            self.complain(
                *rows.start(),
                self.columns[index],
                "is merged with other cells: unmerge them, and fill in each",
            );
        }
    }

    fn unmatched_quote(&self, row: &GridRow<'_>) -> Option<&'static str> {
        let separator = self.grid.separator().filter(|_| row.number >= self.header_row && row.text.contains('"'))?;
        let is_open = quotes::has_open_quote(row.text, separator);
        let swallows = || quotes::holds_another_row(row.text, separator, &self.required_places);
        (is_open || swallows()).then_some(OPEN_QUOTE)
    }

    /// An unquoted 1,000 would read as 1, with 000 in the next cell.
    fn spills(&self, cells: &[Cell]) -> bool {
        let is_thousands = |cell: &Cell| match cell {
            Cell::Text(text) => text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_digit()),
            _ => false,
        };
        let Some((within, extra @ [_, ..])) = cells.split_at_checked(self.header.len()) else { return false };
        let mut unread = within.iter().enumerate().filter(|(place, _)| !self.places.contains(&Some(*place)));
        self.grid.separator() == Some(',')
            && (extra.iter().any(|cell| !cell.is_empty()) || unread.any(|(_, cell)| is_thousands(cell)))
    }

    /// Names the columns that hold something and are not read, since one may be a mistyped `paid_level`.
    fn ignored_columns(&self, is_filled: &[bool]) -> Option<String> {
        let name = |place: usize| match self.header.get(place) {
            Some(Cell::Text(text)) if !text.is_empty() => quote(text),
            _ => format!("column {}", place + 1),
        };
        let mut ignored =
            (0..is_filled.len()).filter(|place| is_filled[*place] && !self.places.contains(&Some(*place)));
        let names: Vec<String> = ignored.by_ref().take(MAX_COLUMNS_LISTED).map(name).collect();
        let more = if ignored.next().is_some() { ", and more" } else { "" };
        (!names.is_empty()).then(|| format!("these columns are ignored: {}{more}", names.join(", ")))
    }

    pub fn complain(&mut self, row: usize, column: Column, cause: &str) {
        self.problems.add_cell(row, column.name, cause);
    }

    pub fn bad_rows(&self) -> usize {
        self.problems.count
    }

    /// If no row is bad, tells `warn` what the sheet's author may not expect.
    pub fn finish(self, mut warn: impl FnMut(&str)) -> Result<(), SheetError> {
        self.problems.finish()?;
        self.warnings.iter().for_each(|warning| warn(warning));
        Ok(())
    }
}
