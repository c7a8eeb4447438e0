use std::process::{Command, Stdio};

use crate::prelude::*;

#[test]
fn prometheus_scrapes_every_metric_that_a_rule_or_the_dashboard_names() {
    let xp = Deployment::new();
    let instance = xp.start();
    let today = played("today", MONDAY + 2 * DAY, vec![award("ana", "gnoll", 1)]);
    let matches = [MatchEnded { build: "411".into(), ..today }, win("late", "ana", 5)];
    for game in [&matches[0], &matches[1], &matches[1], &win("late", "ana", 6), &win("", "ana", 1)] {
        Producer::new(&xp.host).raw(&xp.topic("eu.match-end"), 0, Some(&game.encode_to_vec()));
    }
    xp.settle();
    instance.expect(&totals(&matches));

    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    xp.write("alerts.yml", &file("deploy/monitoring/alerts.yml"));
    xp.write(
        "prometheus.yml",
        &file("deploy/monitoring/prometheus.yml").replace("xpledger:8080", &instance.http).replace("15s", "1s"),
    );
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={address}"),
    ]);
    let _prometheus = Helper(prometheus.current_dir(&xp.folder).stderr(Stdio::null()).spawn().unwrap());
    let query = |query: &str| {
        let mut reply = agent().get(format!("http://{address}/api/v1/query")).query("query", query).call().ok()?;
        let reply = reply.body_mut().read_to_string().ok()?;
        saw(&reply);
        Some(serde_json::from_str::<Value>(&reply).ok()?["data"]["result"].as_array()?.len())
    };

    let dashboard = file("deploy/monitoring/dashboard.json");
    for metric in found(r"(xpledger_\w+)", &(file("deploy/monitoring/alerts.yml") + &dashboard)) {
        wait_for(&metric, || query(&metric) > Some(0));
    }
    for panel in serde_json::from_str::<Value>(&dashboard).unwrap()["panels"].as_array().unwrap() {
        for expression in column(&panel["targets"], "expr") {
            assert!(
                query(&expression.replace("$__rate_interval", "1m").replace("$deployment", &xp.name)).is_some(),
                "{expression}"
            );
        }
    }
    for truth in [
        "xpledger_events_total{source='eu'} == 4",
        "xpledger_entries_total{source='eu'} == 2",
        "xpledger_xp_total{source='eu'} == 6",
        "xpledger_late_entries_total{source='eu'} == 2",
        "xpledger_duplicates_total{source='eu'} == 1",
        "xpledger_conflicts_total{source='eu'} == 1",
        "xpledger_dead_letters_total{source='eu', reason='bad_id'} == 1",
        "xpledger_level_ups_total{cause='match'} == 2",
        "xpledger_source_lateness_seconds{source='eu'} > 86400",
        "xpledger_source_connected{source='us'} == 1",
        "xpledger_partition_states{state='live'} == 4",
        "count(xpledger_partition_states == 0) == 6",
        "count(xpledger_yielded == 0) == 2",
        "sum(xpledger_source_lag_records) + sum(xpledger_apply_lag_records) == 0",
    ] {
        wait_for(truth, || query(truth) == Some(1));
    }

    let metrics = instance.text("/metrics").1;
    xp.write("metrics", &metrics);
    succeeds(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(xp.folder.path().join("metrics")).unwrap()),
    );
    let label = format!("deployment=\"{}\"", xp.name);
    assert!(
        metrics.lines().filter(|line| line.starts_with("xpledger_")).all(|line| line.contains(&label)),
        "{metrics}"
    );
    let documented = file("docs/operating.md");
    for name in found(r"# TYPE xpledger_(\w+)", &metrics) {
        assert!(documented.contains(&format!("`{name}`")), "docs/operating.md lacks {name}");
    }
}
