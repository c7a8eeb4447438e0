use crate::prelude::*;

fn has_moved(player: &str) -> bool {
    partition_of(player, 2) != partition_of(player, 5)
}

#[test]
fn two_partitions_become_five_under_load_and_a_lost_keyspace_still_recovers() {
    let [repartition, status] = runbook("Raising the partition count");
    let mut xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "2".into());
    xp.ok("init");
    xp.refuses(&repartition, &["nothing was changed", "must be live"]);
    let instances = xp.start_two();
    xp.write("opening.csv", "player,mini,xp\nimported,gnoll,100");
    xp.ok("import opening.csv --id opening");
    let (load, mut level_ups) = under_load(&xp);
    xp.refuses("repartition 1", &["can only be raised"]);

    let began = chrono::Utc::now().timestamp();
    let interrupted = Helper(xp.command(&repartition).spawn().unwrap());
    wait_for("the topic to grow", || xp.partitions_of("level-up") == 5);
    drop((interrupted, level_ups));
    assert_says(&xp.ok(&repartition), &["5 partitions", "set kafka.partitions"]);
    level_ups = xp.subscribe();
    more(level_ups.catch_up());
    assert_eq!(instances.iter().map(|instance| instance.metric("xpledger_owned_partitions")).sum::<f64>(), 5.0);

    // An instance starts with either count, and with no other.
    let [one, other] = instances;
    one.stop();
    let raising = began..=chrono::Utc::now().timestamp();
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "3".into());
    xp.refuses("run", &["fixed at 5"]);
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "5".into());
    let one = xp.start();
    more(&mut level_ups);
    let matches = load.stop();
    xp.wait_until_well();
    assert_eq!(xp.json(&status)["apply"]["partitions"], 5);
    let check = |xp: &Deployment| {
        xp.settle();
        one.expect(&totals(&matches));
        let mut announced = xp.level_ups();
        announced.sort_by_key(|up| up.level);
        assert_announced(&announced, &reached(&totals(&matches), &DEFAULT_CURVE));
        // A match that is in flight as its player changes partition can be overtaken by their next.
        for up in announced.iter().filter(|up| !up.source_id.starts_with("load-")) {
            let was_in_flight = raising.contains(&up.announced_at.unwrap().seconds);
            assert!(was_in_flight && has_moved(&up.player_id), "{up:?} names no match");
            assert_eq!((up.cause(), up.source_id.as_str()), (Cause::Unspecified, ""), "{up:?}");
        }
        assert_eq!(xp.json("show imported")["minis"][0]["total_xp"], 100);
        xp.ok("verify");
    };
    check(&xp);
    let moved = (0..50).map(|number| format!("regular-{number}")).find(|id| has_moved(id));
    let moved = moved.unwrap();
    let all = xp.level_ups();
    let exported = xp.json(&format!("export player {moved}"))["level_ups"].as_array().unwrap().len();
    assert_eq!(exported, all.iter().filter(|up| up.player_id == moved).count());

    // The sources are gone, so all must come from the records that lie in their players' former partitions.
    other.stop();
    xp.expire("eu.match-end");
    xp.cql("DROP KEYSPACE {name}");
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "2".into());
    xp.ok("init");
    xp.wait_until_well();
    check(&xp);
}
