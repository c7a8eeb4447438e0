//! What is wrong with a sheet.

use std::fmt::Write;

const MAX_PROBLEMS_LISTED: usize = 50;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SheetError {
    #[error("{0}")]
    File(String),
    #[error("{0}")]
    NoHeader(String),
    #[error("both {0:?} and {1:?} have these columns: choose one with --sheet")]
    TwoTabs(String, String),
    #[error("nothing was done, because of bad rows ({count}):{listed}")]
    Rows { count: usize, listed: String },
}

#[derive(Default)]
pub struct Problems {
    pub count: usize,
    listed: String,
}

impl Problems {
    pub fn add_cell(&mut self, row: usize, column: &str, cause: &str) {
        self.add(format_args!("row {row}, column {column}: {cause}"));
    }

    pub fn add(&mut self, problem: std::fmt::Arguments<'_>) {
        self.count += 1;
        if self.count <= MAX_PROBLEMS_LISTED {
            write!(self.listed, "\n  {problem}").ok();
        } else if self.count == MAX_PROBLEMS_LISTED + 1 {
            self.listed.push_str("\n  and more");
        }
    }

    pub fn finish(self) -> Result<(), SheetError> {
        let Self { count, listed } = self;
        if count == 0 { Ok(()) } else { Err(SheetError::Rows { count, listed }) }
    }
}
