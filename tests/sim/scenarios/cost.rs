use super::*;

#[tokio::test(start_paused = true)]
async fn a_walk_that_is_done_is_not_done_again_by_a_successor() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 9).await;
    world.apply_curve(&[4, 4, 4]).await;
    world.settle().await;
    world.cost();
    world.hand_over().await;
    let took_over_at = world.checkpoint().saved_at;
    until(async || world.checkpoint().saved_at.since(took_over_at).as_secs() >= 5).await;
    assert_eq!(world.cost(), [0; 4]);
}

async fn with_idle_players(count: usize, limits: Limits) -> World {
    let world = World::new(1, &[10]).await;
    world.start_route();
    world.start_apply(limits);
    for number in 0..count {
        world.play(&format!("m{number}"), at("2026-01-01"), &[(&format!("p{number}"), "gnoll", 5)]);
    }
    world.settle().await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_walk_ends_under_restarts_that_come_faster_than_it_goes() {
    let world = with_idle_players(300, Limits { players_at_once: 2, ..limits(0) }).await;
    world.apply_curve(&[5]).await;
    let listed = &world.keyspace.cost.listed;
    let mut restarts = 0;
    while !world.is_at_rest() {
        let before = listed.load(Relaxed);
        until(async || listed.load(Relaxed) >= before + 40 || world.is_at_rest()).await;
        world.instances.lock().unwrap().iter().for_each(|(_, stop)| stop.cancel());
        restarts += 1;
        assert!(restarts < 20, "the walk starts again each time");
    }
    assert!(restarts > 3, "{restarts}");
    assert_eq!(world.levels(), [2; 300]);
}

#[tokio::test(start_paused = true)]
async fn neither_a_walk_nor_a_failed_look_at_the_curves_drives_a_player_from_the_cache() {
    let world = with_idle_players(50, limits(1000)).await;
    world.hand_over().await;
    world.win("a", at("2026-01-01"), 1).await;
    world.apply_curve(&[5]).await;
    world.settle().await;
    let over_at = Instant::now() + Duration::from_secs(2);
    world.weather.get().outage = Some((xpledger::ports::Server::Kafka, over_at));
    tokio::time::sleep_until(over_at).await;
    world.cost();
    world.win("b", at("2026-01-01"), 1).await;
    assert_eq!(world.cost(), [0, 0, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_new_player_costs_one_read_and_a_cached_one_none() {
    for (cache_bytes, reads_again) in [(1 << 20, 0), (0, 2)] {
        let world = running(cache_bytes).await;
        world.win("a", at("2026-01-01T12:00:00Z"), 1).await;
        assert_eq!(world.cost(), [1, 0, 1, 1]);
        world.win("b", at("2026-01-01T13:00:00Z"), 1).await;
        assert_eq!(world.cost()[0], reads_again);
        world.win("b", at("2026-01-01T13:00:00Z"), 1).await;
        assert_eq!(world.cost()[2], 0, "a duplicate writes nothing");
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_and_a_late_entry_cost_no_more_requests_after_three_years_than_after_a_week() {
    let mut costs = Vec::new();
    for days in [7, 3 * 365] {
        let world = running(0).await;
        world.play_daily(days).await;
        world.cost();
        assert_eq!(world.total().await, days);
        let read = world.cost();
        world.win("late", Time::from_millis(START_MS - 6 * DAY_MS), 1).await;
        let [reads, rows_read, writes, rows_written] = world.cost();
        assert!(rows_read < 60, "at most a month of days, a year of months and the years, not {rows_read} rows");
        costs.push((read[0], reads, writes, rows_written));
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_holds_a_bounded_number_of_level_ups_and_an_idle_owner_makes_none() {
    let world = World::new(1, &[1; 7]).await;
    world.start_route();
    world.start_apply(Limits { level_ups_at_once: 3, ..limits(0) });
    world.win("m", at("2026-01-01"), 7).await;
    let won_at = world.checkpoint().saved_at;
    until(async || world.checkpoint().saved_at.since(won_at).as_secs() >= 10).await;
    assert_eq!((world.levels().len(), world.broker.get().transactions_begun()), (7, 3));
}

#[tokio::test(start_paused = true)]
async fn a_replay_of_what_the_ledger_holds_writes_nothing() {
    let world = running(0).await;
    world.play_daily(40).await;
    world.cost();
    let mut process = world.process();
    // A shorter grace than Route's would roll one more day up.
    process.home.grace = Duration::from_secs(3600);
    assert_eq!(process.replay(false).await.unwrap().sources[1].accepted, 40);
    assert_eq!(world.cost()[2..], [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_cached_player_who_returns_the_next_day_costs_no_read() {
    let world = running(1 << 20).await;
    world.win("a", at("2025-12-01T12:00:00Z"), 1).await;
    world.win("b", at("2025-12-02T12:00:00Z"), 1).await;
    world.cost();
    world.win("c", at("2025-12-03T12:00:00Z"), 1).await;
    assert_eq!(world.cost(), [0, 0, 1, 2], "one write, of the row and of yesterday's sum with the rollup");
}

#[tokio::test(start_paused = true)]
async fn a_rebalance_keeps_the_cache_of_a_partition_that_stays() {
    let world = running(1 << 20).await;
    world.win("a", at("2026-01-01"), 1).await;
    let checkpoints_go_on = async || {
        let since = crate::link::now();
        until(async || world.checkpoint().saved_at.since(since).as_secs() >= 3).await;
    };
    checkpoints_go_on().await;
    world.broker.get().groups.values_mut().for_each(|group| group.rebalance());
    checkpoints_go_on().await;
    world.cost();
    world.win("b", at("2026-01-01"), 1).await;
    assert_eq!(world.cost(), [0, 0, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_read_takes_a_large_day_from_its_sum_and_verify_checks_that_sum() {
    let world = World::new(1, &[10]).await;
    world.play("early", at("2026-01-01T23:30:00Z"), &[("ana", "gnoll", 7)]);
    (0..1200).for_each(|number| world.play(&format!("m{number}"), at("2026-01-02"), &[("ana", "gnoll", 1)]));
    world.start_route();
    world.start_apply(limits(1 << 20));
    world.settle().await;
    world.win("one more", at("2026-01-02"), 3).await;
    world.cost();
    assert_eq!(world.total().await, 1210);
    assert!(world.cost()[1] < 10);

    world.keyspace.memory.tables().sums.get_mut(&ana()).unwrap().1.0.get_mut(&Period(20_260_102)).unwrap().entries -= 1;
    assert_eq!(world.verify(true).await, [(FlawKind::WrongSum, true)]);
}
