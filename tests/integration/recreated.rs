//! Topics that are deleted and made again.

use crate::prelude::*;

/// Two halves of a season, either of which touches every partition.
fn halves() -> Vec<MatchEnded> {
    season("p", 2 * HALF, 40, MONDAY..MONDAY + 4 * DAY)
}

const HALF: usize = 100;

/// Plays the first half, and returns the instance at rest.
fn after_the_first_half(xp: &Deployment, matches: &[MatchEnded]) -> Instance {
    let instance = xp.start();
    xp.play(&matches[..HALF]);
    xp.settle();
    instance
}

fn by_player_is_lost_while_route_is_ahead(init: &str) {
    let xp = Deployment::new();
    let matches = halves();
    after_the_first_half(&xp, &matches).stop();
    let route = xp.start_with("run --only route");
    xp.play(&matches[HALF..]);
    xp.wait_until_routed();
    route.stop();
    xp.delete_topic("by-player");
    xp.ok(init);

    let instance = xp.start();
    assert_says(&xp.finding("replay_due"), &["xpledger replay"]);
    xp.refuses("verify", &["gap"]);
    assert_says(&xp.ok("replay"), &["all applied"]);
    xp.expect(&instance, &matches);
    xp.ok("status");
}

#[test]
fn a_by_player_topic_that_init_makes_again_is_a_gap_that_a_replay_fills() {
    by_player_is_lost_while_route_is_ahead("init");
}

#[test]
fn a_new_store_id_does_not_hide_that_the_by_player_topic_was_made_again() {
    by_player_is_lost_while_route_is_ahead("init --after-restore");
}

#[test]
fn a_by_player_topic_made_again_under_load_needs_only_the_source_records_that_the_store_may_lack() {
    let xp = Deployment::new();
    let mut matches = halves();
    let instances = xp.start_two();
    xp.play(&matches);
    xp.settle();
    xp.expire("eu.match-end");
    // At the load's pace this spans several of the instances' notes of where the source has got to.
    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    wait_for("a long stretch of play", || {
        instances.iter().map(|instance| instance.metric("xpledger_events_total")).sum::<f64>() > 5000.0
    });

    xp.recreate_topic("by-player");
    xp.finding("replay_due");
    xp.wait_for_state("gapped", PARTITIONS);
    assert_says(&xp.ok("replay"), &["all applied"]);
    matches.extend(load.stop());
    xp.expect(&instances[0], &matches);
    instances.into_iter().for_each(Instance::stop);
}

#[test]
fn after_a_lost_level_up_topic_whole_marks_give_what_is_owed_and_a_later_store_has_a_gap_again() {
    let xp = Deployment::new();
    let matches = halves();
    after_the_first_half(&xp, &matches).stop();
    xp.delete_topic("level-up");
    xp.ok("init");

    let instance = xp.start();
    assert_says(&xp.finding("gap"), &[&xp.topic("level-up"), "--accept-loss"]);
    xp.play(&matches[HALF..]);
    instance.reaches(&totals(&matches));
    xp.refuses("replay", &["--accept-loss"]);
    assert_eq!(xp.level_ups(), []);
    xp.ok("replay --accept-loss");
    let owed = gained(&matches[..HALF], &matches);
    assert_announced(&xp.level_ups(), &owed);
    xp.ok("status");
    xp.ok("verify");

    instance.stop();
    xp.cql("DROP KEYSPACE {name}");
    xp.ok("init");
    let instance = xp.start();
    xp.finding("gap");
    xp.ok("replay --accept-loss");
    instance.expect(&totals(&matches));
    // The marks of what the first topic held are lost, so those levels come again unless a later one has.
    let levels = Vec::from_iter(xp.level_ups().into_iter().map(|up| (up.player_id, up.mini_id, up.level)));
    let has_later = |(player, mini, _): &Reached| owed.iter().any(|later| (&later.0, &later.1) == (player, mini));
    let in_doubt = gained(&[], &matches[..HALF]).into_iter().filter(|level| !has_later(level));
    assert_eq!(levels.len(), owed.len() + in_doubt.clone().count());
    assert!(in_doubt.chain(owed.clone()).all(|level| levels.contains(&level)));
}

#[test]
fn with_the_level_up_topic_and_the_keyspace_both_lost_every_level_in_doubt_is_announced() {
    let xp = Deployment::new();
    let matches = halves();
    after_the_first_half(&xp, &matches).stop();
    xp.delete_topic("level-up");
    xp.ok("init");
    xp.cql("DROP KEYSPACE {name}");
    xp.ok("init");

    let instance = xp.start();
    xp.finding("gap");
    xp.play(&matches[HALF..]);
    instance.reaches(&totals(&matches));
    assert_eq!(xp.level_ups(), []);
    xp.ok("replay --accept-loss");
    xp.expect(&instance, &matches);
    xp.ok("status");
}

/// Makes one of our topics again under a running instance, and follows the gap to its end.
fn is_a_gap_until_accepted(topic: &str) {
    let xp = Deployment::new();
    let matches = halves();
    let instance = after_the_first_half(&xp, &matches);
    xp.recreate_topic(topic);
    if topic == "curves" {
        xp.ok("init");
    }
    assert_says(&xp.finding("gap"), &[&xp.topic(topic), "--accept-loss"]);
    xp.wait_for_state("gapped", PARTITIONS);
    xp.play(&matches[HALF..]);
    instance.reaches(&totals(&matches));
    xp.refuses("replay", &["--accept-loss"]);
    assert_announced(&xp.level_ups(), &gained(&[], &matches[..HALF]));

    xp.ok("replay --accept-loss");
    xp.expect(&instance, &matches);
    assert_eq!(column(&xp.json("status")["accepted_losses"], "author"), ["tester"]);
    xp.ok("status");
    instance.stop();
}

#[test]
fn a_curves_topic_made_again_is_a_gap() {
    is_a_gap_until_accepted("curves");
}

#[test]
fn a_dead_letter_topic_made_again_is_a_gap() {
    is_a_gap_until_accepted("dead-letter");
}

#[test]
fn a_closed_letter_topic_made_again_is_a_gap() {
    is_a_gap_until_accepted("closed-letter");
}

#[test]
fn a_journal_made_again_is_a_gap() {
    is_a_gap_until_accepted("journal");
}

#[test]
fn a_grants_topic_made_again_is_a_gap_and_a_grants_id_outlives_it() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.write("gift.csv", "player,mini,xp\nana,gnoll,4");
    xp.write("other.csv", "player,mini,xp\nbo,gnoll,5");
    xp.ok("grant gift.csv --id gift --reason r");
    xp.settle();
    xp.recreate_topic("grants");
    assert_says(&xp.finding("gap"), &[&xp.topic("grants"), "--accept-loss"]);
    xp.ok("replay --accept-loss");

    let again = xp.json("grant gift.csv --id gift --reason r");
    assert_eq!([&again["sent"], &again["sent_before"]], [false, true]);
    xp.refuses("grant other.csv --id gift --reason r", &["was used before, with other rows"]);
    assert_eq!(xp.json("grant other.csv --id other --reason r")["sent"], true);
    let granted = [win("gift", "ana", 4), win("other", "bo", 5)];
    instance.reaches(&totals(&granted));
    xp.expect(&instance, &granted);
}

#[test]
fn a_source_topic_made_again_is_read_from_its_start_and_reported() {
    let xp = Deployment::new();
    let matches = halves();
    let instance = xp.start();
    xp.play_in_order(&matches[..10]);
    xp.settle();
    // The instance finds a topic that is already longer than the old one, so its offset is still in range.
    instance.signal("STOP");
    xp.recreate_topic("eu.match-end");
    xp.play_in_order(&matches[10..]);
    instance.signal("CONT");
    instance.reaches(&totals(&matches));
    xp.expect(&instance, &matches);
    assert_eq!(xp.findings(), ["dead_letters"]);
    assert_says(&xp.ok("dead-letters list --reason records_lost"), &["was deleted and made again"]);
}
