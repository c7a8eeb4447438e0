//! Stopping rewards and taking them back, a cutover, and the progress topic, with the example clients.

use std::collections::BTreeMap;
use std::fs::File;

use crate::examples::python_for;
use crate::prelude::*;

/// Starts an example client, whose output goes to the file `printed`.
fn start_example(xp: &Deployment, script: &str, topic: &str, group: &str, last_argument: &str) -> Helper {
    let mut command = python_for(xp)();
    command.arg(format!("docs/examples/{script}"));
    command.args([&xp.env["XPLEDGER_KAFKA__BROKERS"], &xp.topic(topic), &xp.topic(group), last_argument]);
    Helper(command.stdout(File::create(xp.folder.path().join("printed")).unwrap()).spawn().unwrap())
}

fn printed(xp: &Deployment) -> String {
    std::fs::read_to_string(xp.folder.path().join("printed")).unwrap()
}

/// Each player's gold, as the example subscriber's database has it.
fn gold(xp: &Deployment, database: &str) -> Value {
    let query = "import json, sqlite3, sys; rows = sqlite3.connect(sys.argv[1]).execute(\
                 'SELECT player_id, sum(amount) FROM gold GROUP BY 1'); print(json.dumps(dict(rows)))";
    serde_json::from_str(&succeeds(python_for(xp)().args(["-c", query, database]))).unwrap()
}

/// What the example subscriber pays for these totals.
fn gold_for(totals: &Totals) -> Value {
    let mut gold = BTreeMap::<String, u32>::new();
    for (player, _, level) in reached(totals, &DEFAULT_CURVE) {
        *gold.entry(player).or_default() += level * 100;
    }
    json!(gold)
}

#[test]
fn a_bad_game_build() {
    let [pause, export, dry_run, adjust, stragglers, see_revocation, revoke, resume] = runbook("A bad game build");
    let [resume_as_the_alert_says] = runbook("Level-ups are paused");
    assert_eq!(resume_as_the_alert_says, resume);
    let xp = Deployment::new();
    let instance = xp.start();
    let database = |name: &str| xp.folder.path().join(name).display().to_string();
    let subscriber = start_example(&xp, "subscriber.py", "level-up", "rewards", &database("live"));
    let round = |tag: &str, build: &str, xp: i32| {
        let game = |number: i32| {
            let awards = vec![award(&format!("p-{number}"), "gnoll", xp * (1 + number % 3))];
            MatchEnded { build: build.into(), ..played(&format!("{tag}-{number}"), MONDAY + 15 * 3600, awards) }
        };
        Vec::from_iter((0..12).map(game))
    };
    let as_if_good = ["before", "bad", "paused", "late", "after"].map(|tag| round(tag, "411", 4)).concat();

    xp.play(&[round("before", "411", 4), round("bad", "412", 40)].concat());
    xp.settle();
    let xp_per_award = |build: &str| {
        let total = |what: &str| instance.metric(&format!("xpledger_build_{what}_total{{build=\"{build}\"}}"));
        total("xp") / total("entries")
    };
    assert_eq!([xp_per_award("411"), xp_per_award("412")], [8.0, 80.0]);

    assert_says(&xp.ok(&pause), &["level-ups are paused"]);
    let before_the_pause = xp.level_ups().len();
    xp.play(&round("paused", "412", 40));
    instance.stop();
    let instance = xp.start();
    xp.settle();
    wait_for("the new instance to hear of the pause", || instance.metric("xpledger_level_ups_paused") == 1.0);
    assert_eq!(xp.findings(), ["paused"]);
    assert_eq!(xp.ok(export.split(" > ").next().unwrap()).lines().count(), 1 + 24);
    xp.ok(&dry_run);
    assert_says(&xp.ok(&adjust), &["will no longer be held", "level-ups revoke --grant"]);
    xp.play(&round("late", "412", 40));
    xp.settle();
    xp.ok(&stragglers);
    assert_says(&xp.ok(&see_revocation), &["would revoke"]);
    assert_says(&xp.ok(&revoke), &["revoked"]);
    assert_eq!((xp.level_ups().len(), xp.json(&revoke)["levels"].clone()), (before_the_pause, json!(0)));
    assert_says(&xp.ok(&resume), &["have resumed"]);

    xp.play(&round("after", "413", 4));
    xp.settle();
    xp.ok("status");
    xp.ok("verify");
    instance.expect(&totals(&as_if_good));
    assert!(xp.level_ups().iter().any(|up| up.round == 1));
    let records = xp.level_ups().len() + Subscriber::new(&xp.host, &xp.topic("level-revoked")).catch_up().count();
    let has_read_all = || wait_for("the subscriber", || printed(&xp).lines().count() == records);
    has_read_all();
    assert_eq!(gold(&xp, &database("live")), gold_for(&totals(&as_if_good)));

    // A subscriber that has lost its data reads both topics again, in whatever order they come.
    drop(subscriber);
    let _subscriber = start_example(&xp, "subscriber.py", "level-up", "anew", &database("anew"));
    has_read_all();
    assert_eq!(gold(&xp, &database("anew")), gold_for(&totals(&as_if_good)));
}

#[test]
fn the_example_subscriber_ends_alike_in_either_order_of_the_two_topics() {
    let xp = Deployment::new();
    let script = "
import itertools, sqlite3, sys
sys.path.insert(0, 'docs/examples')
sys.dont_write_bytecode = True
from subscriber import *
first, again = (LevelUp(id=id, player_id='p', level=3) for id in 'ab')
steps = [(pay, first), (take_back, LevelRevoked(level_up_id='a', player_id='p', level=3)), (pay, again)]
for order in itertools.permutations(steps):
    database = sqlite3.connect(':memory:')
    database.executescript('CREATE TABLE paid (level_up_id PRIMARY KEY); CREATE TABLE revoked (level_up_id PRIMARY KEY);'
                           'CREATE TABLE gold (player_id, amount)')
    for step, message in order * 2:
        step(database, message)
    print(database.execute('SELECT sum(amount) FROM gold').fetchone()[0])";
    assert_eq!(succeeds(python_for(&xp)().args(["-c", script])), "300\n".repeat(6));
}

#[test]
fn a_cutover_pays_no_old_level_though_the_instances_start_before_the_import() {
    let xp = Deployment::configured(&host(), "source = [{ name = 'eu', count_from = '2026-03-01T00:00:00Z' }]");
    xp.ok("init");
    let _instance = xp.start();
    xp.play(&[win("m-1", "ana", 20), win("m-2", "bo", 4)]);
    xp.settle();
    assert_says(&xp.finding("paused"), &["cutover", "xpledger import"]);
    xp.write("first.csv", "player,mini,xp\nana,gnoll,20");
    xp.write("second.csv", "player,mini,xp\nbo,gnoll,4");
    assert_says(&xp.ok("import first.csv --id first --more"), &["stay paused"]);
    xp.refuses("import first.csv --id again", &["the same balances were sent as first"]);
    xp.settle();
    assert_eq!((xp.level_ups().len(), xp.findings()), (0, vec!["paused".to_owned()]));

    xp.ok("import second.csv --id second");
    xp.wait_until_well();
    let announced = Vec::from_iter(xp.level_ups().into_iter().map(|up| (up.player_id, up.level)));
    assert_eq!(announced, [("ana".to_owned(), 6)]);
}

#[test]
fn the_example_leaderboard_follows_the_totals_from_the_moment_that_progress_is_turned_on() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[win("m-1", "ana", 20), win("m-2", "bo", 4), win("m-3", "cy", 9)]);
    xp.settle();
    instance.stop();
    let config = std::fs::read_to_string(xp.folder.path().join("xpledger.toml")).unwrap();
    xp.write("xpledger.toml", &format!("kafka.progress = true\n{config}"));
    let _instance = xp.start();
    let _leaderboard = start_example(&xp, "leaderboard.py", "progress", "board", "gnoll");
    let shows = |top: Value| {
        let last = || printed(&xp).lines().last().and_then(|line| serde_json::from_str::<Value>(line).ok());
        wait_for(&format!("the leaderboard to be {top}"), || last().as_ref() == Some(&top));
    };
    shows(json!([["ana", 20], ["cy", 9], ["bo", 4]]));

    xp.ok("repartition 7");
    xp.play(&[win("m-4", "bo", 30)]);
    xp.ok("grant --player ana --mini gnoll --xp -15 --id back --reason cheating");
    shows(json!([["bo", 34], ["cy", 9], ["ana", 5]]));
    xp.ok("erase cy --yes");
    shows(json!([["bo", 34], ["ana", 5]]));
    wait_for("the topic to be filled", || xp.run("status").stdout.windows(17).any(|text| text == b"filled for 7 of 7"));
}
