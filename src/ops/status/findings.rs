//! What is wrong, and what to do about it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::ports::{Fault, Result};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: &'static str,
    pub problem: String,
    pub action: &'static str,
}

impl Finding {
    pub fn of_settings(problem: String) -> Self {
        Self { code: "settings", problem, action: "change it on the server: until then, XP can be lost unseen" }
    }
}

/// In the order in which they were found.
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    /// A problem that several checks meet is listed once.
    pub fn add(&mut self, code: &'static str, problem: String, action: &'static str) {
        if !self.0.iter().any(|finding| finding.problem == problem) {
            self.0.push(Finding { code, problem, action });
        }
    }

    /// Turns a failed read into a finding, so that the other checks can go on.
    pub fn unless_failed<T>(&mut self, read: Result<T>) -> Option<T> {
        let add = |fault: Fault| match fault {
            Fault::Invalid(problem) => self.add("blocked", problem, "no partition can go on until this is mended"),
            fault => self.add("unavailable", fault.to_string(), "bring it back; input waits in Kafka"),
        };
        read.map_err(add).ok()
    }

    /// Takes what a server has said of its own settings.
    pub fn add_settings(&mut self, concerns: Result<Vec<String>>) {
        let concerns = self.unless_failed(concerns).unwrap_or_default();
        self.0.extend(concerns.into_iter().map(Finding::of_settings));
    }
}
