//! Seasons, schedules of several changes, and the guards of a change.

use crate::prelude::*;

fn total_of(xp: &Deployment, mini: &str) -> Value {
    let minis = xp.json("show ana")["minis"].as_array().unwrap().clone();
    minis.into_iter().find(|shown| shown["mini_id"] == mini).map_or(Value::Null, |shown| shown["total_xp"].clone())
}

#[test]
fn only_matches_of_the_season_count_and_a_wider_window_counts_the_others_at_a_replay() {
    let xp = Deployment::new();
    let instance = xp.start();
    let set_season = |until: &str| {
        xp.write("minis.csv", &format!("mini,curve,from,until\nseason-*,default,2026-03-02,{until}"));
        xp.ok("curve apply --minis minis.csv");
    };
    let game =
        |id: &str, seconds: i64| played(id, seconds, vec![award("ana", "season-1", 3), award("ana", "account", 1)]);
    set_season("2026-03-03");
    xp.play_in_order(&[game("after", MONDAY + DAY), game("late", MONDAY + DAY - 1), game("before", MONDAY - 1)]);
    xp.ok("grant --player ana --mini season-1 --xp 100 --id gift --reason sorry");
    xp.settle();
    assert_eq!([total_of(&xp, "season-1"), total_of(&xp, "account")], [103, 3]);
    let history = instance.get("/v1/players/ana/history?mini=season-1").1;
    assert_eq!(column(&history["entries"], "counted"), ["false", "true", "false", "true"]);
    assert_eq!(
        (&history["entries"][2]["kind"], &history["entries"][2]["out_of_season"]),
        (&json!("match"), &json!(true))
    );
    assert_says(
        &xp.ok("history ana"),
        &["outside the season, which runs from 2026-03-02T00:00:00Z until 2026-03-03T00:00:00Z"],
    );
    xp.ok("verify");

    for (until, total) in [("2026-03-04", 106), ("2026-03-02 00:01", 106)] {
        set_season(until);
        xp.ok("replay");
        assert_eq!(total_of(&xp, "season-1"), total, "until {until}");
    }
    assert_says(&xp.ok("curve show --minis --csv"), &["season-*,default,2026-03-02T00:00:00Z,2026-03-02T00:01:00Z"]);
    xp.ok("verify");
}

#[test]
fn a_later_scheduled_change_uses_the_curve_of_an_earlier_one_which_then_cannot_be_cancelled_first() {
    let xp = Deployment::new();
    xp.write("season.csv", "curve,level,xp_to_next\nseason,1,5");
    xp.write("minis.csv", "mini,curve\nseason-*,season");
    xp.ok("curve apply season.csv --at 2099-01-01");
    xp.refuses("curve apply --minis minis.csv --at 2098-01-01", &["there is no curve \"season\""]);
    xp.ok("curve apply --minis minis.csv --at 2099-02-01");
    assert_eq!(column(&xp.json("curve history")["scheduled_changes"], "id"), ["1", "2"]);
    xp.refuses("curve cancel", &["2 changes are scheduled", "curve history"]);
    xp.refuses("curve cancel 1", &["no curve season"]);
    for id in [2, 1] {
        assert_eq!(xp.json(&format!("curve cancel {id}"))["cancelled"], true);
    }
    assert_eq!(xp.json("curve history")["scheduled"], Value::Null);
}

#[test]
fn a_mistyped_mini_keeps_its_xp_and_pays_nothing_until_a_rule_names_it() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.write(
        "curves.csv",
        "curve,level,xp_to_next,reward,repeat\ndefault,1,,,\nunit,1,5,,\nunit,2,10,gold,yes\nspare,1,1,,",
    );
    xp.write("minis.csv", "mini,curve\nunit.*,unit");
    xp.ok("curve apply curves.csv --minis minis.csv");
    xp.play(&[played("m", MONDAY, vec![award("ana", "uint.gnoll", 26)])]);
    xp.settle();
    assert_eq!((total_of(&xp, "uint.gnoll"), xp.level_ups().len()), (json!(26), 0));
    assert_says(&xp.ok("curve preview"), &["No rule names these minis", "uint.gnoll"]);

    xp.write("minis.csv", "mini,curve\nunit.*,unit\nuint.*,unit");
    xp.ok("curve apply --minis minis.csv");
    xp.settle();
    assert_eq!(Vec::from_iter(xp.level_ups().into_iter().map(|up| up.reward)), ["gold"; 3]);
    let screen = instance.get("/v1/players/ana/matches/m?ended_at=2026-03-02T00:00Z").1;
    assert_eq!(
        screen["minis"][0]["rewards"],
        json!([2, 3, 4].map(|level| json!({ "level": level, "reward": "gold" })))
    );

    xp.write("all.csv", &xp.ok("curve show --all --csv"));
    assert_eq!(xp.json("curve apply all.csv")["changed"], false);
    xp.refuses("curve remove unit", &["minis are assigned to it"]);
    xp.refuses("curve remove none", &["there is no curve none"]);
    xp.ok("curve remove SPARE");
    assert_eq!(column(&xp.json("curve show --all")["curves"], "name"), ["default", "unit"]);
}

#[test]
fn the_guards_refuse_a_mistyped_curve_and_a_rollback_says_what_is_left_to_revoke() {
    let xp = Deployment::new();
    let _instance = xp.start();
    xp.write("good.csv", "level,xp_to_next,reward\n1,100,\n2,100,hat");
    xp.write("typo.csv", "level,xp_to_next,reward\n1,1,\n2,1,cape\n3,1,crown");
    xp.write("other.csv", "curve,level,xp_to_next\nother,1,5");
    xp.ok("curve apply good.csv");
    xp.play(&[win("m", "ana", 50)]);
    xp.settle();
    xp.refuses("curve apply typo.csv --max-level-ups 2", &["would announce 3 level-ups"]);
    xp.refuses("curve apply typo.csv --based-on 1", &["has made version 2"]);
    xp.ok("curve apply other.csv --based-on 1");
    xp.ok("curve apply typo.csv --based-on 2 --max-level-ups 3");
    xp.settle();

    assert_says(&xp.ok("curve rollback"), &["3 announced levels", "level-ups revoke --all"]);
    assert_eq!(xp.json("level-ups revoke --mini gnoll --id typo --reason 'a mistyped curve'")["revoked"], 3);
    let revocations = xp.json("export player ana")["revocations"].clone();
    assert_eq!(column(&revocations, "reward"), ["", "crown", "cape"]);
    assert_eq!(xp.json("show ana")["minis"][0]["announced_level"], 1);
}

#[test]
fn an_export_and_an_adjustment_take_one_player_and_an_increment_has_a_late_match() {
    let xp = Deployment::new();
    let _instance = xp.start();
    let ids = |filter: &str| {
        let lines = xp.ok(&format!("export entries --json {filter}"));
        let mut ids = Vec::from_iter(
            lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["source_id"].to_string()),
        );
        ids.sort();
        ids.join(" ").replace('"', "")
    };
    xp.play(&[win("first", "ana", 10), win("other", "bo", 10)]);
    xp.settle();
    xp.play(&[played("late", MONDAY - 9 * DAY, vec![award("ana", "gnoll", 10)])]);
    xp.settle();
    let arrived_at = xp.json("history ana")["entries"][0]["arrived_at"].as_str().unwrap().to_owned();
    assert_eq!([ids(&format!("--arrived-since {arrived_at}")), ids("--player ana")], ["late", "first late"]);

    for player in ["ana", "bo"] {
        let adjust = format!(
            "adjust --factor 2 --since 2026-01-01 --until 2026-04-01 --player {player} --id for-{player} --reason x"
        );
        assert_eq!(xp.json(&adjust)["players"], 1);
    }
    xp.ok("erase bo --yes");
    assert!(!xp.ok("grants list --json").contains("\"bo\""));
}

#[test]
fn support_pauses_revokes_and_resumes_by_the_routes_and_a_viewer_cannot() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run");
    xp.play(&[win("m", "ana", 10)]);
    xp.settle();
    let revoke = json!({ "id": "r", "reason": "cheating", "player": "ana" });
    let requests = [("pause", json!({ "reason": "a cheat" })), ("revoke", revoke.clone()), ("resume", json!({}))];
    for (route, body) in &requests {
        assert_eq!(instance.ask("viewer", &format!("/v1/level-ups/{route}"), body).0, 403, "{route}");
    }
    xp.ok("grant --player ana --mini gnoll --xp -9 --id back --reason cheating");
    let replies = requests.map(|(route, body)| instance.ask("support", &format!("/v1/level-ups/{route}"), &body).1);
    assert_eq!(
        [&replies[0]["paused"], &replies[1]["revoked"], &replies[2]["resumed"]],
        [&json!(true), &json!(2), &json!(true)]
    );
    assert_says(
        &xp.ok("tail --revoked --player ana"),
        &["ana gnoll has level 4 revoked (cheating)", "level 3 revoked"],
    );
    assert_eq!(column(&xp.json("activity")["activity"], "action"), ["resume", "revoke", "pause", "grant"]);
    let two_scopes = json!({ "id": "r", "reason": "", "player": "ana", "all": true });
    assert_eq!(instance.ask("support", "/v1/level-ups/revoke", &two_scopes).0, 400);
}
