//! Servers that lose their last writes.

use xpledger::control::journal::{Journal, identify};
use xpledger::curves::{CurveEdit, Curves};
use xpledger::wire::journal::Fact;

use super::*;
use crate::crash::ReplicaSet;
use crate::world::TIMING;

/// Ana has 5 XP, and both servers have that on disk.
async fn flushed() -> World {
    let world = running(1 << 20).await;
    world.win("first", at("2025-12-30T12:00:00Z"), 5).await;
    until(async || world.checkpoint().durable.input == 1).await;
    world
}

impl World {
    async fn outcome(&self) -> (i64, Vec<u32>, Vec<&'static str>) {
        self.settle().await;
        (self.total().await, self.levels(), self.findings().await)
    }
}

#[tokio::test(start_paused = true)]
async fn rows_and_marks_that_a_node_has_lost_come_back_though_the_checkpoint_outlived_them() {
    let world = flushed().await;
    let (on_disk, _) = world.snapshot();
    world.win("lost", at("2025-12-30T13:00:00Z"), 10).await;
    world.switch(false);
    world.crash_cassandra([(ReplicaSet::Player(ana()), &on_disk)]);
    assert!(world.findings().await.contains(&"recovering"));
    world.switch(true);
    world.play("next", at("2025-12-30T14:00:00Z"), &[("ana", "gnoll", 5)]);
    assert_eq!(world.outcome().await, (20, vec![2, 3], vec![]));
    assert_eq!(world.verify(false).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_rollup_that_lands_after_the_loss_of_an_earlier_one_hides_no_day() {
    let world = flushed().await;
    let (on_disk, _) = world.snapshot();
    world.win("rolls up the first day", at("2025-12-31T12:00:00Z"), 1).await;
    world.win("rolls up the second", at("2026-01-01T12:00:00Z"), 1).await;
    let rollup = Some(world.keyspace.memory.tables().sums[&ana()].0.rollup.clone());
    world.crash_cassandra([(ReplicaSet::Player(ana()), &on_disk)]);
    world.keyspace.memory.write(&[(ana(), Write { rollup, ..Write::default() })]).await.unwrap();
    assert_eq!(world.outcome().await, (7, vec![], vec![]));
    assert_eq!(world.verify(false).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_fact_that_kafka_lost_and_whose_copy_lands_after_the_recovery_is_put_back_and_acted_on() {
    let world = flushed().await;
    let home = world.home();
    let store = &world.keyspace.memory;
    let input = home.inputs().remove(0);
    let partition = identify(&input, home.topic_id(&input.topic).await.unwrap());
    let fact = Fact::Truncated { store: store.id().await.unwrap().unwrap(), partition, offset: 1 };
    store.save_facts(std::slice::from_ref(&fact)).await.unwrap();
    assert_eq!(world.findings().await, ["walking"]);
    until(async || world.findings().await.is_empty()).await;
    assert!(Journal::on_topic(&home).await.unwrap().facts.contains(&fact));
    assert_eq!(world.outcome().await, (5, vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_grants_id_stays_used_though_the_index_has_lost_it() {
    let world = flushed().await;
    let (on_disk, _) = world.snapshot();
    world.grant("gift", 1, Paid::Nothing).await;
    world.crash_cassandra([(ReplicaSet::GrantIndex, &on_disk)]);
    assert_eq!(world.send_grant("gift", 1, Paid::Nothing).await, Ok(Earlier::TheSame));
}

#[tokio::test(start_paused = true)]
async fn a_restart_costs_the_last_moments_and_no_walk() {
    let world = running(1 << 20).await;
    world.play_daily(30).await;
    until(async || world.checkpoint().durable.input == world.checkpoint().input).await;
    world.win("recent", at("2026-01-02"), 1).await;
    let routed = world.records("xp.by-player").len();
    world.cost();
    world.crash_cassandra([]);
    assert_eq!(world.outcome().await, (31, vec![2, 3, 4], vec![]));
    let [_, rows_read, _, rows_written] = world.cost();
    assert!(rows_read < 45 && rows_written == 0, "{rows_read} rows read, and {rows_written} written");
    assert_eq!((world.keyspace.cost.listed.load(Relaxed), world.records("xp.by-player").len()), (0, routed));
    assert!(world.keyspace.memory.tables().outbox.is_empty());
}

#[tokio::test(start_paused = true)]
async fn records_that_take_the_offsets_of_lost_ones_count_and_lost_level_ups_come_again() {
    let world = flushed().await;
    let on_disk = world.broker.get().flushed();
    world.win("lost by Kafka alone", at("2025-12-30T13:00:00Z"), 10).await;
    let announced = world.level_ups();
    world.switch(false);
    world.crash_kafka(&on_disk);
    world.play("in its place", at("2025-12-30T14:00:00Z"), &[("ana", "gnoll", 5)]);
    world.switch(true);
    assert_eq!(world.outcome().await, (20, vec![2, 3], vec![]));
    assert_eq!(world.level_ups()[..1], announced);

    world.lose_store().await;
    assert_eq!(world.findings().await, ["gap"], "Kafka can no longer give all of the XP");
}

#[tokio::test(start_paused = true)]
async fn a_level_up_whose_owner_died_before_the_outbox_comes_again_too() {
    let world = flushed().await;
    let on_disk = world.broker.get().flushed();
    let (before_the_commit, _) = world.snapshot();
    world.win("m", at("2025-12-30T13:00:00Z"), 10).await;
    world.switch(false);
    {
        let mut tables = world.keyspace.memory.tables();
        tables.outbox.clear();
        tables.checkpoints = before_the_commit.checkpoints;
        tables.sums.get_mut(&ana()).unwrap().0.marks = Default::default();
    }
    world.switch(true);
    world.settle().await;
    world.crash_kafka(&on_disk);
    assert_eq!(world.outcome().await, (15, vec![2], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_level_up_before_the_durable_point_does_not_come_again_for_sharing_an_outbox_entry_with_later_ones() {
    let world = flushed().await;
    world.win("m", at("2025-12-30T13:00:00Z"), 10).await;
    until(async || !world.keyspace.memory.tables().outbox.is_empty()).await;
    let (key, mut entry) = world.keyspace.memory.tables().outbox.clone().pop_first().unwrap();
    until(async || world.checkpoint().durable.marked.level_up >= entry.end).await;
    // A successor saves what it reads from the topic in chunks, each under the end of its last level-up.
    entry.end += 100;
    world.keyspace.memory.save_outbox(key.0, &[(key.1, entry)]).await.unwrap();
    world.switch(false);
    let on_disk = world.broker.get().flushed();
    world.crash_kafka(&on_disk);
    world.switch(true);
    assert_eq!(world.outcome().await, (15, vec![2], vec![]));
}

#[tokio::test(start_paused = true)]
async fn parcels_that_were_lost_unread_are_routed_again_though_the_sources_offsets_outlived_them() {
    let world = World::new(1, &[10]).await;
    world.start_route();
    let mut on_disk = world.broker.get().flushed();
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 10)]);
    until(async || world.broker.get().committed("xp.route.eu", &TopicPartition::new(MATCHES, 0)) == 1).await;
    let mut kept = world.broker.get().flushed();
    kept.ends.extend(on_disk.ends.extract_if(.., |partition, _| partition.topic == "xp.by-player"));
    world.crash_kafka(&kept);
    world.start_apply(limits(0));
    assert_eq!(world.outcome().await, (10, vec![2], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_loss_of_more_than_kafka_leaves_unflushed_is_a_gap_and_its_source_is_read_from_the_start() {
    let world = flushed().await;
    let mut on_disk = world.broker.get().flushed();
    world.win("lost", at("2025-12-30T13:00:00Z"), 1).await;
    let has_durable_route =
        || world.broker.get().groups["xp.route.eu"].offsets.values().any(|it| it.field("durable") == Some(2));
    until(async || has_durable_route()).await;
    on_disk.offsets = world.broker.get().flushed().offsets;
    world.crash_kafka(&on_disk);
    for id in ["takes its offset", "follows"] {
        world.play(id, at("2025-12-30T14:00:00Z"), &[("ana", "gnoll", 3)]);
    }
    assert_eq!(world.outcome().await, (12, vec![], vec!["replay_due"]));
    world.process().replay(false).await.unwrap();
    assert_eq!(world.outcome().await, (12, vec![2], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_change_of_curve_that_kafka_has_lost_is_put_back_and_a_lost_grant_is_a_finding() {
    let world = flushed().await;
    let on_disk = world.broker.get().flushed();
    world.process().change_curves(CurveEdit::from(Curve::new(&[5]).unwrap()), false, None).await.unwrap();
    world.settle().await;
    world.crash_kafka(&on_disk);
    until(async || world.levels() == [2]).await;
    assert_eq!(world.outcome().await, (5, vec![2], vec![]));
    let curves: Curves = xpledger::control::curves::read(&world.process().home).await.unwrap();
    assert_eq!(curves.versions().len(), 2);

    sleep(TIMING.flush_time * 2).await;
    let on_disk = world.broker.get().flushed();
    world.switch(false);
    assert_eq!(world.send_grant("gift", 1, Paid::Nothing).await, Ok(Earlier::Nothing));
    world.crash_kafka(&on_disk);
    world.switch(true);
    assert_eq!(world.outcome().await, (5, vec![2], vec!["gap"]));
}
