//! The manual and the program agree.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use regex::Regex;

use crate::prelude::*;

fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xpledger"));
    command.env_clear();
    command
}

/// The pages for users, as one text.
fn manual() -> String {
    let pages = root().join("docs").read_dir().unwrap().map(|page| page.unwrap().file_name().into_string().unwrap());
    let for_users = pages.filter(|page| page.ends_with(".md") && page != "contributing.md");
    for_users.map(|page| file(&format!("docs/{page}"))).chain([file("README.md")]).collect()
}

/// The help of each command, such as `curve apply`. That of the program is under the empty name.
fn help_pages() -> BTreeMap<String, String> {
    let xp = Deployment::with_config("");
    let mut pages = BTreeMap::new();
    let mut commands = vec![String::new()];
    while let Some(command) = commands.pop() {
        let help = xp.ok(&format!("{command} --help"));
        let below = found(r"(?m)^  ([a-z][a-z-]*)  ", &help).into_iter().filter(|name| name != "help");
        commands.extend(below.map(|name| format!("{command} {name}").trim().to_owned()));
        pages.insert(command, help);
    }
    pages
}

#[test]
fn every_command_has_an_example_and_completions() {
    help_pages().values().for_each(|help| assert_says(help, &["Example"]));
    assert_says(&succeeds(program().args(["completions", "bash"])), &["--after-restore"]);
}

#[test]
fn the_names_in_the_manual_work() {
    let manual = manual();
    let unknown = [unknown_commands(&manual), unknown_routes(&manual), unknown_metrics()].concat();
    assert_eq!(unknown, [""; 0]);
}

/// Command lines that have a command, a subcommand or a flag which the program lacks.
fn unknown_commands(manual: &str) -> Vec<String> {
    let help = help_pages();
    let reference = file("docs/reference.md");
    let table = reference.split("\n## ").find(|section| section.starts_with("Commands")).unwrap();
    let mut lines = found(r"(?m)^\| `([^`]+)`", table);
    for block in found(r"(?s)```sh\n(.*?)```", manual) {
        lines.extend(found(r"(?m)^xpledger ([^|#;&\n]+)", &block));
    }
    lines.extend(found(r"`xpledger ([a-z][^`]*)`", manual));
    let starts_with_a_command = |span: &String| help.contains_key(span.split(' ').next().unwrap());
    lines.extend(found(r"`([a-z-]+ [^`\n]*--[a-z][^`\n]*)`", manual).into_iter().filter(starts_with_a_command));
    assert!(lines.len() > 50, "{lines:?}");

    let works = |line: &String| {
        let mut words = line.split_whitespace();
        let command = words.next().unwrap();
        let has_subcommands = help.keys().any(|name| name.starts_with(&format!("{command} ")));
        let names = match words.next().filter(|word| has_subcommands && !word.starts_with(['-', '['])) {
            Some(choices) => choices.split("\\|").map(|choice| format!("{command} {choice}")).collect(),
            None => vec![command.to_owned()],
        };
        let Some(pages) = names.iter().map(|name| help.get(name).cloned()).collect::<Option<String>>() else {
            return false;
        };
        found(r"(--[a-z-]+)", line).is_subset(&found(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", &pages))
    };
    lines.into_iter().filter(|line| !works(line)).collect()
}

/// Routes, and parameters of theirs, that the OpenAPI document lacks.
fn unknown_routes(manual: &str) -> Vec<String> {
    let document: Value = serde_json::from_str(&file("schemas/openapi.json")).unwrap();
    let placeholder = Regex::new(r"\{\w+\}").unwrap();
    let mut parameters = BTreeMap::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let names = operation.get("parameters").map(|list| column(list, "name")).unwrap_or_default();
            let route = format!("{} {}", method.to_uppercase(), placeholder.replace_all(path, "{}"));
            parameters.insert(route, BTreeSet::from_iter(names));
        }
    }
    let requests = found(r"`((?:GET|POST|DELETE) /[^` ]+)`", manual);
    assert!(requests.len() > 10, "{requests:?}");
    let works = |request: &String| {
        let (route, query) = request.split_once('?').unwrap_or((request, ""));
        let known = parameters.get(&*placeholder.replace_all(route, "{}"));
        known.is_some_and(|known| found(r"(\w+)=", query).is_subset(known))
    };
    requests.into_iter().filter(|request| !works(request)).collect()
}

/// Metrics that the program does not describe. The test with Prometheus checks that it serves no others.
fn unknown_metrics() -> Vec<String> {
    let page = file("docs/operating.md");
    let table = page.split("| To see | Metrics | Labels |").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = found(r"`(\w+)`", table);
    assert!(names.len() > 30, "{names:?}");
    let files = root().join("src/telemetry").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let code: String = files.filter_map(|path| std::fs::read_to_string(path).ok()).collect();
    let described = found(r#"(?:describe_\w+!\(\s*|counter\(\s*deployment,\s*)"xpledger_(\w+)""#, &code);
    let commands = help_pages();
    names.into_iter().filter(|name| !described.contains(name) && !commands.contains_key(name)).collect()
}

#[test]
fn the_example_configuration_has_every_key() {
    let folder = tempfile::TempDir::new().unwrap();
    let example = file("deploy/xpledger.toml");
    for section in ["", "[kafka]", "[cassandra]", "[http]", "[[http.user]]", "[log]", "[[source]]"] {
        std::fs::write(folder.path().join("xpledger.toml"), format!("{section}\nunknown-key = 1")).unwrap();
        let refusal = program().arg("status").current_dir(&folder).output().unwrap();
        assert_eq!(refusal.status.code(), Some(1));
        assert_says(&text(&refusal), &["unknown-key"]);
        for key in found(r"`(\w+)`", &text(&refusal)) {
            assert!(example.contains(&key), "the example lacks {key}");
        }
    }
}

#[test]
fn every_alert_is_tested_and_has_a_runbook() {
    let folder = root().join("deploy/monitoring");
    succeeds(Command::new("promtool").args(["check", "config", "prometheus.yml"]).current_dir(&folder));
    succeeds(Command::new("promtool").args(["test", "rules", "alerts.test.yml"]).current_dir(&folder));
    let alerts = file("deploy/monitoring/alerts.yml");
    assert_eq!(
        found(r"alert: (\w+)", &alerts),
        found(r#"alertname="(\w+)""#, &file("deploy/monitoring/alerts.test.yml"))
    );
    let headings = file("docs/runbooks.md").to_lowercase().replace(' ', "-");
    for alert in alerts.split("- alert: ").skip(1) {
        let anchor = found(r"runbook: docs/runbooks.md#(\S+)", alert).pop_first().unwrap();
        assert!(headings.contains(&format!("##-{anchor}\n")), "{anchor}");
    }
}

#[test]
fn every_runbook_with_a_command_has_a_test() {
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap();
    let folders = ["tests/integration", "tests/in_process"].map(|folder| root().join(folder).read_dir().unwrap());
    let files = folders.into_iter().flatten().map(|file| file.unwrap().path());
    let tests: String = files.filter(|path| path.is_file()).map(read).collect();
    let page = read(root().join("docs/runbooks.md"));
    let headings =
        page.split("\n## ").filter(|section| section.contains("```")).flat_map(|section| section.lines().next());
    let (tested, untested): (Vec<_>, Vec<_>) =
        headings.partition(|heading| tests.contains(&format!("= runbook({heading:?})")));
    assert!(!tested.is_empty() && untested.is_empty(), "{untested:?}");
}
