//! Finding the header in a grid, and gathering what is wrong with the rows below it.

use std::fmt::Write;
use std::ops::ControlFlow;

use super::cell::Cell;
use super::grid::Grid;

const MAX_ROWS: usize = 2_000_000;
/// Rows of title and notes that may stand above the header.
const MAX_ROWS_ABOVE: usize = 100;
const MAX_PROBLEMS_LISTED: usize = 50;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SheetError {
    #[error("{0}")]
    File(String),
    #[error("nothing was done, because of bad rows ({count}):{listed}")]
    Rows { count: usize, listed: String },
}

#[derive(Clone, Copy)]
pub struct Column {
    name: &'static str,
    aliases: &'static [&'static str],
    required: bool,
}

impl Column {
    pub const fn required(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { name, aliases, required: true }
    }

    pub const fn optional(name: &'static str) -> Self {
        Self { name, aliases: &[], required: false }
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
    header_row: usize,
    width: usize,
    places: [Option<usize>; N],
    problems: Problems,
}

impl<'a, const N: usize> Table<'a, N> {
    pub fn open(bytes: &'a [u8], tab: Option<&str>, columns: [Column; N]) -> Result<Self, SheetError> {
        let required = || columns.iter().filter(|column| column.required);
        let mut missing: Vec<&str> = required().map(|column| column.name).collect();
        let mut found = Vec::new();
        for grid in Grid::candidates(bytes, tab)? {
            let mut above = 0;
            grid.visit(|row, cells| {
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
            })?;
        }
        if let [(Grid::Tab(_, first), ..), (Grid::Tab(_, second), ..), ..] = &found[..] {
            return Err(SheetError::File(format!(
                "both {first:?} and {second:?} have these columns: choose one with --sheet"
            )));
        }
        let Some((grid, header_row, header)) = found.into_iter().min_by_key(|(_, row, _)| *row) else {
            let all: Vec<&str> = required().map(|column| column.name).collect();
            return Err(SheetError::File(format!(
                "no row has the headers {}; missing: {}. Cells must be split by commas, semicolons or tabs, in UTF-8",
                all.join(", "),
                missing.join(", ")
            )));
        };
        if let Some(twice) = columns.iter().find(|column| header.iter().filter(|cell| column.heads(cell)).count() > 1) {
            return Err(SheetError::File(format!("row {header_row}: the column {} is there twice", twice.name)));
        }
        let places = columns.map(|column| header.iter().position(|cell| column.heads(cell)));
        Ok(Self { grid, header_row, width: header.len(), places, problems: Problems::default() })
    }

    /// Gives each row's number and cells, in the order of the columns. Empty rows are left out.
    pub fn each_row(
        &mut self,
        mut read: impl FnMut(usize, [&Cell; N]) -> Result<(), (Column, String)>,
    ) -> Result<(), SheetError> {
        let (empty, mut rows) = (Cell::text(""), 0);
        let split_by_commas = matches!(self.grid, Grid::Text(_, b','));
        self.grid.visit(|row, cells| {
            let wanted = self.places.map(|place| place.and_then(|place| cells.get(place)).unwrap_or(&empty));
            if row <= self.header_row || wanted.iter().all(|cell| cell.is_empty()) {
                return ControlFlow::Continue(());
            }
            rows += 1;
            // An unquoted 1,000 would read as 1, with 000 in the next cell.
            let is_thousands = |cell: &Cell| matches!(cell, Cell::Text(text) if text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_digit()));
            let spills = cells.get(self.width..).is_some_and(|extra| {
                extra.iter().any(|cell| !cell.is_empty())
                    || (!extra.is_empty() && (0..self.width).any(|place| !self.places.contains(&Some(place)) && is_thousands(&cells[place])))
            });
            if split_by_commas && spills {
                self.problems.add(format_args!("row {row}: has more cells than the header; write a number such as 1,000 in plain digits"));
            } else if let Err((column, cause)) = read(row, wanted) {
                self.problems.add_cell(row, column, &cause);
            }
            if rows > MAX_ROWS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        match rows {
            0 => Err(SheetError::File(format!("there are no rows below the header in row {}", self.header_row))),
            1..=MAX_ROWS => Ok(()),
            _ => Err(SheetError::File(format!("there are more than {MAX_ROWS} rows: split the sheet"))),
        }
    }

    pub fn complain(&mut self, row: usize, column: Column, cause: &str) {
        self.problems.add_cell(row, column, cause);
    }

    pub fn finish(self) -> Result<(), SheetError> {
        let Problems { count, listed } = self.problems;
        if count == 0 { Ok(()) } else { Err(SheetError::Rows { count, listed }) }
    }
}

#[derive(Default)]
struct Problems {
    count: usize,
    listed: String,
}

impl Problems {
    fn add_cell(&mut self, row: usize, column: Column, cause: &str) {
        self.add(format_args!("row {row}, column {}: {cause}", column.name));
    }

    fn add(&mut self, problem: std::fmt::Arguments<'_>) {
        self.count += 1;
        if self.count <= MAX_PROBLEMS_LISTED {
            write!(self.listed, "\n  {problem}").ok();
        } else if self.count == MAX_PROBLEMS_LISTED + 1 {
            self.listed.push_str("\n  and more");
        }
    }
}
