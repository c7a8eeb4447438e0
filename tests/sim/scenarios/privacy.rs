use xpledger::memory::Tables;
use xpledger::ops::dead_letters::LetterFilter;
use xpledger::ops::privacy::remains;

use super::*;
use crate::world::RETENTION;

/// Ana is at level 3, and Bo has played with her.
async fn played() -> World {
    let world = running(1 << 20).await;
    world.broker.get().retention = Some(RETENTION);
    world.play("first", at("2026-01-01"), &[("ana", "gnoll", 20), ("bo", "gnoll", 1)]);
    world.settle().await;
    world
}

impl World {
    fn holds_ana(&self) -> bool {
        let tables = self.keyspace.memory.tables();
        tables.ledger.contains_key(&ana()) || tables.sums.contains_key(&ana())
    }

    /// Once the chores have been done.
    async fn expire_our_topics(&self) {
        sleep(Duration::from_secs(6)).await;
        self.names.with_player_ids().into_iter().for_each(|topic| self.expire_all(topic));
    }

    async fn assert_ana_stays_erased(&self) {
        self.play("late", at("2026-01-01"), &[("ana", "gnoll", 30)]);
        self.settle().await;
        assert_eq!((self.holds_ana(), self.levels()), (false, vec![2, 3]));
    }
}

#[tokio::test(start_paused = true)]
async fn an_erasure_outlives_the_loss_of_either_of_its_copies_and_then_of_the_other() {
    for is_truncated in [false, true] {
        let world = played().await;
        world.process().erase("ana").await.unwrap();
        if is_truncated {
            sleep(Duration::from_secs(2)).await;
            world.expire_all("xp.erasures");
            world.hand_over().await;
        } else {
            world.broker.get().delete("xp.erasures");
            world.init(Curve::default(), false).await;
        }
        world.expire_read("xp.by-player", "xp.apply");
        world.lose_store().await;
        world.process().replay(true).await.unwrap();
        world.assert_ana_stays_erased().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_restored_player_is_deleted_from_either_table_when_kafka_has_long_forgotten_the_erasure() {
    let world = played().await;
    let backup = world.keyspace.memory.tables().clone();
    world.process().erase("ana").await.unwrap();
    world.expire_our_topics().await;
    let mut only_rows = backup.clone();
    let mut only_sums = backup;
    only_rows.sums.clear();
    only_sums.ledger.clear();
    for backup in [only_rows, only_sums] {
        world.restore(backup, None).await;
        assert!(!world.holds_ana());
        world.assert_ana_stays_erased().await;
    }
}

/// Until then its owner may be a zombie, and the real one may need the marks for the player's earlier entries.
#[tokio::test(start_paused = true)]
async fn whenever_the_owner_dies_nothing_is_deleted_before_the_erasure_is_committed() {
    let input = TopicPartition::new("xp.by-player", ana().partition(PARTITIONS));
    for steps in 0.. {
        let world = played().await;
        let committed = || world.broker.get().groups["xp.apply"].offsets[&input].offset;
        // Route lives, so that every run is the same up to the owner's death, and no step is passed over.
        let before = committed();
        let (owner, _) = world.instances.lock().unwrap()[1].clone();
        owner.steps_left.store(steps, Relaxed);
        let erasing = world.command(|process| process.erase("ana"));
        until(async || !world.holds_ana() || owner.dead.is_cancelled()).await;
        let is_deleted = !world.holds_ana();
        assert!(!is_deleted || committed() > before, "after {steps} steps");
        erasing.await.unwrap();
        world.assert_ana_stays_erased().await;
        if is_deleted {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_erasure_whose_record_expires_unread_is_sent_again() {
    let world = World::new(1, &[10]).await;
    let erasing = world.command(|process| process.erase("ana"));
    let input = TopicPartition::new("xp.by-player", ana().partition(PARTITIONS));
    until(async || world.broker.get().extent(&input).unwrap().end == 1).await;
    world.expire_all("xp.by-player");
    world.start_apply(limits(0));
    erasing.await.unwrap();
    assert_eq!(world.keyspace.memory.tables().erasures.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn rows_that_come_back_after_their_tombstone_is_purged_are_found_and_deleted() {
    let world = played().await;
    let before = world.keyspace.memory.tables().clone();
    world.process().erase("ana").await.unwrap();
    {
        let mut tables = world.keyspace.memory.tables();
        tables.ledger = before.ledger;
        tables.tombstones = before.tombstones;
    }
    let Process { home, store, feeds } = world.process();
    let remains = remains::find(&home, &store, &feeds[1..], &ana(), &|_, _| ()).await.unwrap();
    assert_eq!((remains.erased, remains.in_cassandra, remains.ok), (true, true, false));
    assert_eq!(world.verify(false).await, [(FlawKind::NotDeleted, false)]);
    assert_eq!(world.verify(true).await, [(FlawKind::NotDeleted, true)]);
    world.assert_ana_stays_erased().await;
}

#[tokio::test(start_paused = true)]
async fn topics_that_expire_at_rest_are_no_gap_nor_are_they_after_a_restore_of_one_snapshot() {
    let world = played().await;
    world.grant("gift", 1, Paid::Nothing).await;
    world.expire_our_topics().await;
    let (snapshot, taken_at) = world.snapshot();
    world.hand_over().await;
    world.win("after the snapshot", at("2026-01-02"), 5).await;
    assert_eq!(world.findings().await, [""; 0]);

    world.restore(snapshot.clone(), Some(taken_at)).await;
    world.win("after the restore", at("2026-01-02"), 5).await;
    assert_eq!((world.total().await, world.levels(), world.findings().await), (31, vec![2, 3, 4], vec![]));
    assert_eq!(world.send_grant("gift", 1, Paid::Nothing).await, Ok(Earlier::TheSame));

    world.expire_our_topics().await;
    world.restore(snapshot, Some(taken_at)).await;
    world.settle().await;
    assert_eq!(world.findings().await, ["gap", "replay_due"], "the snapshot lacks what has expired since");
    world.process().replay(true).await.unwrap();
    assert_eq!((world.total().await, world.levels()), (31, vec![2, 3, 4, 4]), "level 4 is in doubt");
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_from_before_a_repartition_is_no_gap() {
    let world = played().await;
    world.expire_our_topics().await;
    let (snapshot, taken_at) = world.snapshot();
    world.process().repartition(5).await.unwrap();
    world.restore_and_win_a_level(snapshot, taken_at).await;
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_from_during_a_walk_is_no_gap() {
    let world = played().await;
    world.expire_our_topics().await;
    let (mut snapshot, taken_at) = world.snapshot();
    for checkpoint in snapshot.checkpoints.values_mut().flat_map(|all| all.values_mut()) {
        checkpoint.report.as_mut().unwrap().state = xpledger::ports::StateName::Walking;
    }
    world.restore_and_win_a_level(snapshot, taken_at).await;
}

impl World {
    async fn restore_and_win_a_level(&self, snapshot: Tables, taken_at: Time) {
        self.restore(snapshot, Some(taken_at)).await;
        self.win("after the restore", at("2026-01-02"), 10).await;
        until(async || self.findings().await.is_empty()).await;
        assert_eq!((self.total().await, self.levels()), (30, vec![2, 3, 4]));
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_gap_held_back_is_announced_when_a_snapshot_ends_that_gap() {
    let world = played().await;
    world.expire_our_topics().await;
    let (snapshot, taken_at) = world.snapshot();
    world.lose_store().await;
    world.win("during the gap", at("2026-01-02"), 10).await;
    assert_eq!(world.levels(), [2, 3]);

    world.restore(snapshot, Some(taken_at)).await;
    world.settle().await;
    assert_eq!((world.total().await, world.levels(), world.findings().await), (30, vec![2, 3, 4], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_that_was_saved_after_a_snapshot_does_not_speak_for_it() {
    let world = played().await;
    let (snapshot, taken_at) = world.snapshot();
    world.win("after the snapshot", at("2026-01-02"), 5).await;
    world.expire_our_topics().await;
    world.restore(Tables { checkpoints: world.snapshot().0.checkpoints, ..snapshot }, Some(taken_at)).await;
    world.settle().await;
    assert!(world.findings().await.contains(&"replay_due"));
}

#[tokio::test(start_paused = true)]
async fn checkpoints_of_an_earlier_store_do_not_speak_for_a_snapshot() {
    let world = played().await;
    world.expire_our_topics().await;
    let checkpoints = world.snapshot().0.checkpoints;
    world.lose_store().await;
    world.settle().await;
    // The earlier store's last writes have landed in the new keyspace, which has no checkpoint of its own yet.
    let (snapshot, taken_at) = world.snapshot();
    world.restore(Tables { checkpoints, ..snapshot }, Some(taken_at)).await;
    world.settle().await;
    assert!(world.findings().await.contains(&"replay_due"));
}

#[tokio::test(start_paused = true)]
async fn restoring_a_snapshot_is_safe_to_repeat() {
    let world = played().await;
    world.grant("gift", 1, Paid::Nothing).await;
    world.expire_our_topics().await;
    let (snapshot, taken_at) = world.snapshot();
    world.restore(snapshot.clone(), Some(taken_at)).await;
    world.restore(Tables { checkpoints: snapshot.checkpoints, ..world.snapshot().0 }, Some(taken_at)).await;
    world.win("after the restore", at("2026-01-02"), 9).await;
    assert_eq!((world.total().await, world.levels(), world.findings().await), (30, vec![2, 3, 4], vec![]));
    assert_eq!(world.send_grant("gift", 1, Paid::Nothing).await, Ok(Earlier::TheSame));
}

#[tokio::test(start_paused = true)]
async fn a_letter_that_expires_open_leaves_another_and_a_closed_one_goes_in_silence() {
    let world = played().await;
    for is_closed in [true, false, false] {
        world.produce(MATCHES, 0, vec![0xff]);
        world.settle().await;
        assert!(world.process().status().await.findings[0].problem.contains("the oldest expires after 2026-02-01"));
        if is_closed {
            world.process().dismiss_letters(LetterFilter::NONE).await.unwrap();
        }
        world.expire_all("xp.dead-letter");
        assert_eq!(world.process().status().await.ok, is_closed);
        assert_eq!(world.process().dismiss_letters(LetterFilter::NONE).await, Ok(usize::from(!is_closed)));
        assert_eq!(world.findings().await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_correction_leaves_erased_players_out_and_refuses_what_has_partly_expired() {
    let world = played().await;
    let adjust = || world.process().adjust("twice".into(), "2".into());
    let grants = TopicPartition::new("xp.grants", 0);
    adjust().await.unwrap();
    world.process().erase("ana").await.unwrap();
    let end = world.broker.get().extent(&grants).unwrap().end;
    adjust().await.unwrap();
    assert_eq!(world.broker.get().extent(&grants).unwrap().end, end);

    world.play("straggler", at("2026-01-01"), &[("bo", "gnoll", 2)]);
    world.settle().await;
    adjust().await.unwrap();
    world.settle().await;
    world.broker.get().expire_records("xp.grants", |_, _| Some(end));
    for refused in [adjust().await, world.process().undo("twice".into()).await] {
        assert!(refused.unwrap_err().to_string().contains("some or all of twice has expired"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_zombies_write_that_lands_after_an_erasure_stays_hidden() {
    let world = played().await;
    let rows = world.keyspace.memory.tables().ledger[&ana()].values().cloned().collect();
    world.process().erase("ana").await.unwrap();
    world.process().store.write(&[(ana(), Write { rows, ..Write::default() })]).await.unwrap();
    assert!(!world.holds_ana());
}

#[tokio::test(start_paused = true)]
async fn the_level_up_topic_brings_no_erased_player_into_a_new_keyspace() {
    let world = played().await;
    world.process().erase("ana").await.unwrap();
    // With the record of the erasure gone, no refill deletes her again.
    world.expire_read("xp.by-player", "xp.apply");
    world.lose_store().await;
    assert!(!world.holds_ana());
}

#[tokio::test(start_paused = true)]
async fn an_erasure_that_kafka_loses_just_after_it_was_sent_is_sent_again() {
    // The dice decide which of the command's calls is the first to wait after it has sent the record.
    for seed in 0..12 {
        let world = played().await;
        world.switch(false);
        world.weather.get().dice.seed(seed);
        let on_disk = world.broker.get().flushed();
        let records_before = world.records("xp.by-player").len();
        let mut erase = std::pin::pin!(world.process().erase("ana"));
        while world.records("xp.by-player").len() == records_before {
            assert!(futures::poll!(&mut erase).is_pending());
            tokio::time::advance(Duration::from_millis(1)).await;
        }
        world.crash_kafka(&on_disk);
        world.switch(true);
        assert_eq!((erase.await, world.holds_ana()), (Ok(()), false), "seed {seed}");
    }
}
