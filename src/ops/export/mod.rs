//! Giving players' data out: one player's, or everybody's entries or totals.

mod audited;
mod reader;

pub use audited::{Completeness, ExportError, ExportPlan, Exported, execute, plan};
pub use reader::{Export, Part};
