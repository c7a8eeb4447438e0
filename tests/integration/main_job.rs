use rdkafka::Message;

use crate::prelude::*;

fn table(player: &Value) -> Vec<String> {
    let row = |mini: &Value| {
        ["mini_id", "total_xp", "level", "xp_into_level", "xp_to_next_level"].map(|key| mini[key].to_string()).join(" ")
    };
    player["minis"].as_array().unwrap().iter().map(|mini| row(mini).replace('"', "")).collect()
}

#[test]
fn the_posts_example_gives_its_table_and_a_match_behind_the_rollup_counts_once() {
    let xp = Deployment::new();
    let instance = xp.start();
    let send = |file: &str, source: &str| {
        xp.ok(&format!("send '{}' --source {source}", story(file)));
        xp.settle();
    };
    send("monday-eu.jsonl", "eu");
    send("monday-us.jsonl", "us");
    xp.ok("rollup --through 2026-03-03T09:00:00Z --wait");
    send("wednesday.jsonl", "eu");
    let wanted = ["chain-lightning 3 2 2 1", "gnoll-brute 9 3 5 1", "gryphon-rider 6 3 2 4", "safe-pilot 6 3 2 4"];
    assert_eq!(table(&xp.json("show p-1")), wanted);
    xp.ok("rollup --wait");
    assert_eq!(table(&xp.json("show p-1")), wanted);
    assert_eq!(instance.get("/v1/players/p-1"), (200, xp.json("show p-1")));
    assert_eq!(xp.level_ups().len(), 7);

    send("late.jsonl", "us");
    assert_eq!(table(&xp.json("show p-1"))[1], "gnoll-brute 12 4 2 8");
    let level_ups = xp.level_ups();
    let [LevelUp { level: 4, total_xp: 12, curve_version: 1, source_id, .. }] = &level_ups[7..] else {
        panic!("{level_ups:?}")
    };
    assert_eq!(source_id, "m-9");
    assert_eq!(xp.ok("tail").lines().count(), 8);
    assert_eq!(
        table(&xp.json("show p-1 --as-of 2026-03-03")),
        ["gnoll-brute 12 4 2 8", "gryphon-rider 3 2 2 1", "safe-pilot 3 2 2 1"]
    );
    assert_eq!(
        column(&xp.json("history p-1 --since 2026-03-02T23:00:00Z --until 2026-03-03")["entries"], "late"),
        ["true"]
    );
    assert_says(&xp.ok("status"), &["All is well."]);
    assert!(!instance.log().contains("WARN"), "a healthy instance is quiet: {}", instance.log());
}

#[test]
fn three_months_out_of_order_through_two_sources_and_two_instances_count_once() {
    let xp = Deployment::configured(&host(), "source = [{ name = 'eu' }, { name = 'us' }]");
    xp.ok("init");
    let instances = xp.start_two();
    let mut matches = season("p", 3000, 60, MONDAY..MONDAY + 90 * DAY);
    xp.play(&matches[..2000]);
    fastrand::Rng::with_seed(1).shuffle(&mut matches[500..]);
    Producer::new(&xp.host).play(&xp.topic("us.match-end"), &matches);
    xp.expect(&instances[0], &matches);
}

#[test]
fn ten_large_events_sent_500_times_count_once() {
    let xp = Deployment::new();
    let awards: Vec<_> = (0..100).map(|mini| award("ana", &format!("{mini:0100}"), 1)).collect();
    let matches: Vec<_> = (0..10).map(|id| played(&id.to_string(), MONDAY + id * DAY, awards.clone())).collect();
    xp.play(&matches.iter().cycle().take(5000).cloned().collect::<Vec<_>>());
    let instance = xp.start();
    xp.expect(&instance, &matches);
    assert_eq!(instance.metric("xpledger_duplicates_total"), 499_000.0);
    assert_eq!(instance.metric("xpledger_retries_total{server=\"cassandra\"}"), 0.0);
}

#[test]
fn parts_run_apart_and_read_framed_and_only_committed_records_and_can_publish_json() {
    let xp = Deployment::configured(&host(), "kafka.level_up_format = 'json'\nsource = [{ name = 'eu' }]");
    xp.ok("init");
    let topic = xp.topic("eu.match-end");
    let aborted = Producer::transactional(&xp.host);
    aborted.raw(&topic, 0, Some(&win("aborted", "ana", 100).encode_to_vec()));
    rdkafka::producer::Producer::abort_transaction(&aborted.0, DEADLINE).unwrap();
    Producer::new(&xp.host).raw(
        &topic,
        0,
        Some(&[&[0, 0, 0, 0, 7, 2, 2][..], &win("framed", "ana", 1).encode_to_vec()].concat()),
    );

    let [_route, _apply, http] = ["route", "apply", "http"].map(|part| xp.start_with(&format!("run --only {part}")));
    xp.settle();
    http.expect(&totals([&win("framed", "ana", 1)]));
    let published: Value = serde_json::from_slice(xp.subscribe().catch_up().records[0].payload().unwrap()).unwrap();
    assert_eq!(published, xp.json("tail"));
    assert_eq!((&published["level"], &published["cause"]), (&json!(2), &json!("CAUSE_MATCH")));
}
