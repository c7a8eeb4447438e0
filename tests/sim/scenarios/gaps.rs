use xpledger::apply::recover::{RecoverySnapshot, SnapshotBasis};
use xpledger::wire::journal::Fact;

use super::*;

/// A mini imported at level 3, in a keyspace that is lost with the by-player records.
async fn imported_and_lost() -> World {
    let world = running(1 << 20).await;
    world.grant("opening", 25, Paid::AsEarned).await;
    world.win("old", at("2026-01-01"), 1).await;
    world.expire_read("xp.by-player", "xp.apply");
    world.hand_over().await;
    assert_eq!(world.findings().await, [""; 0], "the store holds all that was deleted");
    world.lose_store().await;
    world
}

async fn make_again(world: &World, topic: &str) {
    world.broker.get().delete(topic);
    world.init(Curve::default(), false).await;
    world.settle().await;
}

#[tokio::test(start_paused = true)]
async fn nothing_is_announced_during_a_gap_and_what_is_owed_is_when_it_closes() {
    let world = imported_and_lost().await;
    world.win("live", at("2026-01-02"), 12).await;
    assert_eq!((world.total().await, world.levels(), world.findings().await), (12, vec![], vec!["replay_due"]));
    assert_eq!(world.verified(false).await.1.gaps.len(), 1);
    let refused = world.process().change_curves(Curve::new(&[50]).unwrap().into(), true, None).await.err().unwrap();
    assert!(refused.to_string().contains("the totals are incomplete"), "{refused}");

    assert_eq!(world.process().replay(false).await.unwrap().gaps_closed, 1);
    assert_eq!((world.total().await, world.levels(), world.findings().await), (38, vec![4], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_zombie_that_remembers_the_totals_of_a_gap_cannot_do_the_walk_after_it() {
    let world = imported_and_lost().await;
    world.win("live", at("2026-01-02"), 5).await;
    let zombies = world.instances.lock().unwrap().clone();
    let wakes_at = Instant::now() + Duration::from_secs(2);
    for (link, _) in &zombies {
        link.freeze_until(wakes_at);
        link.is_deaf.store(true, Relaxed);
    }
    world.start(None, limits(1 << 20));
    let replay = tokio::spawn(world.process().replay(false));
    let is_closing = |fact: &Fact| matches!(fact, Fact::Closed { .. });
    until(async || world.keyspace.memory.tables().facts.iter().any(is_closing)).await;
    // The successor has applied the replay, and dies before its own walk.
    world.is_off.store(true, Relaxed);
    world.instances.lock().unwrap().last().unwrap().0.kill();
    let begun = world.broker.get().transactions_begun();
    let has_tried_to_commit = || world.broker.get().transactions_begun() > begun;
    until(async || has_tried_to_commit() || !world.checkpoint().closings_walked.is_empty()).await;
    zombies.iter().for_each(|(link, _)| link.is_deaf.store(false, Relaxed));
    replay.await.unwrap().unwrap();
    world.settle().await;
    assert_eq!((world.total().await, world.levels()), (31, vec![4]));
}

#[tokio::test(start_paused = true)]
async fn a_gap_that_a_replay_cannot_fill_stays_until_its_loss_is_accepted_and_recorded() {
    let world = imported_and_lost().await;
    world.expire_all(MATCHES);
    let report = world.process().replay(false).await.unwrap();
    assert_eq!((report.gaps_closed, report.open_gaps.len()), (0, 1));
    assert!(report.lost.contains(&"offsets 0 to 0 of matches[0] have expired".into()), "{report:?}");
    assert_eq!(world.findings().await, ["replay_due"]);

    world.process().replay(true).await.unwrap();
    let status = world.process().status().await;
    assert_eq!((status.ok, &status.accepted_losses[0].lost, world.total().await), (true, &report.lost, 25));
}

#[tokio::test(start_paused = true)]
async fn a_successor_sees_a_gap_that_was_recorded_after_it_read_the_journal() {
    let Process { home, store, .. } = imported_and_lost().await.process();
    let read_before = SnapshotBasis {
        incarnation: home.incarnation(&store).await.unwrap(),
        store_id: loader(&store).store_id().await.unwrap(),
        topics: home.topic_ids().await.unwrap(),
        journal: Default::default(),
    };
    let recovery_snapshot =
        RecoverySnapshot::take(&home, &store, read_before, &[home.input(ana().partition(PARTITIONS))]).await.unwrap();
    assert_eq!(recovery_snapshot.gaps().open.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_progress_topic_that_is_made_again_is_filled_and_holds_nothing_back() {
    let world = World::new(1, &[10]).await;
    world.publishes_progress.store(true, Relaxed);
    world.start(None, limits(0));
    world.win("before", at("2026-01-01"), 10).await;
    make_again(&world, "xp.progress").await;
    until(async || crate::model::progress::last_records(&world).len() == 1).await;
    world.settle().await;
    assert_eq!(world.findings().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn any_topic_of_ours_that_is_made_again_is_a_gap() {
    let names = xpledger::ports::Names::new("xp");
    for (topic, _) in names.topics(PARTITIONS).into_iter().filter(|(topic, _)| *topic != names.progress) {
        let world = running(1 << 20).await;
        world.win("before", at("2026-01-01"), 10).await;
        make_again(&world, topic).await;
        until(async || world.checkpoint().state() == Some(xpledger::ports::StateName::Gapped)).await;
        world.win("during", at("2026-01-01"), 10).await;
        let is_input = topic == "xp.by-player";
        assert_eq!(
            (world.levels(), world.findings().await),
            (vec![2], vec![if is_input { "replay_due" } else { "gap" }])
        );

        assert_eq!(world.process().replay(!is_input).await.unwrap().open_gaps, [""; 0]);
        assert_eq!((world.total().await, world.levels(), world.findings().await), (20, vec![2, 3], vec![]), "{topic}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyspace_that_is_lost_long_after_the_level_up_topic_announces_what_is_in_doubt() {
    let world = running(1 << 20).await;
    world.win("before", at("2026-01-01"), 20).await;
    make_again(&world, "xp.level-up").await;
    world.process().replay(true).await.unwrap();
    world.lose_store().await;
    assert_eq!(world.findings().await, ["gap"]);
    world.win("during", at("2026-01-01"), 10).await;
    world.process().replay(true).await.unwrap();
    assert_eq!(world.levels(), [2, 3, 2, 3, 4]);
    let ids = Vec::from_iter(world.level_ups().into_iter().map(|up| up.id));
    assert_eq!(ids[..2], ids[2..4]);
}

#[tokio::test(start_paused = true)]
async fn a_source_that_only_a_lost_journal_knew_of_is_known_again_once_that_gap_is_closed() {
    let world = World::new(1, &[10]).await;
    world.start_route();
    until(async || world.broker.get().groups.get("xp.route.eu").is_some_and(|group| !group.offsets.is_empty())).await;
    world.broker.get().delete("xp.journal");
    world.start_apply(limits(0));
    world.init(Curve::default(), false).await;
    world.process().replay(true).await.unwrap();

    world.kill_instances();
    world.play("unread", at("2026-01-01"), &[("ana", "gnoll", 1)]);
    world.expire_all(MATCHES);
    world.broker.get().groups.get_mut("xp.route.eu").unwrap().offsets.clear();
    assert_eq!(world.findings().await, ["records_lost"]);
}

#[tokio::test(start_paused = true)]
async fn a_grants_id_is_remembered_without_its_topic() {
    let world = running(1 << 20).await;
    // As a studio's own tool sends it.
    let message = crate::world::match_ended("sorry", at("2026-01-01"), &[("ana", "gnoll", 4)]);
    world.produce("xp.grants", 0, prost::Message::encode_to_vec(&message));
    until(async || !world.keyspace.memory.tables().grant_parts.is_empty()).await;
    make_again(&world, "xp.grants").await;
    assert_eq!(world.send_grant("sorry", 4, Paid::Nothing).await, Ok(Earlier::TheSame));
    assert_eq!(world.send_grant("sorry", 5, Paid::Nothing).await, Ok(Earlier::Another));
    assert!(world.send_grant("new", 1, Paid::Nothing).await.is_err(), "its id may be among the last");
    world.process().replay(true).await.unwrap();
    world.grant("new", 1, Paid::Nothing).await;
    assert_eq!(world.total().await, 5);
}

#[tokio::test(start_paused = true)]
async fn of_two_keyspaces_under_one_name_the_older_stops_and_says_so() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 1).await;
    let other = World { keyspace: Default::default(), ..world.clone() };
    other.init(Curve::default(), false).await;
    other.start_apply(limits(0));
    until(async || world.findings().await.contains(&"yielded")).await;
    assert!(world.findings().await.contains(&"store_replaced"));
    other.win("n", at("2026-01-01"), 9).await;
    assert_eq!((other.total().await, other.levels()), (10, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_gains_topic_ids_has_lost_nothing() {
    let world = World::bare(crate::link::Weather::new(1), "eu");
    world.broker.get().has_no_ids = true;
    world.init(xpledger::curves::Curve::new(&[10, 10, 10]).unwrap(), false).await;
    world.start_route();
    world.start_apply(limits(1 << 20));
    world.win("before", at("2026-01-01"), 10).await;

    (1..).zip(world.broker.get().topics.values_mut()).for_each(|(number, id)| *id = uuid::Uuid::from_u128(number));
    world.win("at once", at("2026-01-01"), 10).await;
    world.kill_instances();
    world.start_route();
    world.start_apply(limits(1 << 20));
    world.win("after a restart", at("2026-01-01"), 10).await;
    until(async || world.findings().await.is_empty()).await;
    assert_eq!((world.total().await, world.levels()), (30, vec![2, 3, 4]));

    world.expire_all("xp.by-player");
    world.lose_store().await;
    assert_eq!(world.process().replay(false).await.unwrap().open_gaps, [""; 0]);
    assert_eq!((world.total().await, world.levels()), (30, vec![2, 3, 4]));
}
