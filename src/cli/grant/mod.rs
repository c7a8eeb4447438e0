//! The commands that send grants, list them and correct them.

pub mod correct;
mod give;
pub mod past;
mod summary;

pub use give::{GrantArgs, ImportArgs, grant, import};
