use std::collections::BTreeSet;

use crate::prelude::*;

const EASIER: [i64; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
const HARDER: [i64; 12] = [5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60];

fn sheet(steps: &[i64]) -> String {
    (1..).zip(steps).fold("Spring tuning\r\n\r\nLevel;XP to next\r\n".into(), |sheet, (level, step)| {
        format!("{sheet}{level};{step}\r\n")
    })
}

#[test]
fn a_designers_day_under_load() {
    let xp = Deployment::new();
    let instances = xp.start_two();
    let idle_matches = season("idle", 300, 40, MONDAY..MONDAY + 3 * DAY);
    let mut idle = totals(&idle_matches);
    xp.play(&idle_matches);
    xp.settle_marks();
    xp.write("easier.csv", &sheet(&EASIER));
    xp.write("harder.csv", &sheet(&HARDER));

    let preview = xp.json("curve preview easier.csv --html preview.html");
    let gained = reached(&idle, &EASIER).len() - reached(&idle, &DEFAULT_CURVE).len();
    assert_eq!(
        [&preview["players"], &preview["minis"], &preview["lose"], &preview["level_ups"]],
        [40, idle.len(), 0, gained]
    );
    assert_says(
        &std::fs::read_to_string(xp.folder.path().join("preview.html")).unwrap(),
        &["Minis at each level", &format!("<dd>{gained}<")],
    );
    assert_says(&xp.ok("curve preview easier.csv --sample 10"), &["An estimate from"]);
    assert_eq!(xp.json("curve show")["version"], 1);

    let load = Load::light(&xp.host, &xp.topic("eu.match-end"));
    let mut level_ups = xp.subscribe();
    more(&mut level_ups);
    let mut switches_to = |version: u32| {
        wait_for("the switch", || {
            instances.iter().all(|instance| instance.metric("xpledger_curve_version") == f64::from(version))
        });
        wait_for("the walk", || xp.json("status")["apply"]["curve_walk_due"] == false);
        more(&mut level_ups);
    };
    xp.ok("curve apply easier.csv --note 'a quicker start' --author ada");
    switches_to(2);
    let by_curve =
        |up: &&LevelUp| up.player_id.starts_with("idle") && up.cause() == Cause::CurveChange && up.curve_version == 2;
    assert_eq!(xp.level_ups().iter().filter(by_curve).count(), gained);

    assert_eq!(xp.json("curve apply harder.csv --keep-levels")["keep_levels"]["sent"], true);
    switches_to(3);
    idle.values_mut().for_each(|xp| *xp = HARDER[..level(&EASIER, *xp) as usize - 1].iter().sum::<i64>().max(*xp));
    wait_for("the grant", || instances[0].totals(idle.keys().map(|(player, _)| player)) == idle);
    assert_eq!(xp.json("curve apply harder.csv --keep-levels")["keep_levels"]["sent"], false);

    assert_eq!(xp.json("curve rollback")["version"], 4);
    switches_to(4);
    xp.write("outage.csv", "player,mini,xp\nidle-1,mini-0,25");
    xp.ok("grant outage.csv --id outage --reason '=SUM(A1) outage'");
    *idle.entry(("idle-1".into(), "mini-0".into())).or_default() += 25;
    let played = totals(&load.stop());
    xp.settle();
    instances[0].expect(&idle);
    let all = instances[1].totals(played.keys().chain(idle.keys()).map(|(player, _)| player));
    assert_announced(&xp.level_ups(), &reached(&all, &EASIER));
    let versions = &xp.json("curve history")["versions"];
    assert_eq!(column(versions, "note"), ["the first curve", "a quicker start", "", "rollback to version 2"]);
    assert_eq!(versions[1]["author"], "ada");

    let csv = xp.ok("history idle-1 --mini mini-0 --csv");
    let lines: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(
        lines.iter().map(|line| line[4].parse::<i64>().unwrap()).sum::<i64>(),
        idle[&("idle-1".into(), "mini-0".into())]
    );
    assert_says(&csv, &["grant,keep-levels-v3", "'=SUM(A1) outage,tester"]);
    assert_eq!(xp.json("show idle-1 --as-of 2026-03-20")["curve_version"], 1);
    xp.ok("verify");
}

#[test]
fn a_grant_goes_whole_and_once_for_its_id() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.write("bad.csv", "player,mini,xp\nana,gnoll,4\nbo,gnoll,\"1,000\"");
    xp.refuses("grant bad.csv --id g --reason r", &["row 3, column xp"]);
    xp.write("good.csv", "player,mini,xp\nana,gnoll,4\nbo,gnoll,-3\ncy,gnoll,5000000000");
    assert_eq!(xp.json("grant good.csv --id g --reason r --dry-run")["effect"]["level_ups"], 12);
    assert_eq!(Subscriber::new(&xp.host, &xp.topic("grants")).catch_up().count(), 0);

    let sent = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| xp.json("grant good.csv --id g --reason r")["sent"].to_string()))
            .map(|sender| sender.join().unwrap())
    });
    assert!(sent.contains(&"false".into()), "{sent:?}");
    assert_eq!(Subscriber::new(&xp.host, &xp.topic("grants")).catch_up().count(), 1);
    xp.write("other.csv", "player,mini,xp\nana,gnoll,4");
    xp.refuses("grant other.csv --id g --reason r", &["was used before, with other rows"]);

    xp.settle();
    let wanted = [("ana", 4), ("bo", -3), ("cy", 5_000_000_000)]
        .map(|(player, xp)| ((player.into(), "gnoll".into()), xp))
        .into();
    instance.expect(&wanted);
    assert_announced(&xp.level_ups(), &reached(&wanted, &DEFAULT_CURVE));
    assert_eq!(
        xp.json("show bo")["minis"][0],
        json!({ "mini_id": "gnoll", "total_xp": -3, "level": 1, "xp_into_level": 0, "xp_to_next_level": 4, "curve": "default", "announced_level": 1 })
    );
}

#[test]
fn a_grant_of_many_messages_is_one_transaction() {
    let xp = Deployment::new();
    let instance = xp.start();
    let rows: String = (0..300).map(|player| format!("p-{player},gnoll,1000000000000\n")).collect();
    xp.write("rich.csv", &format!("player,mini,xp\n{rows}"));
    xp.ok("grant rich.csv --id rich --reason r");
    let mut sent = Subscriber::new(&xp.host, &xp.topic("grants"));
    // A marker between two transactions would take an offset.
    assert_eq!(Vec::from_iter(sent.catch_up().records.iter().map(rdkafka::Message::offset)), Vec::from_iter(0..150));
    instance.reaches(&(0..300).map(|player| ((format!("p-{player}"), "gnoll".into()), 1_000_000_000_000)).collect());
}

#[test]
#[ignore = "slow"]
fn a_sheet_of_a_million_rows_is_granted() {
    let xp = Deployment::new();
    let instance = xp.start();
    let rows: String =
        (0..1_000_000).map(|row| format!("p-{},mini-{},{}\n", row / 50, row % 50, u8::from(row % 50 == 0))).collect();
    xp.write("large.csv", &format!("player,mini,xp\n{rows}"));
    assert_eq!(xp.json("grant large.csv --id large --reason r")["minis"], 1_000_000);
    xp.settle();
    assert_eq!(instance.metric("xpledger_entries_total"), 1e6);
    let level_ups = xp.level_ups();
    assert_eq!((level_ups.len(), BTreeSet::from_iter(level_ups.iter().map(|up| &up.id)).len()), (20_000, 20_000));
    assert_eq!(xp.json("grant large.csv --id large --reason r")["sent_before"], true);
}

#[test]
fn two_accounts_are_merged_and_a_cheater_is_reset_as_the_manual_says() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[win("a", "p-1", 3), win("b", "p-2", 9), win("c", "p-3", 50)]);
    xp.settle();
    let page = std::fs::read_to_string(root().join("docs/support.md")).unwrap();
    let path = format!("{}:{}", xp.program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    for heading in ["### Merging two accounts", "### Resetting a cheater"] {
        let script = page.split(heading).nth(1).unwrap().split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
        let mut shell = std::process::Command::new("sh");
        succeeds(shell.args(["-ec", script]).current_dir(&xp.folder).envs(&xp.env).env("PATH", &path));
    }
    xp.settle();
    instance.expect(&totals([&win("a", "p-1", 12), &win("b", "p-2", 0), &win("c", "p-3", 0)]));
    let levels = Vec::from_iter(xp.level_ups().into_iter().filter(|up| up.player_id == "p-1").map(|up| up.level));
    assert_eq!(levels, [2, 4]);
}
