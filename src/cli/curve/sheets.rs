//! The files that give curves and their assignment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::app::read_file;
use crate::cli::output::Output;
use crate::curves::{CurveEdit, CurveSet};
use crate::primitives::CurveName;
use crate::sheet;

#[derive(clap::Args)]
pub struct Sheets {
    /// CSV, TSV or xlsx with the columns level and xp_to_next or total_xp, and optionally curve and reward
    pub file: Option<PathBuf>,
    /// The tab of FILE to read, if several hold curves
    #[arg(long, value_name = "NAME", requires = "file")]
    pub sheet: Option<String>,
    /// The curve of a sheet that has no column curve, or the only one to take from a sheet that has
    #[arg(long, requires = "file")]
    pub name: Option<CurveName>,
    /// A sheet with the columns mini and curve, which replaces the whole assignment
    #[arg(long, value_name = "FILE")]
    pub minis: Option<PathBuf>,
}

/// Read before any server is asked, so that a mistyped name fails at once.
pub struct Files<'a> {
    sheets: &'a Sheets,
    curves: Option<(&'a Path, Vec<u8>)>,
    minis: Option<(&'a Path, Vec<u8>)>,
}

impl Sheets {
    pub fn read(&self) -> Result<Files<'_>> {
        let [curves, minis] = [&self.file, &self.minis]
            .map(|path| path.as_deref().map(|path| read_file(path, sheet::MAX_BYTES).map(|bytes| (path, bytes))));
        Ok(Files { sheets: self, curves: curves.transpose()?, minis: minis.transpose()? })
    }

    pub fn title(&self) -> Option<String> {
        self.file.as_ref().or(self.minis.as_ref()).map(|path| path.display().to_string())
    }
}

impl Files<'_> {
    pub fn edit(&self, current: &CurveSet, out: &Output) -> Result<CurveEdit> {
        let Sheets { sheet: tab, name, .. } = self.sheets;
        let mut edit = CurveEdit::default();
        let warn = |text: &str| out.warn(text);
        if let Some((path, bytes)) = &self.curves {
            let curves = sheet::curves(bytes, tab.as_deref(), name.as_ref(), current, warn);
            edit.curves = curves.with_context(|| path.display().to_string())?;
        }
        if let Some((path, bytes)) = &self.minis {
            let rules = sheet::rules(bytes, current.curves().keys().chain(edit.curves.keys()), warn);
            edit.rules = Some(rules.with_context(|| path.display().to_string())?.into());
        }
        Ok(edit)
    }
}
