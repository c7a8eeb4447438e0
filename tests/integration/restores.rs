//! Backups that are restored row by row, to a point in time, and from awkward moments.

use std::process::Command;
use std::time::SystemTime;

use crate::outages::copy_cassandra;
use crate::prelude::*;

fn strings(xp: &Deployment, query: &str) -> Vec<String> {
    let rows = xp.cql(query).into_rows_result().unwrap();
    rows.rows::<(String,)>().unwrap().map(|row| row.unwrap().0).collect()
}

/// Each table with its rows as JSON. Like `COPY TO`, it keeps no write timestamps.
fn dump(xp: &Deployment) -> Vec<(String, Vec<String>)> {
    let tables = strings(xp, "SELECT table_name FROM system_schema.tables WHERE keyspace_name = '{name}'");
    tables
        .into_iter()
        .map(|table| (table.clone(), strings(xp, &format!("SELECT JSON * FROM {{name}}.{table}"))))
        .collect()
}

fn insert_again(xp: &Deployment, dump: &[(String, Vec<String>)]) {
    for (table, rows) in dump {
        xp.cql(&format!("TRUNCATE {{name}}.{table}"));
        for row in rows {
            let mut cells: serde_json::Map<String, Value> = serde_json::from_str(row).unwrap();
            cells.retain(|_, value| !value.is_null());
            let columns = Vec::from_iter(cells.keys().map(String::as_str)).join(", ");
            let values = Vec::from_iter(cells.values().map(|value| format!("fromJson($${value}$$)"))).join(", ");
            xp.cql(&format!("INSERT INTO {{name}}.{table} ({columns}) VALUES ({values})"));
        }
    }
}

#[test]
fn tables_that_were_dumped_as_rows_and_inserted_again_hide_no_later_write() {
    let [init, status, verify] = runbook("Restoring a backup");
    let xp = Deployment::new();
    let day = |day: i64| played(&format!("m-{day}"), MONDAY + day * DAY + 7200, vec![award("ana", "gnoll", 25)]);
    let matches = Vec::from_iter((0..14).map(day));
    let mut instance = xp.start();
    xp.play_in_order(&matches[..3]);
    xp.settle_marks();
    let mut backup = dump(&xp);
    xp.play_in_order(&matches[3..4]);
    xp.settle_marks();
    // A dump reads one table after another.
    let is_late = |(table, _): &(String, Vec<String>)| ["checkpoints", "source_offsets"].contains(&table.as_str());
    backup.retain(|table| !is_late(table));
    backup.extend(dump(&xp).into_iter().filter(is_late));

    // The second time, nobody tells xpledger of the restore.
    for (played, step) in [(4..9, Some(&init)), (9..14, None)] {
        instance.stop();
        insert_again(&xp, &backup);
        step.into_iter().for_each(|command| _ = xp.ok(command));
        instance = xp.start();
        xp.play_in_order(&matches[played.start..played.end - 1]);
        xp.settle();
        instance.stop();
        instance = xp.start();
        xp.play_in_order(&matches[played.end - 1..played.end]);
        xp.expect(&instance, &matches[..played.end]);
        xp.ok(&status);
        xp.ok(&verify);
        backup = dump(&xp);
    }
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

#[test]
#[ignore = "slow"]
fn a_snapshot_as_the_manual_takes_it_and_a_point_in_time_after_it_are_restored() {
    let [snapshot, note_the_time] = runbook("Taking a backup");
    let [init, status, verify] = runbook("Restoring a backup");
    let stack = Stack::at(36, &[("STACK_JMX", "7236")]);
    stack.run("up");
    let xp = Deployment::on(&stack.host);
    let folder = stack.folder().join("cassandra");
    let shell = |script: &str| succeeds(Command::new("bash").args(["-ec", script]).current_dir(&folder));
    let matches = season("p", 800, 40, MONDAY..MONDAY + 8 * DAY);
    let instance = xp.start();
    xp.play_in_order(&matches[..200]);
    xp.settle();
    stack.nodetool(&snapshot.replace("KEYSPACE", &xp.name));
    shell(&note_the_time).trim().parse::<humantime::Timestamp>().unwrap();
    xp.play_in_order(&matches[200..400]);
    xp.settle_marks();
    let point_in_time = chrono::Utc::now().format("%Y:%m:%d %H:%M:%S%.3f");
    xp.play_in_order(&matches[400..600]);
    xp.settle();
    instance.stop();

    stack.run("kill cassandra");
    shell(&format!(
        "mv data/commitlog archive
         for table in data/data/{}/*/; do find $table -maxdepth 1 -type f -delete; cp $table/snapshots/*/* $table; done
         printf 'restore_command=/bin/cp -f %%from %%to\\nrestore_directories=%s\\nrestore_point_in_time={point_in_time}\\n' \
             $PWD/archive >commitlog_archiving.properties",
        xp.name
    ));
    stack.run("up cassandra");
    assert_says(&shell("cat log"), &["Log replay complete", "archive"]);
    xp.ok(&init);
    let instance = xp.start();
    xp.play_in_order(&matches[600..]);
    xp.expect(&instance, &matches);
    xp.ok(&status);
    xp.ok(&verify);
}

#[test]
#[ignore = "slow"]
fn with_a_retention_a_snapshot_from_during_a_walk_and_before_a_repartition_is_enough() {
    let stack = Stack::up(37);
    let mut xp = Deployment::configured(&stack.host, TWO_SOURCES);
    xp.env.insert("XPLEDGER_KAFKA__RETENTION", "30d".into());
    xp.ok("init");
    let crowd = |number: usize| {
        let awards = (0..1000).map(|player| award(&format!("idle-{number}-{player}"), "gnoll", 0));
        played(&format!("crowd-{number}"), MONDAY, awards.collect())
    };
    let players =
        |tag: &str, xp: i32| Vec::from_iter((0..64).map(|n| win(&format!("{tag}-{n}"), &format!("p-{n}"), xp)));
    let instance = xp.start();
    xp.play(&Vec::from_iter((0..15).map(crowd)));
    xp.play(&players("before", 1));
    xp.settle_marks();
    xp.write("curve.csv", "level,xp_to_next\n1,1\n2,2");
    xp.ok("curve apply curve.csv");
    xp.wait_for_state("walking", PARTITIONS);
    drop(instance);
    assert_eq!(xp.json("status")["apply"]["curve_walk_due"], true);
    copy_cassandra(&stack, "data", "snapshot");
    let taken_at = now();
    let checkpoints = xp.cql("SELECT partition, input_offset, level_up_offset FROM {name}.checkpoints");

    let instance = xp.start();
    xp.wait_until_well();
    xp.settle();
    xp.ok("repartition 6");
    instance.stop();
    // Kafka forgets what the snapshot's checkpoints cover.
    let mut level_ups = xp.level_ups();
    for row in checkpoints.into_rows_result().unwrap().rows::<(i32, i64, i64)>().unwrap() {
        let (partition, input, level_up) = row.unwrap();
        xp.delete_records("by-player", partition, rdkafka::Offset::Offset(input));
        xp.delete_records("level-up", partition, rdkafka::Offset::Offset(level_up));
    }
    xp.expire("eu.match-end");
    let retained = xp.level_ups();
    level_ups.retain(|level_up| !retained.contains(level_up));

    copy_cassandra(&stack, "snapshot", "data");
    let said = text(&xp.run(&format!("init --after-restore --snapshot {taken_at}")));
    assert!(said.contains("is ready") && !said.contains("in spite of the snapshot"), "{said}");
    xp.play(&players("meanwhile", 2));
    let instance = xp.start();
    xp.settle();
    xp.wait_until_well();
    let all = totals(&[players("before", 1), players("meanwhile", 2)].concat());
    instance.expect(&all);
    level_ups.extend(xp.level_ups());
    level_ups.sort_by_key(|level_up| level_up.level);
    assert_announced(&level_ups, &reached(&all, &[1, 2]));
    assert_eq!(xp.json("status")["accepted_losses"], json!([]));
}
