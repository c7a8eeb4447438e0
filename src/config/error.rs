//! What is wrong with a configuration, and at which key.

#[derive(Debug, thiserror::Error)]
#[error("configuration: {key}: {problem}")]
pub struct ConfigError {
    key: String,
    problem: String,
}

pub fn wrong(key: impl ToString, problem: impl ToString) -> ConfigError {
    ConfigError { key: key.to_string(), problem: problem.to_string() }
}

pub fn require(holds: bool, key: impl ToString, problem: impl ToString) -> Result<(), ConfigError> {
    if holds { Ok(()) } else { Err(wrong(key, problem)) }
}
