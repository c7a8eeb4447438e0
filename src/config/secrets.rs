//! Every password and token is read here, whether it is in the file, the environment or a file of its own.

use std::path::{Path, PathBuf};

use super::error::{ConfigError, require, wrong};

/// Without what editors, `echo` and Kubernetes secrets put around it: a byte order mark, spaces and line ends.
pub fn trimmed(secret: &str) -> String {
    secret.trim_start_matches('\u{feff}').trim().to_owned()
}

pub fn read_file(key: &str, path: &Path) -> Result<String, ConfigError> {
    std::fs::read_to_string(path).map_err(|error| wrong(key, format_args!("{}: {error}", path.display())))
}

/// The value of `key`, or of the file that `key_file` names.
pub fn secret(key: &str, given: Option<String>, file: &Option<PathBuf>) -> Result<Option<String>, ConfigError> {
    require(given.is_none() || file.is_none(), key, format_args!("give either this or {key}_file"))?;
    let from_file = file.as_ref().map(|path| read_file(&format!("{key}_file"), path)).transpose()?;
    let Some(secret) = from_file.or(given).map(|text| trimmed(&text)) else { return Ok(None) };
    require(!secret.is_empty(), key, "is empty")?;
    // No client could send such a token in a header, so it would lock its holder out with no word.
    require(!secret.contains(char::is_control), key, "has several lines, or a control character")?;
    Ok(Some(secret))
}
