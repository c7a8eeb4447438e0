//! A store that lacks records which the by-player topic no longer holds.

use crate::prelude::*;

/// Enough players to touch every partition, and one imported at level 9. Returns the matches.
fn a_history_with_an_import(xp: &Deployment) -> Vec<MatchEnded> {
    let instance = xp.start();
    let matches = season("p", 100, 40, MONDAY..MONDAY + 3 * DAY);
    xp.write("opening.csv", "player,mini,xp\nana,gnoll,300");
    xp.ok("import opening.csv --id opening");
    xp.play(&matches);
    xp.settle();
    instance.stop();
    matches
}

#[test]
fn nothing_is_announced_during_a_gap_and_what_is_owed_is_announced_when_it_closes() {
    let xp = Deployment::new();
    let mut matches = a_history_with_an_import(&xp);
    let before = xp.level_ups();
    xp.lose_keyspace_and_input();

    let instance = xp.start();
    let meanwhile = [win("m-1", "ana", 5), win("m-2", "bo", 5)];
    xp.play(&meanwhile);
    xp.settle();
    instance.expect(&totals(&meanwhile));
    assert_eq!(xp.level_ups().len(), before.len(), "level-ups during the gap");
    assert_says(&xp.finding("replay_due"), &["xpledger replay"]);
    xp.wait_for_state("gapped", PARTITIONS);
    wait_for("the gauges", || {
        instance.partitions("gapped") == PARTITIONS
            && instance.metric("xpledger_replay_due_partitions") == f64::from(PARTITIONS)
    });
    xp.refuses("verify", &["gap"]);

    assert_says(&xp.ok("replay"), &["all applied"]);
    let level_ups = xp.level_ups();
    matches.push(meanwhile[1].clone());
    assert_announced(&level_ups, &gained(&[], &matches));
    for owed in level_ups.iter().filter(|up| up.player_id == "bo") {
        assert_eq!((owed.cause(), owed.source_id.as_str(), owed.total_xp), (Cause::Unspecified, "", 5));
    }
    matches.push(win("the import and m-1", "ana", 305));
    instance.expect(&totals(&matches));
    xp.wait_for_state("live", PARTITIONS);
    wait_for("the gauge to fall", || instance.metric("xpledger_replay_due_partitions") == 0.0);
    assert_eq!(xp.json("status")["accepted_losses"], json!([]));
    xp.ok("status");
    xp.ok("verify");
}

#[test]
fn levels_are_not_kept_on_incomplete_totals_and_a_filtered_replay_closes_no_gap() {
    let xp = Deployment::new();
    a_history_with_an_import(&xp);
    xp.lose_keyspace_and_input();
    let _instance = xp.start();
    for filter in ["--source eu", "--source grants", "--since 2026-01-01"] {
        xp.run(&format!("replay {filter}"));
        assert!(xp.findings().contains(&"replay_due".into()), "after replay {filter}");
    }

    let state = || (xp.json("curve history"), Subscriber::new(&xp.host, &xp.topic("grants")).catch_up().count());
    let before = state();
    xp.write("harder.csv", "level,xp_to_next\n1,50\n2,50");
    xp.refuses("curve apply harder.csv --keep-levels", &["incomplete"]);
    assert_eq!(state(), before);
    xp.ok("replay");
    assert_eq!(xp.json("curve apply harder.csv --keep-levels")["keep_levels"]["sent"], true);
}

#[test]
fn a_gap_that_no_replay_can_fill_stays_until_the_loss_is_accepted_and_that_is_recorded_for_ever() {
    let [status, replay, accept_loss, verify] = runbook("A gap");
    let xp = Deployment::new();
    a_history_with_an_import(&xp);
    let before = xp.level_ups().len();
    xp.lose_keyspace_and_input();
    xp.expire("eu.match-end");

    let instance = xp.start();
    let meanwhile = [win("m-1", "ana", 5), win("m-2", "bo", 5)];
    xp.play(&meanwhile);
    xp.settle();
    let said = xp.refuses(&replay, &[&xp.topic("eu.match-end"), "--accept-loss"]);
    assert!(!said.contains("all applied"), "{said}");
    xp.refuses(&status, &["xpledger replay"]);
    xp.refuses(&verify, &["gap"]);
    assert_eq!(xp.level_ups().len(), before);

    xp.ok(&accept_loss);
    let level_ups = xp.level_ups();
    assert_eq!(level_ups.len(), before + 2);
    assert_announced(&level_ups[..2], &gained(&[], &meanwhile[1..]));
    instance.expect(&totals(&[win("the import and m-1", "ana", 305), meanwhile[1].clone()]));
    xp.ok(&verify);
    let accepted = xp.json(&status)["accepted_losses"].take();
    assert_eq!(column(&accepted, "author"), ["ada"]);
    assert!(accepted[0]["at"].is_string() && accepted[0]["lost"][0].is_string(), "{accepted}");
    xp.ok(&status);

    instance.stop();
    xp.cql("DROP KEYSPACE {name}");
    xp.ok("init");
    assert_eq!(xp.json(&status)["accepted_losses"], accepted);
}

#[test]
fn a_source_that_was_made_again_cannot_fill_a_gap_though_it_starts_at_offset_0() {
    let xp = Deployment::new();
    a_history_with_an_import(&xp);
    xp.recreate_topic("eu.match-end");
    xp.lose_keyspace_and_input();
    let _instance = xp.start();
    xp.finding("replay_due");
    xp.refuses("replay", &[&xp.topic("eu.match-end"), "--accept-loss"]);
    assert!(xp.findings().contains(&"replay_due".into()));
}
