//! Grants, and putting them right.

use crate::prelude::*;

#[test]
fn a_bad_game_build() {
    let [_, export, dry_run, adjust, again, ..] = runbook::<8>("A bad game build");
    let show = "grants show build-412".to_owned();
    let xp = Deployment::new();
    let instance = xp.start();
    let good = season("p", 1500, 60, MONDAY..MONDAY + DAY);
    let as_sent = |(index, game): (usize, &MatchEnded)| {
        let mut game = MatchEnded { datacenter: ["eu", "us"][index % 2].into(), build: "411".into(), ..game.clone() };
        if index % 2 == 1 && (14..17).contains(&((game.ended_at.unwrap().seconds - MONDAY) / 3600)) {
            game.build = "412".into();
            game.awards.iter_mut().for_each(|award| award.xp *= 10);
        }
        game
    };
    let mut sent: Vec<MatchEnded> = good.iter().enumerate().map(as_sent).collect();
    let bad = sent.iter().filter(|game| game.build == "412").count();
    let straggler = sent.remove(sent.iter().position(|game| game.build == "412").unwrap());
    xp.play(&sent);
    xp.settle_marks();
    let announced = xp.level_ups();

    assert_eq!(xp.ok(export.split('>').next().unwrap()).lines().count(), 1 + (bad - 1) * 6);
    let effect = xp.json(&dry_run);
    assert_eq!((&effect["xp_taken_back"], &effect["sent"]), (&json!((bad - 1) * 6 * 27), &json!(false)));
    assert!(effect["effect"]["levels_lost"].as_u64() > Some(0));
    assert_eq!(effect["effect"]["announced_not_held"], effect["effect"]["levels_lost"]);
    assert_says(&xp.ok(&dry_run), &["would send build-412", "the largest changes", "no longer held"]);
    xp.write("saved.csv", &xp.ok(&format!("{dry_run} --csv")));
    assert_eq!(xp.json(&adjust)["sent"], true);
    assert_eq!(xp.json(&again)["sent_before"], true);
    assert_says(
        &text(&xp.run("grant saved.csv --id other --reason r --dry-run")),
        &["the same rows were sent as build-412"],
    );
    xp.settle();
    assert_eq!(xp.level_ups(), announced);

    xp.play(&[straggler]);
    xp.settle();
    assert_eq!(xp.json(&again)["xp_taken_back"], 6 * 27);
    xp.settle();
    instance.expect(&totals(&good));
    assert_eq!(xp.json(&show)["xp_taken_back"], bad * 6 * 27);
    assert_eq!(column(&xp.json("grants list")["grants"], "id"), ["build-412"]);
    xp.refuses(&adjust.replace("0.1", "0.2"), &["build-412 was used before"]);
    let second = "adjust --factor 0.1 --since 2026-03-02 --until 2026-03-03 --id second --reason r";
    for flag in ["--dry-run", ""] {
        xp.refuses(&format!("{second} {flag}"), &["overlaps the adjustment build-412", "undo"]);
    }
    assert_says(&xp.ok(&format!("{second} --build 411 --dry-run")), &["would send second"]);
    assert_eq!(column(&xp.json("grants list")["grants"], "id"), ["build-412"]);
    xp.ok("verify");
    xp.ok("status");
}

#[test]
fn an_adjustment_goes_to_the_players_of_its_dry_run_from_a_command_and_from_a_route() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run");
    let play = |numbers: std::ops::Range<usize>| {
        xp.play(&Vec::from_iter(numbers.map(|number| win(&format!("m-{number}"), &format!("p-{number}"), 4))));
        xp.settle();
    };
    play(0..101);
    let adjust = "adjust --factor 2 --since 2026-03-01 --until 2026-04-01 --id double --reason r";
    let shown = xp.json(&format!("{adjust} --dry-run"));
    play(101..102);
    let sent = xp.json(&format!("{adjust} --plan {}", shown["plan"].as_str().unwrap()));
    assert_eq!([&shown["players"], &sent["players"], &xp.json("grants show double")["players"]], [101; 3]);

    let mut body = json!({
        "id": "double", "reason": "r", "factor": "2", "dry_run": true,
        "since": "2026-03-01T00:00:00Z", "until": "2026-04-01T00:00:00Z",
    });
    let (_, shown) = instance.ask("support", "/v1/adjustments", &body);
    play(102..103);
    body["dry_run"] = false.into();
    body["plan"] = "nonsense".into();
    assert_eq!(instance.ask("support", "/v1/adjustments", &body).0, 400);
    body["plan"] = shown["plan"].clone();
    let (status, sent) = instance.ask("support", "/v1/adjustments", &body);
    assert_eq!((status, &shown["players"], &sent["players"]), (201, &json!(1), &json!(1)));
}

#[test]
fn stopping_too_much_xp() {
    let [list, dismiss] = runbook("Stopping too much XP");
    let xp = Deployment::with_config("source = [{ name = 'eu', max_award_xp = 100 }]");
    xp.ok("init");
    let _instance = xp.start();
    xp.play(&[win("m-1", "p-1", 900), win("m-2", "p-11", 900)]);
    xp.settle();
    assert_says(&xp.ok(&list), &["gives its mini 900, and max_award_xp is 100"]);
    let filters =
        ["--player p-1", "--match m-2", "--player p-1 --match m-2", "--since 2026-03-02", "--since 2999-01-01"];
    assert_eq!(filters.map(|filter| xp.json(&format!("dead-letters list {filter}"))["open"].clone()), [1, 1, 0, 2, 0]);
    assert_eq!(xp.json(&dismiss)["dismissed"], 2);
    xp.ok("status");
}

#[test]
fn an_undo_takes_back_what_counted_of_another_tools_grant_and_only_once() {
    let xp = Deployment::with_config("max_grant_xp = 100\nsource = [{ name = 'eu' }]");
    xp.ok("init");
    let instance = xp.start();
    // Sent twice, again with less, and in two more parts, of which one is past the limit.
    for (player, amount) in [("ana", 50), ("ana", 50), ("ana", 40), ("bo", -5), ("cy", 101)] {
        let awards = [json!({ "playerId": player, "miniId": "gnoll", "xp": amount })];
        let grant =
            json!({ "grantId": "quest", "grantedAt": "2026-03-02T14:00:00Z", "awards": awards, "author": "tool" });
        xp.produce("grants", grant.to_string());
    }
    xp.play(&[win("m", "ana", 3)]);
    let undone = xp.json("grants undo quest --reason 'paid early'");
    assert_eq!([&undone["xp_taken_back"], &undone["xp_added"]], [40, 5]);
    assert_eq!(xp.json("grants undo quest --reason again")["sent_before"], true);
    xp.settle();
    instance.expect(&totals([&win("a", "ana", 3), &win("b", "bo", 0)]));
    assert_says(&xp.ok("history ana"), &["undoes quest: paid early"]);
    assert_says(&xp.ok("dead-letters list --player cy"), &["xp_too_high", "max_grant_xp is 100"]);
    let grants = &xp.json("grants list")["grants"];
    assert_eq!(column(grants, "undone_by"), ["undo:quest", "null"]);
    assert_eq!([column(grants, "author"), column(grants, "players")], [["tool", "tester"], ["2", "2"]]);
    xp.refuses("grants undo nothing --reason r", &["holds no grant nothing"]);

    let awards = [json!({ "playerId": "di", "miniId": "gnoll", "xp": 1000 })];
    let slip = json!({ "grantId": "slip", "grantedAt": "2026-03-02T14:00:00Z", "awards": awards });
    xp.produce("grants", slip.to_string());
    xp.settle();
    xp.refuses("grants show slip", &["there is no grant slip"]);
    assert_eq!(xp.json("grant --player di --mini gnoll --xp 10 --id slip --reason mended")["sent"], true);
    xp.configure("source = [{ name = 'eu' }]");
    xp.ok("dead-letters dismiss --player cy");
    xp.ok("replay");
    instance.expect(&totals([&win("slip", "di", 10)]));
    assert_eq!(xp.json("show cy")["minis"], json!([]));
}

#[test]
fn a_slip_is_stopped_or_pointed_out_and_an_import_is_stamped_at_its_cutover() {
    let xp = Deployment::with_config("max_grant_xp = 100\nsource = [{ name = 'eu' }]");
    xp.ok("init");
    let instance = xp.start();
    xp.write("balances.csv", "player,mini,xp,paid_level\nana,account,5000,\nbo,account,700,0");
    xp.refuses("import balances.csv --id opening --at 2999-01-01", &["--at is 2999"]);
    xp.ok("import balances.csv --id opening --at 2026-03-02T12:00:00Z --reason 'from the old system'");
    xp.settle();
    let as_of = |time: &str| column(&xp.json(&format!("show ana --as-of 2026-03-02T{time}Z"))["minis"], "total_xp");
    assert_eq!([as_of("11:59:59"), as_of("12:00:00")], [vec![], vec!["5000"]]);

    xp.refuses("grant --player ana --mini account --xp -1000 --id g --reason r", &["for ana", "max_grant_xp is 100"]);
    assert_says(&xp.ok("grant --player ana --mini acount --xp 5 --id g --reason r --dry-run"), &["never had: acount"]);
    xp.ok("grant --player ana --mini account --xp 5 --id g --reason r");
    assert_eq!(
        xp.json("grant --player ana --mini account --xp 5 --id h --reason r --dry-run")["same_rows_as"],
        json!(["g"])
    );
    assert_eq!(xp.ok("grants show opening --csv"), "player,mini,xp\nana,account,5000\nbo,account,700\n");
    xp.ok("grants undo opening --reason 'the wrong export'");
    xp.settle();
    let left = played("left", MONDAY, vec![award("ana", "account", 5), award("bo", "account", 0)]);
    instance.expect(&totals([&left]));
    xp.ok("status");

    // With its undo undone, the import counts again, and the same balances would count twice.
    xp.write("balances.csv", "player,mini,xp\ncy,account,30");
    xp.ok("import balances.csv --id once");
    xp.ok("grants undo once --reason r");
    xp.ok("grants undo undo:once --reason r");
    xp.refuses("import balances.csv --id twice", &["the same balances were sent as once"]);
}

#[test]
fn a_grant_in_json_counts_and_takes_its_id() {
    let xp = Deployment::new();
    let instance = xp.start();
    let awards = [json!({ "playerId": "ana", "miniId": "gnoll", "xp": 4 })];
    let grant = json!({ "grantId": "g", "grantedAt": "2026-03-02T14:00:00Z", "awards": awards });
    xp.produce("grants", grant.to_string());
    xp.write("same.csv", "player,mini,xp,ticket\n=\"ana\",gnoll,4,T-1");
    let again = text(&xp.run("grant same.csv --id g --reason r"));
    assert_says(&again, &["was already sent", "warning: these columns are ignored: \"ticket\""]);
    xp.expect(&instance, &[win("g", "ana", 4)]);
}

#[test]
fn a_live_game_moves_in_without_paying_or_counting_anything_twice() {
    let xp = Deployment::with_config("source = [{ name = 'eu', count_from = 2026-03-03T00:00:00Z }]");
    xp.ok("init");
    xp.play(&[win("in the import", "ana", 10), played("after it", MONDAY + DAY, vec![award("ana", "gnoll", 10)])]);
    xp.write("balances.csv", "player,mini,xp,paid_level\nana,gnoll,10,\nbo,gnoll,10,2");
    xp.ok("import balances.csv --id opening");
    let apply = xp.start_with("run --only apply");
    xp.ok("replay --source grants");
    apply.stop();
    let instance = xp.start();
    xp.settle();
    assert_eq!(xp.json("replay")["sources"][1]["skipped"], 1);
    instance.expect(&totals([&win("a", "ana", 20), &win("b", "bo", 10)]));
    xp.wait_until_well();
    assert_announced(
        &xp.level_ups(),
        &[("ana", 5), ("bo", 3), ("bo", 4)].map(|(player, level)| (player.into(), "gnoll".into(), level)),
    );
}
