//! The files of the repository that tests read.

use std::collections::BTreeSet;
use std::path::PathBuf;

use regex::Regex;

pub fn root() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

/// The commands in a section of `docs/runbooks.md`, all of which the test must use.
/// Those of xpledger come without the program's name.
pub fn runbook<const N: usize>(heading: &str) -> [String; N] {
    let page = std::fs::read_to_string(root().join("docs/runbooks.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().trim());
    let commands = blocks.flat_map(str::lines).map(|line| line.trim().trim_start_matches("xpledger "));
    commands.map(String::from).collect::<Vec<_>>().try_into().unwrap()
}

pub fn story(file: &str) -> String {
    root().join("schemas/examples/story").join(file).display().to_string()
}

pub fn file(name: &str) -> String {
    std::fs::read_to_string(root().join(name)).unwrap()
}

/// What the first group of the pattern matches, anywhere in the text.
pub fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}
