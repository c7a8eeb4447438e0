//! Erasure, access requests and retention.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use rdkafka::Message;
use rdkafka::admin::{AdminOptions, AlterConfig, ResourceSpecifier};

use crate::outages::copy_cassandra;
use crate::prelude::*;

const LEAVER: &str = "leaver-7f3a";
const FORGETFUL: &str =
    "kafka.retention = '30d'\nsource = [{ name = 'eu', max_award_xp = 100 }, { name = 'us', format = 'json' }]";

fn together(id: &str, day: i64, xp: i32) -> MatchEnded {
    played(id, MONDAY + day * DAY, vec![award(LEAVER, "gnoll", xp), award("stayer", "gnoll", xp)])
}

/// The leaver has rows, sums, marks, a grant, level-ups and a dead letter. The stayer has 10 XP.
fn with_a_history(host: &str) -> (Deployment, Instance) {
    let xp = Deployment::configured(host, FORGETFUL);
    assert_says(&text(&xp.run("init")), &["30days", "Cassandra and its backups are the only whole record"]);
    let instance = xp.start();
    xp.play_in_order(&[together("m-1", 0, 5), together("m-2", 2, 5), together("too-high", 2, 200)]);
    xp.ok(&format!("grant --player {LEAVER} --mini gnoll --xp 3 --id gift --reason r"));
    xp.settle();
    (xp, instance)
}

fn tables_that_name_the_leaver(xp: &Deployment) -> Vec<String> {
    let texts = |query: &str| {
        let rows = xp.cql(query).into_rows_result().unwrap();
        Vec::from_iter(rows.rows::<(String,)>().unwrap().map(|row| row.unwrap().0))
    };
    let in_a_blob: String = LEAVER.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut tables = texts("SELECT table_name FROM system_schema.tables WHERE keyspace_name = '{name}'");
    tables.retain(|table| {
        let rows = texts(&format!("SELECT JSON * FROM {{name}}.{table}"));
        rows.iter().any(|row| row.contains(LEAVER) || row.contains(&in_a_blob))
    });
    tables
}

/// Aborted records included.
fn topics_that_name_the_leaver(xp: &Deployment) -> BTreeSet<String> {
    let metadata = admin(&xp.host).inner().fetch_metadata(None, DEADLINE).unwrap();
    let topics = metadata.topics().iter().filter_map(|topic| topic.name().strip_prefix(&xp.topic("")));
    let names_them = |topic: &&str| {
        let mut reader = Subscriber::with(&xp.host, &xp.topic(topic), &[("isolation.level", "read_uncommitted")]);
        let whole = |record: &rdkafka::message::OwnedMessage| {
            [record.key(), record.payload()].map(Option::unwrap_or_default).concat()
        };
        reader.catch_up().records.iter().any(|record| String::from_utf8_lossy(&whole(record)).contains(LEAVER))
    };
    topics.filter(names_them).map(String::from).collect()
}

#[track_caller]
fn assert_gone(xp: &Deployment, level_ups_before: usize, stayers_xp: i64) {
    xp.settle();
    assert_eq!(tables_that_name_the_leaver(xp), [""; 0]);
    assert_eq!(xp.json("show stayer")["minis"][0]["total_xp"], stayers_xp);
    assert_eq!(xp.level_ups().iter().filter(|up| up.player_id == LEAVER).count(), level_ups_before);
    for file in xp.folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!std::fs::read_to_string(&file).unwrap().contains(LEAVER), "{}", file.display());
    }
}

#[test]
fn an_erasure_survives_a_late_match_a_replay_a_retry_a_grant_an_undo_and_a_lost_keyspace() {
    let (xp, instance) = with_a_history(&host());
    // The decoder's complaint quotes this id.
    let misplaced = format!(r#"{{"match_id":"m","ended_at":"{LEAVER}","awards":"{LEAVER}"}}"#);
    Producer::new(&xp.host).raw(&xp.topic("us.match-end"), 0, Some(misplaced.as_bytes()));
    assert_eq!(tables_that_name_the_leaver(&xp), ["ledger", "sums"]);
    xp.refuses(&format!("erase {LEAVER} --check"), &["is not erased"]);

    assert_says(&text(&xp.run(&format!("erase {LEAVER}"))), &["erased 1 player"]);
    assert_eq!(tables_that_name_the_leaver(&xp), [""; 0], "as soon as it returns");
    assert_eq!(instance.get(&format!("/v1/players/{LEAVER}")).1["minis"], json!([]));
    assert_eq!(
        xp.json(&format!("erase {LEAVER} nobody")),
        json!({ "players": 2, "erased_before": 1, "unknown": 1, "pending": false })
    );

    xp.play(&[together("late", 0, 30)]);
    assert_gone(&xp, 3, 40);
    assert_eq!(instance.metric("xpledger_erased_entries_total{source=\"eu\"}"), 1.0);
    assert_eq!(xp.json("dead-letters list --source eu")["open"], 1, "only the one from before");
    xp.ok("replay");
    assert_gone(&xp, 3, 40);
    xp.configure(&FORGETFUL.replace("100", "1000"));
    xp.ok("dead-letters retry --source eu");
    assert_gone(&xp, 3, 240);
    xp.ok(&format!("grant --player {LEAVER} --mini gnoll --xp 500 --id more --reason r"));
    xp.ok("grants undo gift --reason r");
    assert_gone(&xp, 3, 240);

    for input_has_expired in [false, true] {
        xp.cql("DROP KEYSPACE {name}");
        if input_has_expired {
            xp.expire("by-player");
        }
        xp.ok("init");
        xp.ok("replay");
        assert_gone(&xp, 3, 240);
    }
    xp.ok("verify");
}

#[test]
fn a_zombie_writes_nothing_that_shows() {
    let xp = Deployment::new();
    let instances = xp.start_two();
    xp.play(&[win("first", LEAVER, 1)]);
    let owner = || instances.iter().find(|instance| instance.metric("xpledger_level_ups_total") > 0.0);
    wait_for("their owner", || owner().is_some());
    let zombie = owner().unwrap();
    xp.play(&Vec::from_iter((0..20_000).map(|number| together(&format!("m-{number}"), 0, 0))));
    wait_for("their owner to be busy", || zombie.metric("xpledger_entries_total") > 1.0);
    zombie.signal("STOP");
    xp.ok(&format!("erase {LEAVER}"));
    zombie.signal("CONT");
    wait_for("the zombie to be an owner again", || {
        instances.iter().all(|instance| instance.metric("xpledger_owned_partitions") == 2.0)
    });
    // Whatever it had in hand, this is what its write would be.
    xp.cql(&format!(
        "INSERT INTO {{name}}.ledger (player, event_time, kind, event_id, xp, paid_levels) VALUES ('{LEAVER}', 0, 0, 'm', {{'gnoll': 1}}, {{}})"
    ));
    assert_gone(&xp, 1, 0);
}

#[test]
fn an_access_request_gets_the_players_own_data_and_the_check_says_what_remains() {
    let (mut xp, _instance) = with_a_history(&host());
    let exported = xp.ok(&format!("export player {LEAVER}"));
    let document: Value = serde_json::from_str(&exported).unwrap();
    assert!(!exported.contains("stayer"), "{exported}");
    assert_eq!(document["totals"], xp.json(&format!("show {LEAVER}"))["minis"]);
    assert_eq!(column(&document["entries"], "source_id"), ["m-1", "m-2", "gift"]);
    assert_eq!(column(&document["level_ups"], "level"), ["2", "3", "4"]);
    assert_eq!(document["dead_letters"][0]["awards"], json!([{ "mini_id": "gnoll", "xp": 200 }]));

    xp.ok(&format!("erase {LEAVER}"));
    let check = format!("erase {LEAVER} --check");
    assert_says(
        &xp.ok(&check),
        &["removed the id from Kafka by", "perhaps the deleted entries", "nodetool compact", "backups", "subscriber"],
    );
    let remains = xp.json(&check);
    let days_until = |time: &Value| {
        let time: xpledger::primitives::Time = time.as_str().unwrap().parse().unwrap();
        let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        ((time.millis() as f64 / 1e3 - now) / DAY as f64).round()
    };
    assert_eq!(
        [&remains["tombstones_until"], &remains["topics"][5]["gone_by"], &remains["gone_by"]].map(days_until),
        [10.0, 14.0, 31.0]
    );
    assert_eq!(column(&remains["topics"], "records")[1..], ["3", "0", "1", "1", "3", "0"]);
    let after = xp.json(&format!("export player {LEAVER}"));
    assert_eq!((&after["erased"], &after["entries"], &after["level_ups"]), (&json!(true), &json!([]), &json!([])));
    assert_eq!(after["dead_letters"], json!([]));

    xp.env.insert("XPLEDGER_KAFKA__RETENTION", "7d".into());
    assert_says(&xp.finding("settings"), &["does not follow kafka.retention"]);
    xp.env.remove("XPLEDGER_KAFKA__RETENTION");
    xp.configure(TWO_SOURCES);
    xp.refuses("run", &["set retention.ms=-1, or kafka.retention"]);
}

#[test]
fn a_sheet_of_players_is_erased_after_a_question_and_an_interruption_and_topics_kept_for_ever_are_named() {
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = season("p", 200, 100, MONDAY..MONDAY + DAY);
    xp.play(&matches);
    xp.settle();
    let on_a_terminal = |answer: &str| {
        let mut script = Command::new("script");
        script.args(["-qec", &format!("{} erase p-1", xp.program.display()), "/dev/null"]).current_dir(&xp.folder);
        let mut asking = script.envs(&xp.env).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        asking.stdin.as_ref().unwrap().write_all(answer.as_bytes()).unwrap();
        let _open = asking.stdin.take();
        text(&asking.wait_with_output().unwrap())
    };
    assert_says(&on_a_terminal("n\n"), &["Erase p-1?", "nothing was changed"]);
    instance.expect(&totals(&matches));
    assert_says(&on_a_terminal("y\n"), &["erased 1 player", "stay in Kafka for ever"]);
    xp.refuses("erase p-1 --check", &["kept for ever: set kafka.retention"]);

    let rows: String = (50..25_000).map(|number| format!("{number};p-{number}\n")).collect();
    xp.write("leavers.csv", &format!("Requests of March\nticket;Player ID\n{rows}"));
    let interrupted = Helper(xp.command("erase --file leavers.csv").stderr(Stdio::null()).spawn().unwrap());
    wait_for("the first of them", || instance.metric("xpledger_erased_players") > 1.0);
    drop(interrupted);
    assert_eq!(xp.json("erase --file leavers.csv")["players"], 24_950);
    let mut left = totals(&matches);
    left.retain(|(player, _), _| player != "p-1" && player[2..].parse::<u32>().unwrap() < 50);
    assert_eq!(instance.totals(totals(&matches).keys().map(|(player, _)| player)), left);
    xp.ok("verify");
}

#[test]
#[ignore = "slow"]
fn an_erasure_survives_a_purged_tombstone_and_a_restore_and_retention_leaves_the_id_nowhere() {
    let stack = Stack::at(29, &[("STACK_JMX", "7229")]);
    stack.run("up");
    let (mut xp, instance) = with_a_history(&stack.host);
    let retain_for = |xp: &mut Deployment, time: &str| {
        xp.env.insert("XPLEDGER_KAFKA__RETENTION", time.into());
        xp.ok("init");
    };
    instance.stop();
    copy_cassandra(&stack, "data", "before");
    let instance = xp.start();
    xp.ok(&format!("erase {LEAVER}"));

    for table in ["ledger", "sums"] {
        xp.cql(&format!("ALTER TABLE {{name}}.{table} WITH gc_grace_seconds = 0"));
    }
    wait_for("the tombstone to be purged, so that a write shows", || {
        for tool in ["flush", "compact"] {
            stack.nodetool(&format!("nodetool {tool} {}", xp.name));
        }
        xp.cql(&format!("UPDATE {{name}}.sums SET marks['gnoll'] = 2 WHERE player = '{LEAVER}'"));
        tables_that_name_the_leaver(&xp) == ["sums"]
    });
    xp.refuses(&format!("verify {LEAVER}"), &["not deleted"]);
    xp.cql(&format!("DELETE FROM {{name}}.sums WHERE player = '{LEAVER}'"));
    xp.play(&[together("late", 0, 30)]);
    xp.ok("replay");
    assert_gone(&xp, 3, 40);

    instance.stop();
    copy_cassandra(&stack, "before", "data");
    xp.ok("init --after-restore");
    assert_eq!(tables_that_name_the_leaver(&xp), [""; 0], "before any instance has run");
    let instance = xp.start();
    assert_gone(&xp, 3, 40);

    let holding = ["by-player", "dead-letter", "eu.match-end", "grants", "level-up"];
    assert_eq!(topics_that_name_the_leaver(&xp), holding.map(String::from).into());
    assert_says(&xp.finding("dead_letters"), &["the oldest expires after"]);
    retain_for(&mut xp, "15s");
    let source = xp.topic("eu.match-end");
    let change = AlterConfig::new(ResourceSpecifier::Topic(&source)).set("retention.ms", "15000");
    block_on(admin(&xp.host).alter_configs(&[change], &AdminOptions::new())).unwrap().remove(0).unwrap();
    wait_for("retention to run", || topics_that_name_the_leaver(&xp).is_empty());
    assert_eq!(column(&xp.json(&format!("erase {LEAVER} --check"))["topics"], "records"), ["0"; 7]);
    retain_for(&mut xp, "30d");
    let change = AlterConfig::new(ResourceSpecifier::Topic(&source));
    block_on(admin(&xp.host).alter_configs(&[change], &AdminOptions::new())).unwrap().remove(0).unwrap();
    assert_says(&xp.ok("dead-letters list"), &["have expired, and may have held open dead letters"]);
    xp.ok("dead-letters dismiss");
    xp.wait_until_well();

    // Kafka has forgotten everything, and a snapshot is enough.
    let [init, status, verify] = runbook("Restoring a snapshot");
    instance.stop();
    copy_cassandra(&stack, "data", "after");
    let taken_at = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
    let instance = xp.start();
    xp.play(&[together("since", 3, 40)]);
    xp.settle();
    instance.stop();
    copy_cassandra(&stack, "after", "data");
    xp.ok(&init.replace("TIME", &taken_at));
    let _instance = xp.start();
    xp.play(&[together("last", 3, 60)]);
    assert_gone(&xp, 0, 140);
    assert_eq!(Vec::from_iter(xp.level_ups().iter().map(|up| up.level)), [7, 8]);
    xp.ok(&status);
    xp.ok(&verify);
}

#[test]
#[ignore = "slow"]
fn the_step_that_the_check_gives_removes_the_entries_and_the_id_from_cassandras_files() {
    const THEIR_MINI: &str = "heirloom";
    let stack = Stack::at(111, &[("STACK_JMX", "7311")]);
    stack.run("up");
    let xp = Deployment::on(&stack.host);
    for table in ["ledger", "sums"] {
        xp.cql(&format!(
            "ALTER TABLE {{name}}.{table} WITH gc_grace_seconds = 0 AND compression = {{'enabled': false}}"
        ));
    }
    let is_in_files = |text: &str| {
        let mut grep = Command::new("sh");
        grep.args(["-c", &format!("find . -path '*/{}/*' -name '*.db' -exec grep -l {text} {{}} +", xp.name)]);
        !grep.current_dir(stack.folder()).output().unwrap().stdout.is_empty()
    };
    let _instance = xp.start();
    // Their own mini wins no level, because the outbox names a level-up's mini, though not its player.
    let awards = vec![award(LEAVER, THEIR_MINI, 0), award(LEAVER, "gnoll", 5), award("stayer", "gnoll", 5)];
    xp.play(&[played("m-1", MONDAY, awards)]);
    xp.settle();
    stack.nodetool(&format!("nodetool flush {}", xp.name));
    xp.ok(&format!("erase {LEAVER}"));
    stack.nodetool(&format!("nodetool flush {}", xp.name));
    assert!(is_in_files(THEIR_MINI), "a flush alone leaves the deleted entries in their old file");

    for command in xp.json(&format!("erase {LEAVER} --check"))["removal"].as_array().unwrap() {
        stack.nodetool(&command.as_str().unwrap().replace("PLAYER", LEAVER));
    }
    assert_eq!([THEIR_MINI, LEAVER, "stayer"].map(is_in_files), [false, false, true]);
}
