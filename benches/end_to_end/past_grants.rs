//! Reading past grants, and sending one, at N and at 10 N grants.

use std::process::Stdio;

use prost::Message;

use crate::gauges::{compare, measured, setting, timed};
use crate::rig::{PARTITIONS, deployment};
use crate::support::clients::Producer;
use crate::support::deployment::Deployment;
use crate::support::model::MONDAY;
use crate::support::servers::wait_for;
use crate::support::v1::{Award, XpGranted};

const COMMANDS: [&str; 3] =
    ["grants list", "grants show g-7", "grant --player p-7 --mini m --xp 1 --id new --reason r --dry-run"];

/// No instance runs, so the whole burst is still to be indexed when the one grant is sent. An instance then
/// indexes it.
pub fn run() {
    let grants = setting("GRANTS", 11_000);
    let [small, large] = [grants, 10 * grants].map(|grants| {
        let xp = deployment(PARTITIONS);
        burst(&xp, grants);
        let measure = |arguments: &str| measured(xp.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()));
        let behind_the_burst = measure("grant --player p --mini m --xp 1 --id ours --reason r");
        let instance = xp.start();
        let seconds = timed(|| wait_for("the index", || indexed(&xp) > grants));
        instance.stop();
        println!("  an instance indexes {grants} grants in {seconds:.1} s");

        let listed = xp.json("grants list");
        assert_eq!(listed["grants"][998]["id"], format!("g-{}", grants - 1));
        assert_eq!(xp.json(COMMANDS[2])["same_rows_as"][0], "g-7");
        (behind_the_burst.0, COMMANDS.map(measure))
    });
    println!("  at {grants} and {} grants:", 10 * grants);
    compare("one grant behind the burst", "s", [small.0, large.0]);
    for (index, what) in ["the list", "one past grant", "a dry run"].into_iter().enumerate() {
        let (small_seconds, small_peak) = small.1[index];
        let (large_seconds, large_peak) = large.1[index];
        compare(what, "s", [small_seconds, large_seconds]);
        compare(what, "MB", [small_peak, large_peak]);
    }
}

/// How far the index has come on the grants topic, which has one partition.
fn indexed(xp: &Deployment) -> usize {
    let query = "SELECT max(next_offset) FROM {name}.source_offsets WHERE source = 'grant locations' ALLOW FILTERING";
    let (offset,): (Option<i64>,) = xp.cql(query).into_rows_result().unwrap().single_row().unwrap();
    offset.unwrap_or(0) as usize
}

/// As a studio's own tool sends them: one row each, with no transaction.
fn burst(xp: &Deployment, grants: usize) {
    let producer = Producer::new(&xp.host);
    let topic = xp.topic("grants");
    for number in 0..grants {
        let grant = XpGranted {
            grant_id: format!("g-{number}"),
            granted_at: Some(prost_types::Timestamp { seconds: MONDAY, nanos: 0 }),
            awards: vec![Award { player_id: format!("p-{number}"), mini_id: "m".into(), xp: 1, paid_level: None }],
            reason: "a daily quest".into(),
            author: "quests".into(),
            purpose: String::new(),
        };
        producer.queue_raw(&topic, &grant.encode_to_vec());
        // The producer's queue holds 100,000 records.
        if number % 10_000 == 0 {
            producer.flush();
        }
    }
    producer.flush();
}
