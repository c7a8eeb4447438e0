use xpledger::ledger::RollupGeneration;
use xpledger::memory::Tables;
use xpledger::ports::Outgoing;

use super::*;

#[tokio::test(start_paused = true)]
async fn verify_finds_and_mends_lost_sums_and_marks_without_announcing_again() {
    let world = running(1 << 20).await;
    world.play_daily(15).await;
    assert_eq!(world.verify(false).await, []);
    {
        let mut tables = world.keyspace.memory.tables();
        let (head, tree) = tables.sums.get_mut(&ana()).unwrap();
        tree.0.remove(&Period(20_251_220));
        head.rollup.sum = Sum::default();
        head.marks = Default::default();
    }
    let flaws = [FlawKind::WrongSum, FlawKind::WrongRollup, FlawKind::MarkTrails];
    assert_eq!(world.verify(false).await, flaws.map(|flaw| (flaw, false)));
    assert_eq!(world.verify(true).await, flaws.map(|flaw| (flaw, true)));
    assert_eq!(world.verify(false).await, []);
    assert_eq!((world.total().await, world.levels()), (15, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn verify_replaces_a_wrong_sum_that_covers_as_many_entries() {
    for wrong_by in [-1, 1] {
        let world = running(1 << 20).await;
        world.play_daily(5).await;
        {
            let mut tables = world.keyspace.memory.tables();
            let (head, tree) = tables.sums.get_mut(&ana()).unwrap();
            let sums = tree.0.values_mut().chain([&mut head.rollup.sum]);
            sums.flat_map(|sum| sum.minis.values_mut()).for_each(|balance| balance.xp += wrong_by);
        }
        assert_eq!(world.verify(true).await, [(FlawKind::WrongSum, true), (FlawKind::WrongRollup, true)]);
        assert_eq!((world.total().await, world.verify(false).await), (5, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn verify_finds_a_mark_that_is_too_high_but_not_one_of_a_level_that_was_lost() {
    let world = running(1 << 20).await;
    world.grant("up", 12, Paid::Nothing).await;
    world.grant("down", -5, Paid::Nothing).await;
    assert_eq!(world.verify(false).await, []);
    world
        .keyspace
        .memory
        .tables()
        .sums
        .get_mut(&ana())
        .unwrap()
        .0
        .marks
        .raise(&"gnoll".parse().unwrap(), Mark::in_first_round(3));
    assert_eq!(world.verify(false).await, [(FlawKind::MarkTooHigh, false)]);
}

#[tokio::test(start_paused = true)]
async fn verify_says_who_is_undecided_when_no_instance_runs() {
    let world = running(1 << 20).await;
    world.play_daily(5).await;
    let for_good = Instant::now() + Duration::from_secs(3600);
    world.instances.lock().unwrap().iter().for_each(|(link, _)| link.freeze_until(for_good));
    world.keyspace.memory.tables().sums.get_mut(&ana()).unwrap().0.rollup.sum = Sum::default();
    world.process().roll_up(Day::default()).await.unwrap();
    let (flaws, verified) = world.verified(false).await;
    assert_eq!((flaws, verified.undecided), (vec![], 1));
    assert!(verified.stuck.unwrap().starts_with("no instance is applying"));
}

#[tokio::test(start_paused = true)]
async fn with_the_keyspace_and_the_groups_offsets_lost_no_old_peak_is_judged_by_todays_curve() {
    let world = running(1 << 20).await;
    world.grant("up", 9, Paid::Nothing).await;
    world.grant("down", -5, Paid::Nothing).await;
    world.apply_curve(&[4, 4]).await;
    world.settle().await;
    world.kill_instances();
    world.broker.get().groups.get_mut("xp.apply").unwrap().offsets.clear();
    world.lose_store().await;
    until(async || world.findings().await.is_empty()).await;
    assert_eq!((world.total().await, world.levels()), (4, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_zombies_rollup_from_before_a_gap_does_not_outlive_the_replay_that_closes_it() {
    for lands_first in [false, true] {
        let world = running(0).await;
        let Process { home, store, .. } = world.process();
        world.win("first", at("2025-12-01"), 1).await;
        world.process().roll_up(home.now().day()).await.unwrap();
        world.settle().await;
        let stale = Write { rollup: Some(loader(&store).head(&ana()).await.unwrap().rollup), ..Write::default() };
        world.win("late", at("2025-12-02"), 2).await;

        world.expire_read("xp.by-player", "xp.apply");
        world.lose_store().await;
        if lands_first {
            store.write(&[(ana(), stale.clone())]).await.unwrap();
        }
        world.process().replay(false).await.unwrap();
        store.write(&[(ana(), stale)]).await.unwrap();
        assert_eq!(world.total().await, 3);
        assert_eq!(world.findings().await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_zombies_rollup_for_a_record_that_was_lost_hides_no_later_match() {
    let world = running(0).await;
    let Process { store, .. } = world.process();
    world.win("first", at("2025-12-01T12:00:00Z"), 1).await;
    let mut stale = loader(&store).head(&ana()).await.unwrap().rollup;
    stale.cutoff = at("2025-12-05").day();
    world.broker.get().delete("xp.by-player");
    world.init(Curve::default(), false).await;
    world.win("second", at("2025-12-01T13:00:00Z"), 2).await;
    world.process().replay(false).await.unwrap();

    store.write(&[(ana(), Write { rollup: Some(stale), ..Write::default() })]).await.unwrap();
    assert_eq!((world.total().await, world.verify(false).await), (3, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_rollup_made_for_an_earlier_store_moves_no_cutoff_past_a_day_in_the_tail() {
    for restored in [false, true] {
        let world = running(0).await;
        let Process { store, .. } = world.process();
        world.win("first", at("2025-12-01T12:00:00Z"), 1).await;
        let mut stale = loader(&store).head(&ana()).await.unwrap().rollup;
        stale.cutoff = at("2025-12-05").day();
        if restored {
            world.kill_instances();
        } else {
            world.drop_keyspace();
        }
        world.init(Curve::default(), restored).await;
        world.settle().await;

        store.write(&[(ana(), Write { rollup: Some(stale), ..Write::default() })]).await.unwrap();
        world.win("second", at("2025-12-09T12:00:00Z"), 2).await;
        assert_eq!((world.total().await, world.verify(false).await), (3, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_sum_of_the_tail_is_a_finding_only_if_it_could_outlast_the_true_one() {
    for (entries, xp, sound) in [(1, 1, true), (2, 3, true), (2, 4, false), (3, 3, false)] {
        let world = running(0).await;
        world.win("first", at("2025-12-01T12:00:00Z"), 1).await;
        world.win("second", at("2025-12-01T13:00:00Z"), 2).await;
        let early = Sum { entries, minis: [("gnoll".parse().unwrap(), Balance { xp, paid_level: 0 })].into() };
        let sums = at("2025-12-01").day().period().lineage().map(|period| (period, early.clone())).collect();
        world.process().store.write(&[(ana(), Write { sums, ..Write::default() })]).await.unwrap();

        assert_eq!(world.verify(false).await, if sound { vec![] } else { vec![(FlawKind::WrongSum, false)] });
        if sound {
            world.win("third", at("2026-01-01T12:00:00Z"), 4).await;
            assert_eq!((world.total().await, world.verify(false).await), (7, vec![]));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_zombie_that_loads_a_later_day_rolls_up_nothing_that_its_successor_still_takes_as_on_time() {
    use xpledger::ledger::{Item, Share, Work};

    let world = running(1 << 20).await;
    let Process { home, store, .. } = world.process();
    let source = &world.process().feeds[1].source;
    let cutoff = at("2026-01-01").day();
    let item = |id: &str, time: &str| {
        let message = crate::world::match_ended(id, at(time), &[("ana", "gnoll", 1)]);
        let mut accepted = source.accept_match(&message, home.now()).unwrap().unwrap();
        Item { player: ana(), cutoff, work: Work::Append(accepted.shares.remove(0).1, accepted.origin) }
    };
    let evening = item("evening", "2026-01-01T23:00:00Z");
    owners::tell_owners(&home, [evening.clone(), item("in the grace", "2026-01-02T00:10:00Z")].into_iter())
        .await
        .unwrap();
    world.settle().await;

    let share = Share { items: vec![evening], ..Share::default() };
    let zombie = loader(&store);
    let planned =
        zombie.player_to_apply(&ana()).await.unwrap().plan(&share, RollupGeneration(zombie.store_id().await.unwrap()));
    let write = planned.admit(Default::default(), Default::default()).judge(&ana(), None, &[]).write;
    store.write(&[(ana(), write)]).await.unwrap();
    owners::tell_owners(&home, [item("on time", "2026-01-01T23:59:00Z")].into_iter()).await.unwrap();
    world.settle().await;
    assert_eq!(world.total().await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_level_up_that_lies_behind_an_open_transaction_is_not_announced_again() {
    let world = running(1 << 20).await;
    let elsewhere = running(1 << 20).await;
    elsewhere.win("second", at("2026-01-02"), 10).await;
    let level_up = elsewhere.records(&world.names.level_up).remove(0);
    world.win("first", at("2026-01-01"), 0).await;
    world.kill_instances();
    {
        // A zombie's transaction, which will time out, and behind it what the dead owner committed.
        let mut cluster = world.broker.get();
        let epoch = cluster.fence("zombie");
        let open = cluster.transaction("zombie", epoch, Duration::from_secs(30)).unwrap();
        for transaction in [Some(open), None] {
            let record = Outgoing::new(level_up.partition.clone(), "ana", level_up.value.clone());
            cluster.append(record, transaction).unwrap();
        }
    }
    world.win("second", at("2026-01-02"), 10).await;
    assert_eq!((world.total().await, world.levels()), (10, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_refill_judges_no_old_peak_by_todays_curve() {
    let world = running(1 << 20).await;
    world.grant("up", 9, Paid::Nothing).await;
    world.grant("down", -5, Paid::Nothing).await;
    world.apply_curve(&[4, 4]).await;
    world.settle().await;
    world.lose_store().await;
    assert_eq!((world.total().await, world.levels()), (4, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn an_owner_whose_keyspace_is_emptied_under_it_announces_nothing_again() {
    let world = running(0).await;
    world.win("first", at("2026-01-01"), 10).await;
    // The tables are there again, and `init` has yet to give them a store id. Ana looks like a new player.
    world.replace_tables(Tables::default());
    world.play("second", at("2026-01-01"), &[("ana", "gnoll", 10)]);
    let input = world.home().input(ana().partition(PARTITIONS));
    until(async || world.broker.get().extent(&input).unwrap().end == 2).await;
    world.init(Curve::default(), false).await;
    world.settle().await;
    assert_eq!((world.total().await, world.levels()), (20, vec![2, 3]));
}

#[tokio::test(start_paused = true)]
async fn a_restored_checkpoint_that_is_newer_than_the_marks_skips_no_level_up() {
    let world = running(1 << 20).await;
    world.win("first", at("2026-01-01"), 1).await;
    let (early, _) = world.snapshot();
    world.win("second", at("2026-01-01"), 10).await;
    // The backup copied the marks before level 2, and the other tables after it.
    world.restore(Tables { sums: early.sums, ..world.snapshot().0 }, None).await;
    world.win("third", at("2026-01-01"), 10).await;
    assert_eq!((world.total().await, world.levels()), (21, vec![2, 3]));
}

#[tokio::test(start_paused = true)]
async fn a_restore_brings_back_no_older_curve() {
    let world = running(1 << 20).await;
    world.win("first", at("2026-01-01"), 1).await;
    let (backup, _) = world.snapshot();
    world.apply_curve(&[50]).await;
    world.settle().await;
    world.restore(backup, None).await;
    world.win("second", at("2026-01-01"), 10).await;
    let version = world.keyspace.memory.tables().curves.current().unwrap().version;
    assert_eq!((version, world.levels()), (2, vec![]));
}

#[tokio::test(start_paused = true)]
async fn verify_finds_a_player_who_has_a_zombies_rollup_and_no_entry() {
    let world = running(1 << 20).await;
    world.win("first", at("2025-12-01"), 1).await;
    world.process().roll_up(world.home().now().day()).await.unwrap();
    world.settle().await;
    world.keyspace.memory.tables().ledger.clear();
    assert_eq!(world.total().await, 1);
    assert!(world.verify(false).await.iter().any(|(kind, _)| *kind == FlawKind::WrongRollup));
}
