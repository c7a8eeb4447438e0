//! Several curves, their rewards and their schedule.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::prelude::*;

fn workbook() -> String {
    root().join("docs/examples/studio.xlsx").display().to_string()
}

fn in_seconds(seconds: u64) -> String {
    humantime::format_rfc3339_millis(SystemTime::now() + Duration::from_secs(seconds)).to_string()
}

fn told(level_ups: &[LevelUp]) -> Vec<String> {
    level_ups
        .iter()
        .map(|up| format!("{} {} {} {}", up.mini_id, up.level, up.curve, up.reward).trim().to_owned())
        .collect()
}

#[test]
fn a_studio_is_set_up_from_one_workbook_and_easing_one_curve_announces_that_curve_alone() {
    let xp = Deployment::new();
    let instance = xp.start();
    let set_up = xp.run(&format!("curve apply {0} --minis {0}", workbook()));
    assert_says(&text(&set_up), &["curve version 2 is now in force"]);
    let minis = ["account", "other", "season-3", "unit.gnoll", "unit.legendary.drake", "unit.rare.pilot", "weapon.axe"];
    let game = |player: usize| {
        played(&format!("m{player}"), MONDAY, minis.map(|mini| award(&format!("p{player}"), mini, 210)).into())
    };
    xp.play(&Vec::from_iter((0..20).map(game)));
    xp.settle_marks();
    let shown = &instance.get("/v1/players/p0").1["minis"];
    assert_eq!(
        column(shown, "curve"),
        ["account", "default", "season", "unit-common", "unit-legendary", "unit-rare", "weapon"]
    );
    assert_eq!(column(shown, "level"), ["2", "8", "2", "5", "3", "4", "4"]);
    let before = xp.level_ups();
    let rewarded = Vec::from_iter(before.iter().filter(|up| up.player_id == "p0" && !up.reward.is_empty()).cloned());
    assert_eq!(
        told(&rewarded),
        ["account 2 account daily quests", "season-3 2 season gold:100", "unit.gnoll 5 unit-common talent slot"]
    );

    let today = xp.ok("curve preview --html today.html");
    assert_says(&today, &["140 minis of 20 players", "curve unit-rare", "match no mini: account.prestige-*"]);
    xp.write("account.csv", "Level;Total XP\n1;0\n2;50\n3;100\n4;150\n5;200\n6;1 000");
    let preview = xp.json("curve preview account.csv --name account --html preview.html");
    assert_eq!(column(&preview["curves"], "level_ups"), ["60", "0", "0", "0", "0", "0", "0"]);
    let page = std::fs::read_to_string(xp.folder.path().join("preview.html")).unwrap();
    assert_says(&page, &["<svg", "Curve account", "1,000"]);
    assert!(!page.contains("Curve weapon"));

    xp.ok("curve apply account.csv --name account");
    xp.settle();
    let new = Vec::from_iter(xp.level_ups().into_iter().filter(|up| !before.contains(up)));
    let wanted = ["account 3 account", "account 4 account", "account 5 account ranked play"];
    assert_eq!((new.len(), BTreeSet::from_iter(told(&new))), (60, wanted.map(String::from).into()));
    assert_eq!(column(&instance.get("/v1/curves").1["curves"], "top_level"), ["6", "11", "50", "10", "10", "10", "20"]);

    for (file, show) in [("all.csv", "--all"), ("minis.csv", "--minis")] {
        xp.write(file, &xp.ok(&format!("curve show {show} --csv")));
    }
    assert_eq!(xp.json("curve apply all.csv --minis minis.csv")["changed"], false);
    xp.write("bad.csv", "mini,curve\nunit.*,epic\nweapon.*,weapon\nweapon.*,season");
    xp.refuses("curve apply --minis bad.csv", &["row 2, column curve: there is no curve", "row 4, column mini"]);
    xp.ok("verify");
}

#[test]
fn a_move_keeps_levels_and_its_rollback_says_first_what_the_grant_will_announce() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[win("m", "ana", 10)]);
    xp.settle();
    xp.write("slow.csv", "curve,level,xp_to_next\nslow,1,20\nslow,2,20\nslow,3,20");
    xp.write("minis.csv", "mini,curve\ngnoll,slow");
    assert_eq!(xp.json("curve apply slow.csv --minis minis.csv --keep-levels")["keep_levels"]["xp"], 50);
    xp.settle_marks();
    assert_eq!(column(&xp.json("show ana")["minis"], "level"), ["4"]);

    let said = text(&xp.run("curve rollback"));
    assert_says(&said, &["level-ups to announce", "announces 2 level-ups", "xpledger grants undo keep-levels-v2"]);
    xp.ok("grants undo keep-levels-v2 --reason rollback");
    xp.settle_marks();
    let gnoll = &instance.get("/v1/players/ana").1["minis"][0];
    assert_eq!([&gnoll["total_xp"], &gnoll["level"], &gnoll["announced_level"]], [10, 4, 6]);
    assert_eq!(column(&instance.get("/v1/curves").1["curves"], "name"), ["default"]);
}

#[test]
fn a_scheduled_change_is_shown_can_be_cancelled_and_is_made_once_with_its_grant() {
    let xp = Deployment::new();
    let instances = xp.start_two();
    xp.play(&[win("m", "ana", 10)]);
    xp.settle();
    xp.write("slow.csv", "level,xp_to_next\n1,20\n2,20\n3,20");
    xp.refuses("curve apply slow.csv --at 2026-01-01", &["has passed"]);
    xp.ok("curve apply slow.csv --at 2999-01-01 --note 'patch day'");
    assert_eq!(xp.json("curve apply slow.csv --at 2999-01-01")["changed"], false);
    xp.refuses("curve apply slow.csv --at 2999-01-02", &["curve cancel"]);
    for command in ["status", "curve history"] {
        assert_says(&xp.ok(command), &["scheduled for 2999-01-01T00:00:00Z by tester (patch day)"]);
    }
    wait_for("the route", || instances[0].get("/v1/curves").1["scheduled"]["note"] == "patch day");
    assert_eq!([xp.json("curve cancel"), xp.json("curve cancel")].map(|said| said["cancelled"] == true), [true, false]);

    let mut at = String::new();
    wait_for("a time that has not passed by the time that the command starts", || {
        at = in_seconds(5);
        xp.run(&format!("curve apply slow.csv --keep-levels --at {at}")).status.success()
    });
    instances[1].reaches(&totals([&win("kept", "ana", 60)]));
    xp.wait_until_well();
    let history = xp.json("curve history");
    let made =
        column(&history["versions"], "applied_at").into_iter().map(|time| humantime::parse_rfc3339(&time).unwrap());
    assert_eq!(Vec::from_iter(made.map(|time| time >= humantime::parse_rfc3339(&at).unwrap())), [false, true]);
    assert_eq!((&history["scheduled"], xp.level_ups().len()), (&Value::Null, 3));
    assert_eq!(column(&xp.json("grants list")["grants"], "id"), ["keep-levels-v2"]);
}

#[test]
fn two_thousand_curves_with_rewards_are_one_version_and_outlive_their_topic() {
    let xp = Deployment::new();
    let row = |row: usize| format!("c{0},{1},{2},reward {1} of curve {0}\n", row / 40, row % 40 + 1, row / 40 + 1);
    xp.write("curves.csv", &format!("curve,level,xp_to_next,reward\n{}", (0..1999 * 40).map(row).collect::<String>()));
    xp.write(
        "minis.csv",
        &(0..1999).fold("mini,curve".into(), |sheet: String, curve| format!("{sheet}\nm{curve}.*,c{curve}")),
    );
    assert_eq!(xp.json("curve apply curves.csv --minis minis.csv")["version"], 2);
    xp.write("more.csv", "curve,level,xp_to_next\none more,1,1");
    xp.refuses("curve apply more.csv", &["2001 curves, and the limit is 2000"]);

    xp.recreate_topic("curves");
    assert_eq!(xp.json("init")["curve_version"], 2);
    let _instance = xp.start();
    xp.ok("replay --accept-loss");
    xp.play(&[played("m", MONDAY, vec![award("ana", "m1998.x", 1999)])]);
    xp.settle();
    assert_eq!(told(&xp.level_ups()), ["m1998.x 2 c1998 reward 2 of curve 1998"]);
}

#[test]
fn a_match_from_a_clock_that_is_59_minutes_ahead_is_a_backlog_and_keeps_its_level() {
    let xp = Deployment::new();
    let ahead = (SystemTime::now() + Duration::from_secs(59 * 60)).duration_since(SystemTime::UNIX_EPOCH).unwrap();
    let value = played("m", ahead.as_secs() as i64, vec![award("ana", "gnoll", 10)]).encode_to_vec();
    let topic = xp.topic("eu.match-end");
    let record = rdkafka::producer::BaseRecord::<(), _>::to(&topic).payload(&value).timestamp(ahead.as_millis() as i64);
    let producer = Producer::new(&xp.host);
    producer.0.send(record).unwrap();
    producer.flush();
    xp.refuses("status", &["source eu is 1 records and at least", "clock"]);

    let _instance = xp.start();
    xp.wait_until_well();
    xp.settle();
    xp.write("slow.csv", "level,xp_to_next\n1,20\n2,20\n3,20");
    assert_eq!(xp.json("curve apply slow.csv --keep-levels")["keep_levels"]["xp"], 50);
    assert_eq!(column(&xp.json("show ana")["minis"], "level"), ["4"]);

    xp.write("slower.csv", "level,xp_to_next\n1,30\n2,30\n3,30");
    xp.ok("curve apply slower.csv");
    assert_says(&xp.ok("curve apply slower.csv --keep-levels"), &["owes no grant"]);
    assert_eq!(column(&xp.json("grants list")["grants"], "id"), ["keep-levels-v2"]);
}
