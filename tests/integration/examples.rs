//! The clients that `docs/connecting.md` shows.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::prelude::*;

pub fn page() -> String {
    std::fs::read_to_string(root().join("docs/connecting.md")).unwrap()
}

/// Makes commands that can import the messages.
pub fn python_for(xp: &Deployment) -> impl Fn() -> Command {
    let python = || {
        let mut python = Command::new(root().join("target/python/bin/python"));
        python.current_dir(root()).env("PYTHONPATH", xp.folder.path());
        python
    };
    succeeds(
        python()
            .args(["-m", "grpc_tools.protoc", "-I", "schemas", "schemas/xpledger/v1/xpledger.proto", "--python_out"])
            .arg(xp.folder.path()),
    );
    python
}

#[test]
fn kcat_produces_a_match_and_reads_its_level_up() {
    let config = page().split("```toml").nth(1).unwrap().split("```").next().unwrap().replace("\"xp.", "\"{name}.");
    let xp = Deployment::configured(&host(), &config);
    xp.ok("init");
    let _instance = xp.start();
    let brokers = &xp.env["XPLEDGER_KAFKA__BROKERS"];
    kcat("kcat -P", brokers, &xp.name);
    xp.settle();
    let level_up: Value = serde_json::from_str(&kcat("kcat -C", brokers, &xp.name)).unwrap();
    assert_eq!(
        (&level_up["player_id"], &level_up["level"], &level_up["total_xp"]),
        (&json!("p-1"), &json!(2), &json!("3"))
    );
}

#[test]
fn the_python_subscriber_pays_once_for_what_the_python_producer_sends() {
    let xp = Deployment::new();
    let _instance = xp.start();
    let python = python_for(&xp);
    let brokers = &xp.env["XPLEDGER_KAFKA__BROKERS"];
    succeeds(python().args(["docs/examples/producer.py", brokers, &xp.topic("eu.match-end"), "p-1", "gnoll", "5"]));
    xp.settle();
    assert_eq!(xp.level_ups().len(), 2);

    // The second group reads everything again, as a subscriber that crashed would.
    for (group, outcome) in [("first", "paid"), ("second", "already paid")] {
        let mut command = python();
        command
            .args(["docs/examples/subscriber.py", brokers, &xp.topic("level-up"), &xp.topic(group)])
            .arg(xp.folder.path().join("db"));
        let mut subscriber = Helper(command.stdout(Stdio::piped()).spawn().unwrap());
        let lines: Vec<_> =
            BufReader::new(subscriber.0.stdout.take().unwrap()).lines().take(2).map(Result::unwrap).collect();
        assert_eq!(lines, [2, 3].map(|level| format!("{outcome}: 'p-1' 'gnoll' level {level}")));
    }
}

#[test]
fn the_go_example_plays_a_match_shows_its_screen_and_pays_its_reward() {
    let xp =
        Deployment::configured(&host(), "kafka.level_up_format = 'json'\nsource = [{ name = 'eu', format = 'json' }]");
    xp.ok(&format!("init --curve {0} --minis {0}", root().join("docs/examples/studio.xlsx").display()));
    let instance = xp.start();
    let program = xp.folder.path().join("game");
    succeeds(
        Command::new("go")
            .args(["build", "-buildvcs=false", "-o"])
            .arg(&program)
            .current_dir(root().join("docs/examples/go")),
    );
    xp.wait_until_well();
    let brokers = &xp.env["XPLEDGER_KAFKA__BROKERS"];
    let url = format!("http://{}", instance.http);
    let screen = succeeds(Command::new(&program).args([
        "play",
        brokers,
        &xp.topic("eu.match-end"),
        &url,
        "p/1",
        "account",
        "135",
    ]));
    assert_eq!(screen, "\"account\": +135 XP, level 1 to 2\n");

    let mut pay = Command::new(&program);
    pay.args(["pay", brokers, &xp.topic("level-up"), &xp.topic("rewards")]);
    let mut subscriber = Helper(pay.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(subscriber.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), r#""p/1" gets "daily quests" for level 2 of "account""#);
    xp.ok("grant --player p/1 --mini account --xp -135 --id back --reason cheating");
    xp.ok("level-ups revoke --player p/1 --id back --reason cheating");
    assert_eq!(lines.next().unwrap(), r#""p/1" loses "daily quests" for level 2 of "account""#);
}
