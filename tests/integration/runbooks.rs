//! Each test follows the commands of one runbook, as `docs/runbooks.md` gives them.

use crate::outages::copy_cassandra;
use crate::prelude::*;

#[test]
fn a_lost_keyspace() {
    let [init, status, replay, verify] = runbook("A lost keyspace");
    let xp = Deployment::new();
    let instances = xp.start_two();
    let matches = season("p", 600, 30, MONDAY..MONDAY + 9 * DAY);
    xp.write("opening.csv", "player,mini,xp\nana,gnoll,100");
    xp.write("back.csv", "player,mini,xp\nana,gnoll,-99");
    xp.write("curve.csv", "level,xp_to_next\n1,50\n2,50");
    xp.play(&matches);
    for command in ["import opening.csv --id opening", "grant back.csv --id back --reason x", "curve apply curve.csv"] {
        xp.settle();
        xp.ok(command);
    }
    xp.settle();
    let state = || (xp.level_ups(), xp.json("curve history"), xp.json("show ana"));
    let before = state();
    instances.into_iter().for_each(Instance::stop);

    for input_is_cut in [false, true] {
        xp.cql("DROP KEYSPACE {name}");
        if input_is_cut {
            xp.expire("by-player");
        }
        xp.refuses("run", &["run init"]);
        xp.ok(&init);
        assert!(xp.findings().contains(&"recovering".into()));
        let instances = xp.start_two();
        xp.settle();
        if input_is_cut {
            xp.refuses(&status, &["xpledger replay"]);
            xp.ok(&replay);
        }
        xp.ok(&status);
        xp.ok(&verify);
        instances[0].expect(&totals(&matches));
        assert_eq!(state(), before);
        instances.into_iter().for_each(Instance::stop);
    }
}

#[test]
#[ignore = "slow"]
fn restoring_a_backup() {
    let [init, status, verify] = runbook("Restoring a backup");
    let stack = Stack::up(27);
    let xp = Deployment::on(&stack.host);
    let instances = xp.start_two();
    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    let mut level_ups = xp.subscribe();
    more(&mut level_ups);
    copy_cassandra(&stack, "data", "backup");
    (0..3).for_each(|_| more(&mut level_ups));

    instances.into_iter().for_each(Instance::stop);
    copy_cassandra(&stack, "backup", "data");
    xp.ok(&init);
    let instances = xp.start_two();
    more(&mut level_ups);
    xp.expect(&instances[0], &load.stop());
    xp.ok(&status);
    xp.ok(&verify);
}

#[test]
#[ignore = "slow"]
fn the_home_kafka_cluster_is_lost() {
    let [init, apply, accept_loss, run, status] = runbook("The home Kafka cluster is lost");
    let stack = Stack::up(26);
    let xp = Deployment::on(&stack.host);
    let instance = xp.start();
    let matches = [win("before", "ana", 10), win("after", "ana", 10)];
    xp.write("curve.csv", "level,xp_to_next\n1,5\n2,5\n3,5");
    xp.ok("curve apply curve.csv");
    xp.play(&matches[..1]);
    xp.settle();
    instance.stop();
    stack.run("wipe kafka");
    stack.run("up kafka");

    assert_eq!(xp.json(&init)["curve_version"], 2, "the curves come back from Cassandra's copy");
    let _apply = xp.start_with(&apply);
    assert_says(&xp.finding("gap"), &["--accept-loss"]);
    xp.ok(&accept_loss);
    let instance = xp.start_with(&run);
    xp.play(&matches);
    xp.settle();
    instance.expect(&totals(&matches));
    assert_announced(&xp.level_ups(), &[("ana".into(), "gnoll".into(), 4)]);
    xp.ok(&status);
}

#[test]
#[ignore = "slow"]
fn a_datacenter_cut_off() {
    let [status, dry_run, replay] = runbook("A datacenter cut off");
    let far = Stack::at(28, &[]);
    far.run("up kafka");
    let xp =
        Deployment::configured(&host(), "source = [{ name = 'eu' }, { name = 'us', brokers = '127.0.0.28:9092' }]");
    xp.ok("init");
    let matches = season("p", 900, 30, MONDAY..MONDAY + 9 * DAY);
    Producer::new(&far.host).play(&xp.topic("us.match-end"), &matches[..300]);
    let connected = |instance: &Instance, source: &str| {
        instance.metric(&format!("xpledger_source_connected{{source=\"{source}\"}}")) == 1.0
    };

    far.run("down kafka");
    let instances = xp.start_two();
    xp.play(&matches[200..]);
    xp.expect(&instances[0], &matches[200..]);
    xp.refuses(&status, &["cut off", "source us: Kafka at 127.0.0.28:9092"]);
    wait_for("the idle source to look connected", || connected(&instances[0], "eu"));
    assert!(!connected(&instances[0], "us"));

    far.run("up kafka");
    wait_for("the link", || xp.run(&status).status.success());
    xp.expect(&instances[0], &matches);
    assert!(
        instances.iter().map(|instance| instance.metric("xpledger_late_entries_total{source=\"us\"}")).sum::<f64>()
            >= 1200.0
    );
    assert_eq!(xp.json(&dry_run)["records"], 300);
    assert_eq!(xp.json(&replay)["sources"][0]["accepted"], 300);
    xp.expect(&instances[1], &matches);

    far.run("kill kafka");
    wait_for("the source to look cut off", || !connected(&instances[0], "us"));
}

#[test]
fn a_flood_of_dead_letters() {
    let [list, retry, dismiss, status] = runbook("A flood of dead letters");
    let xp = Deployment::configured(&host(), "source = [{ name = 'eu', format = 'json' }]");
    xp.ok("init");
    let matches = season("p", 3000, 30, MONDAY..MONDAY + DAY);
    xp.play(&matches);
    xp.play(&[win("", "ana", 1)]);
    let instance = xp.start();
    xp.settle();
    assert!(instance.log().lines().count() < 10, "{}", instance.log());
    wait_for("an owner", || xp.findings() == ["dead_letters"]);
    assert_eq!(xp.json(&list)["open"], 3001);
    instance.stop();

    xp.configure("source = [{ name = 'eu' }]");
    let instance = xp.start();
    xp.refuses(&retry, &["3000 accepted and closed, 1 still open", "match_id"]);
    xp.refuses(&retry, &["0 accepted and closed, 1 still open"]);
    assert_eq!(xp.json(&dismiss)["dismissed"], 1);
    xp.expect(&instance, &matches);
    assert_eq!(instance.metric("xpledger_xp_total") as i64, totals(&matches).values().sum::<i64>());
    xp.ok(&status);
}

#[test]
fn a_replay_beside_live_matches_can_be_interrupted_and_moves_no_live_offset() {
    let xp = Deployment::new();
    let instances = xp.start_two();
    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    let mut level_ups = xp.subscribe();
    more(&mut level_ups);
    let duplicates = || instances.iter().map(|instance| instance.metric("xpledger_duplicates_total")).sum::<f64>();
    let before = duplicates();
    let interrupted = Helper(xp.command("replay").spawn().unwrap());
    wait_for("the replay to be under way", || duplicates() > before + 100.0);
    drop(interrupted);
    xp.ok("replay");
    let matches = load.stop();
    xp.expect(&instances[0], &matches);
    assert_eq!(xp.json("replay --dry-run --since 2999-01-01")["records"], 0);

    instances.into_iter().for_each(Instance::stop);
    let apply = xp.start_with("run --only apply");
    let unrouted = [win("unrouted", "ana", 5)];
    xp.play(&unrouted);
    xp.ok("replay --source eu");
    assert_eq!(xp.json("show ana")["minis"][0]["total_xp"], 5, "it returns only when the records are applied");
    assert_eq!(xp.json("status")["sources"][1]["lag"], 1);
    apply.stop();
}
