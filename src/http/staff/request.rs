//! What the bodies of several routes have in common.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::http::error::{ApiError, Failure};

/// For a route that has no parameters, and so refuses any.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// CSV, TSV or xlsx. Give one of `text` and `base64`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sheet {
    pub text: Option<String>,
    pub base64: Option<String>,
    /// The tab to read, if a workbook has several.
    pub tab: Option<String>,
}

impl Sheet {
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, Failure> {
        match (&self.text, &self.base64) {
            (Some(text), None) => Ok(text.as_bytes().into()),
            (None, Some(file)) => {
                BASE64_STANDARD.decode(file).map(Cow::from).map_err(|error| bad(format!("base64: {error}")))
            }
            _ => Err(bad("give the sheet either as a file or as text")),
        }
    }
}

pub fn bad(problem: impl Into<String>) -> Failure {
    ApiError::BadRequest(problem.into()).into()
}

pub fn check_length(field: &str, text: &str, max_bytes: usize) -> Result<(), Failure> {
    (text.len() <= max_bytes).then_some(()).ok_or_else(|| bad(format!("the {field} is longer than {max_bytes} bytes")))
}
