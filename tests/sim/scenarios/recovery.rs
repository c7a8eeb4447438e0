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
        (head.rollup.sum, head.marks) = (Sum::default(), Default::default());
    }
    let flaws = [FlawKind::WrongSum, FlawKind::WrongRollup, FlawKind::MarkTrails];
    assert_eq!(world.verify(false).await, flaws.map(|flaw| (flaw, false)));
    assert_eq!(world.verify(true).await, flaws.map(|flaw| (flaw, true)));
    assert_eq!(world.verify(false).await, []);
    assert_eq!((world.total().await, world.levels()), (15, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_foreign_record_is_passed_over_and_a_newer_one_stops_the_instance() {
    let world = running(1 << 20).await;
    let partition = TopicPartition::new(&world.names.by_player, ana().partition(PARTITIONS));
    let append = |value: &[u8]| world.broker.get().append(Outgoing::new(partition.clone(), "", value.to_vec()), None);
    append(b"hello");
    world.win("m", at("2026-01-01"), 10).await;
    assert_eq!(world.levels(), [2]);

    let offset = append(&[8, 2]) - 1;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert!(world.errors.lock().unwrap()[0].ends_with("upgrade xpledger"));
    assert_eq!(world.broker.get().groups["xp.apply"].offsets[&partition].offset, offset);
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_past_the_end_of_either_topic_asks_for_init_after_restore() {
    for topic in ["xp.by-player", "xp.level-up"] {
        let world = running(1 << 20).await;
        world.win("m", at("2026-01-01"), 10).await;
        world.kill_instances();
        world.broker.get().create(topic, PARTITIONS);
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        assert!(world.errors.lock().unwrap()[0].ends_with("run init --after-restore"), "{topic}");
    }
}

#[tokio::test(start_paused = true)]
async fn input_that_retention_took_from_a_lost_keyspace_is_a_gap() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 1).await;
    let partition = ana().partition(PARTITIONS);
    world.broker.get().partitions.get_mut(&TopicPartition::new("xp.by-player", partition)).unwrap().start = 1;
    world.kill_instances();
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert!(world.keyspace.memory.tables().gaps.is_empty(), "the store holds all that was deleted");

    world.drop_keyspace();
    world.init(Curve::default(), false).await;
    world.settle().await;
    let gaps: Vec<_> =
        world.keyspace.memory.tables().gaps.values().flatten().map(|(at, gap)| (*at, gap.clone())).collect();
    assert_eq!(gaps, [(partition, 0..1)]);
}

#[tokio::test(start_paused = true)]
async fn a_zombies_rollup_from_before_a_gap_does_not_outlive_the_replay_that_closes_it() {
    for lands_first in [false, true] {
        let world = running(0).await;
        let Process { home, store, feeds } = world.process();
        world.win("first", at("2025-12-01"), 1).await;
        players::roll_up(&home, &store, home.now().day(), &|_, _| ()).await.unwrap();
        world.settle().await;
        let stale = Write { rollup: Some(loader(&store).head(&ana()).await.unwrap().rollup), ..Write::default() };
        world.win("late", at("2025-12-02"), 2).await;

        world.cut_applied_input();
        world.drop_keyspace();
        world.init(Curve::default(), false).await;
        world.settle().await;
        let plans = [(&feeds[1], replay::plan(&feeds[1], None).await.unwrap())];
        if lands_first {
            store.write(&[(ana(), stale.clone())]).await.unwrap();
        }
        replay::run(&home, &store, &plans, true, &|_, _| ()).await.unwrap();
        store.write(&[(ana(), stale)]).await.unwrap();
        assert_eq!(world.total().await, 3);
        assert_eq!(world.keyspace.memory.tables().gaps.values().flatten().count(), 0);
    }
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
