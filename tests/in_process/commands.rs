//! What commands read and print.

use crate::prelude::*;

#[test]
fn every_command_can_print_json() {
    let xp = Deployment::with_config(TWO_SOURCES);
    let prints_json = |command: &str| assert!(xp.json(command).is_object(), "{command}");
    prints_json("init");
    let _instance = xp.start();
    xp.write("late.jsonl", &std::fs::read_to_string(story("late.jsonl")).unwrap());
    xp.write("curve.csv", "level,xp_to_next\n1,9");
    xp.write("grant.csv", "player,mini,xp\np-1,gnoll,1");
    prints_json("send late.jsonl");
    xp.play(&[win("", "p-1", 1), win("m", "p-1", 0), played("m", MONDAY + 1, vec![award("p-1", "gnoll", 0)])]);
    xp.settle();
    let commands = [
        "tail",
        "show p-1",
        "history p-1",
        "status",
        "verify",
        "rollup",
        "replay",
        "replay --dry-run",
        "dead-letters list",
        "dead-letters retry",
        "dead-letters dismiss",
        "curve show",
        "curve history",
        "curve preview curve.csv",
        "curve apply curve.csv --keep-levels",
        "curve rollback",
        "grant grant.csv --id g --reason r --dry-run",
        "import grant.csv --id i",
        "grants undo i --reason r",
        "adjust --factor 2 --since 2026-03-02 --until 2026-03-03 --id a --reason r",
        "grants list",
        "grants show a",
        "export totals --mini gnoll-brute",
        "export entries --mini gnoll-brute --kind match",
        "curve apply curve.csv --at 2999-01-01",
        "curve history",
        "curve show --all",
        "curve show --minis",
        "curve cancel",
        "export player p-1",
        "erase p-1",
        "erase p-1 --check",
        "repartition 4",
    ];
    commands.into_iter().for_each(prints_json);
    xp.recreate_topic("closed-letter");
    xp.finding("gap");
    ["replay --accept-loss", "status"].into_iter().for_each(prints_json);
}

#[test]
fn a_wait_that_fails_says_what_it_last_saw() {
    let xp = Deployment::new();
    let seen = wait_until(std::time::Instant::now(), || xp.findings().is_empty()).unwrap_err();
    assert_says(&seen, &["status --json: ", "no_owner"]);
}
