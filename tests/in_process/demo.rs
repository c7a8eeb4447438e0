//! `xpledger demo`, as a process, since it brings its own broker.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::prelude::*;

fn demo() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xpledger"));
    command.arg("demo").env_clear();
    command
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let shown = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    let printed = succeeds(&mut demo());
    assert_says(&printed, &["it keeps nothing"]);
    assert_says(&printed, &shown.split("...\n").collect::<Vec<_>>());
}

#[test]
fn the_demo_plays_a_file() {
    assert_says(&succeeds(demo().arg(story("monday-eu.jsonl"))), &["1 player, 9 XP, 3 level-ups"]);
}

#[test]
fn the_demo_serves_a_real_client() {
    let mut demo = Helper(demo().args(["--serve", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap()).lines();
    let addresses: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
    kcat("kcat -P", addresses["brokers"].as_str().unwrap(), "xp");
    let url = format!("http://{}/v1/players/p-1", addresses["http"].as_str().unwrap());
    wait_for("the match to count", || {
        let player = agent().get(&url).call().unwrap().body_mut().read_to_string().unwrap();
        saw(&player);
        player.contains("\"total_xp\":3")
    });
    assert_says(&lines.next().unwrap().unwrap(), &["\"level\":2"]);
}

#[test]
fn the_demo_prints_what_it_refuses() {
    let folder = tempfile::TempDir::new().unwrap();
    let file = folder.path().join("printed");
    let _demo = Helper(demo().arg("--serve").stdout(std::fs::File::create(&file).unwrap()).spawn().unwrap());
    let printed = || std::fs::read_to_string(&file).inspect(|printed| saw(printed)).unwrap();
    wait_for("the addresses", || printed().contains("Ctrl-C"));
    assert_says(&printed(), &["franz-go", "V2_3_0", "scripts/stack"]);
    let broker = printed().lines().find_map(|line| Some(line.strip_prefix("broker")?.trim().to_owned())).unwrap();
    succeeds(Command::new("sh").args(["-c", r#"echo {} | kcat -P -b "$0" -t xp.eu.match-end"#, &broker]));
    wait_for("the refusal", || printed().contains("as bad_id: match_id is missing"));
    assert!(!printed().contains("demo-"), "{}", printed());
}
