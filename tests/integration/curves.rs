//! Several curves, their rewards and their schedule.

use std::time::{Duration, SystemTime};

use crate::prelude::*;

fn in_seconds(seconds: u64) -> String {
    humantime::format_rfc3339_millis(SystemTime::now() + Duration::from_secs(seconds)).to_string()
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
    xp.ok("curve apply slow.csv --at 2999-01-02");
    xp.refuses("curve cancel", &["give the id"]);
    xp.ok("curve cancel 2");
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
