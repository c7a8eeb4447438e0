//! Pauses, revocations and the progress topic.

use xpledger::ops::level_ups::revoke::{self, RevokeScope};
use xpledger::ports::Log;
use xpledger::wire::announcement::OutputTopic;
use xpledger::wire::parcel::Packer;
use xpledger::wire::v1;

use super::levels::{appending, stored_ahead};
use super::*;
use crate::crash::ReplicaSet;
use crate::model::progress::last_records;
use crate::operator::author;

impl World {
    async fn revoke_all(&self) -> usize {
        self.process().revoke(RevokeScope::All).await.unwrap().revoked
    }

    /// Rounds and levels.
    fn announced(&self) -> Vec<(u32, u32)> {
        self.level_ups().iter().map(|up| (up.round, up.level)).collect()
    }

    /// The round and the level of each level-up that has been revoked.
    fn revoked(&self) -> Vec<(u32, u32)> {
        let level_ups = self.level_ups();
        let named = |id: &str| level_ups.iter().find(|up| up.id == id).map(|up| (up.round, up.level)).unwrap();
        self.revocations().iter().map(|revoked| named(&revoked.level_up_id)).collect()
    }

    fn published_totals(&self) -> Vec<i64> {
        last_records(self).values().map(|progress| progress.total_xp).collect()
    }
}

/// Ana was told of level 4, and is back at level 2.
async fn corrected() -> World {
    let world = running(1 << 20).await;
    world.win("bad", at("2025-12-30T12:00:00Z"), 30).await;
    world.grant("back", -20, Paid::Nothing).await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_second_revocation_names_each_level_up_of_the_round_that_announced_it() {
    let world = corrected().await;
    assert_eq!([world.revoke_all().await, world.revoke_all().await], [2, 0]);
    world.win("honest", at("2025-12-30T13:00:00Z"), 10).await;
    world.grant("all back", -20, Paid::Nothing).await;
    assert_eq!(world.revoke_all().await, 2);
    assert_eq!(world.revoked(), [(0, 4), (0, 3), (1, 3), (0, 2)]);
}

#[tokio::test(start_paused = true)]
async fn a_revocation_outlives_the_keyspace_and_the_by_player_topic() {
    let world = corrected().await;
    world.revoke_all().await;
    world.expire_all("xp.by-player");
    world.lose_store().await;
    world.process().replay(false).await.unwrap();
    world.win("honest", at("2025-12-30T13:00:00Z"), 10).await;
    assert_eq!((world.announced(), world.revoked().len()), (vec![(0, 2), (0, 3), (0, 4), (1, 3)], 2));
}

#[tokio::test(start_paused = true)]
async fn a_level_that_is_won_again_between_the_plan_and_its_execution_is_not_revoked() {
    let world = corrected().await;
    let deployment = world.process().deployment();
    let plan = revoke::plan(&deployment, &RevokeScope::All, "r".parse().unwrap(), "", &|_, _| ()).await.unwrap();
    world.win("honest", at("2025-12-30T13:00:00Z"), 10).await;
    let report = revoke::execute(&deployment, &plan, &author(), &|_, _| ()).await.unwrap();
    assert_eq!((report.levels, report.revoked, world.revoked()), (2, 1, vec![(0, 4)]));
}

#[tokio::test(start_paused = true)]
async fn a_revocation_that_kafka_has_lost_is_published_again() {
    let world = corrected().await;
    until(async || world.checkpoint().durable.input == 2).await;
    let on_disk = world.broker.get().flushed();
    world.revoke_all().await;
    world.crash_kafka(&on_disk);
    assert_eq!(world.revoked(), []);
    world.settle().await;
    assert_eq!(world.revoked(), [(0, 4), (0, 3)]);
}

#[tokio::test(start_paused = true)]
async fn a_revocation_that_both_servers_have_lost_is_made_again_from_the_level_up_that_followed_it() {
    let world = corrected().await;
    until(async || world.checkpoint().durable.input == 2).await;
    let (in_cassandra, _) = world.snapshot();
    world.revoke_all().await;
    let lost = world.revocations();
    world.win("honest", at("2025-12-30T13:00:00Z"), 10).await;
    let mut in_kafka = world.broker.get().flushed();
    in_kafka.ends.insert(world.home().output(OutputTopic::Revoked, 0), 0);
    world.switch(false);
    world.crash_cassandra(ReplicaSet::all(&["ana"]).into_iter().map(|replicas| (replicas, &in_cassandra)));
    world.crash_kafka(&in_kafka);
    assert_eq!(world.revoked(), []);
    world.switch(true);
    world.settle().await;
    assert_eq!((world.announced(), world.revoked()), (vec![(0, 2), (0, 3), (0, 4), (1, 3)], vec![(0, 4), (0, 3)]));
    let ids =
        |all: Vec<v1::LevelRevoked>| Vec::from_iter(all.into_iter().map(|revoked| (revoked.id, revoked.level_kept)));
    assert_eq!(ids(world.revocations()), ids(lost));
}

#[tokio::test(start_paused = true)]
async fn the_walk_that_fills_the_progress_topic_leaves_a_zombies_entry_to_its_match() {
    let world = running(1 << 20).await;
    world.win("first", at("2026-01-01T12:00:00Z"), 0).await;
    let write =
        stored_ahead(&world, [("second", "2026-01-01T13:00:00Z", 0, 9), ("third", "2026-01-01T14:00:00Z", 9, 10)]);
    world.keyspace.memory.write(&[(ana(), write.clone())]).await.unwrap();
    world.publishes_progress.store(true, Relaxed);
    world.hand_over().await;
    world.settle().await;
    assert_eq!((world.published_totals(), world.levels()), (vec![10], vec![]));

    // The owner reaches the record that the zombie had read.
    let items = Vec::from_iter(write.rows.into_iter().map(|row| appending(ana(), (row.event, row.origin))));
    let home = world.home();
    home.log.send(&home.parcels(Packer::again(home.partitions, "eu", &items, None))).await.unwrap();
    world.settle().await;
    assert_eq!(Vec::from_iter(world.level_ups().into_iter().map(|up| (up.level, up.source_id))), [(2, "third".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_level_that_an_import_has_paid_is_not_revoked() {
    let world = corrected().await;
    world.grant("opening", 0, Paid::UpTo(3)).await;
    assert_eq!((world.revoke_all().await, world.revoked()), (1, vec![(0, 4)]));
}

#[tokio::test(start_paused = true)]
async fn a_pause_outlives_the_keyspace_and_its_end_waits_for_a_correction_that_is_not_routed_yet() {
    let world = running(1 << 20).await;
    world.settle().await;
    assert_eq!(world.process().pause().await, Ok(true));
    world.win("bad", at("2025-12-30T12:00:00Z"), 30).await;
    world.lose_store().await;
    assert_eq!((world.total().await, world.levels(), world.findings().await), (30, vec![], vec!["paused"]));

    world.switch(false);
    world.send_grant("back", -20, Paid::Nothing).await.unwrap();
    assert!(world.process().resume().await.unwrap_err().to_string().contains("stay paused"));
    world.switch(true);
    world.process().resume().await.unwrap();
    assert_eq!((world.levels(), world.findings().await), (vec![2], vec![]));
}

#[tokio::test(start_paused = true)]
async fn progress_that_was_off_for_a_while_is_filled_again_and_forgets_who_was_erased_meanwhile() {
    let world = running(1 << 20).await;
    let restart_with = async |publishes_progress| {
        world.publishes_progress.store(publishes_progress, Relaxed);
        world.hand_over().await;
        world.settle().await;
    };
    world.play("first", at("2025-12-30T12:00:00Z"), &[("ana", "gnoll", 3), ("bo", "gnoll", 4)]);
    world.settle().await;
    restart_with(true).await;
    assert_eq!(world.published_totals(), [3, 4]);

    restart_with(false).await;
    world.win("unpublished", at("2025-12-30T13:00:00Z"), 5).await;
    world.process().erase("bo").await.unwrap();
    assert_eq!(world.published_totals(), [3]);
    restart_with(true).await;
    assert_eq!(world.published_totals(), [8]);
}
